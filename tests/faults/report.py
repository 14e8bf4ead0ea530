"""What a run prints, and the files that it leaves."""

import json
from collections import Counter
from dataclasses import asdict

from relay.protocol.times import DAY
from tests.faults import orders
from tests.faults.ledger import SOUND, Verdict
from tests.faults.run import LANES
from tests.faults.tracks import TRACKS
from tests.faults.weather import FAILURES, METHODS

KINDS = ("notice", "command", "result", "envelope")
_EXAMPLES = 3


def print_report(run, verdicts):
    world, sent = run.world, run.world.ledger.sent
    plain, launched = sum(not each.queued for each in sent), sum(each.launcher for each in sent)
    disks = " and ".join(sorted({disk.name for disk in world.disks.values()}))
    print(
        f"\nSeed {run.options.seed}: {len(sent):,} sends in {run.seconds:.0f} s, with "
        f"{world.skipped / DAY:.0f} days skipped. {plain:,} were plain, and {launched:,} went "
        f"through the launcher. Full disk by {disks}."
    )
    names = [name for faults in TRACKS.values() for name in faults]
    _table("Fault", ("tried", "struck"), {n: (run.tried[n], run.struck[n]) for n in names})
    strikes = world.telegram.strikes()
    _table(
        "Method",
        ("calls", *FAILURES),
        {m: (world.telegram.count(m), *(strikes[m, kind] for kind in FAILURES)) for m in METHODS},
    )
    _table("Lane", ("seen in use",), {lane: (run.lanes[lane],) for lane in LANES})
    by_kind = Counter((verdicts[each.tag][0], each.kind) for each in sent)
    totals = Counter(verdict for verdict, _ in verdicts.values())
    rows = {v: (*(by_kind[v, kind] for kind in KINDS), totals[v]) for v in Verdict}
    _table("Class", (*KINDS, "all"), rows)
    _table("The agents met", ("times",), {what: (n,) for what, n in sorted(world.seen.items())})
    judged = {tag: orders.judge(order) for tag, order in world.orders.items()}
    totals = Counter(verdict for verdict, _ in judged.values())
    _table("Class of an order", ("all",), {v: (totals[v],) for v in orders.Verdict})
    answered, due = orders.finished(world.orders.all())
    print(f"\nOf {due:,} orders that nobody stopped, {answered:,} ended with a result.\n")
    for broken in (v for v in (*Verdict, *orders.Verdict) if v not in (*SOUND, *orders.SOUND)):
        found = [(tag, why) for tag, (v, why) in (verdicts | judged).items() if v is broken]
        for tag, why in found[:_EXAMPLES]:
            print(f"{broken}: {tag}: {why}")
    for trouble in world.troubles:
        print(trouble)


def save_evidence(run, verdicts):
    """Write one line for each send, with all that is known of it, and one for each event."""
    ledger, folder = run.world.ledger, run.world.folder
    lines = {
        tag: {"tag": tag, "class": verdict, "why": why, "sent": [], "taken": [], "records": []}
        for tag, (verdict, why) in verdicts.items()
    }
    for part in ("sent", "taken", "records"):
        for entry in getattr(ledger, part):
            if entry.tag in lines:
                lines[entry.tag][part].append(asdict(entry))
    given = [{"class": orders.judge(o)[0]} | asdict(o) for o in run.world.orders.values()]
    for name, rows in (("ledger", lines.values()), ("orders", given), ("timeline", run.timeline)):
        text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        (folder / f"{name}.jsonl").write_text(text, encoding="utf-8")


def _table(title, headings, rows):
    print()
    for name, cells in ((title, headings), *rows.items()):
        shown = (cell if isinstance(cell, str) else f"{cell:,}" for cell in cells)
        print(f"{name:<42}" + "".join(f"{cell:>12}" for cell in shown))
