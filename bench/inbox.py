"""How processing an inbox scales with its files.

Each row is one whole `relay inbox process`, less one on an empty inbox. Every file is synced to
the disk, so the CPU time is the steadier figure. On a terminal, the command shows its progress.
"""

import json
import os
import time
from collections import Counter

from bench.harness import fleet, table
from relay.sandbox.machine import Machine
from relay.sandbox.telegram import Simulator

SIZES = (1_000, 10_000)
OPENING, STEP = 30_000_000, 20_000
BAD_EVERY = 10


def balance(number: int) -> bytes:
    """Return an envelope that is a step above the one before, so that each needs an entry."""
    total = OPENING + STEP * (number + 1)
    sums = {"deposit": 0, "eval_amount": total, "total": total}
    payload = {"as_of": "2025-07-01", "owner_scope": "self_only", "accounts": [sums]}
    head = {"message_id": f"b{number}", "from": "stock", "to": "budget", "schema_version": 1}
    body = {"topic": "securities_balance", "payload": payload | {"totals": sums}}
    return json.dumps(head | body).encode()


def clocks() -> tuple[float, float]:
    used = os.times()
    return time.perf_counter(), used.children_user + used.children_system


def since(start: tuple[float, float], end: tuple[float, float]) -> tuple[float, float]:
    return end[0] - start[0], end[1] - start[1]


def measure(machine: Machine, size: int) -> tuple[float, float]:
    """Return the wall and CPU seconds of `size` balances, of which every tenth is cut short."""
    machine.ok("ledger", "open", "증권", OPENING, "--date", "2025-01-01")
    incoming = machine.paths.state / "agents/budget/inbox/incoming"
    incoming.mkdir(parents=True)
    written = time.time() - 60
    for number in range(size):
        path = incoming / f"{number:06}.json"
        path.write_bytes(balance(number)[: None if number % BAD_EVERY else 50])
        os.utime(path, (written, written))

    started = clocks()
    command = machine.spawn("inbox", "process", "budget", "--json", stderr=None)
    printed = command.communicate()[0]
    seconds = since(started, clocks())

    outcomes = Counter(json.loads(line)["outcome"] for line in printed.splitlines())
    bad = len(range(0, size, BAD_EVERY))
    entries = len(machine.ok("ledger", "export").splitlines()) - 2
    if outcomes != Counter(processed=size - bad, failed=bad) or entries != size - bad:
        raise RuntimeError(f"{size} files gave {outcomes} and {entries} entries")
    return seconds


def main() -> None:
    with fleet(Simulator(flood_limits=False)) as machines:
        empty, *taken = map(measure, machines, (0, *SIZES))
    rows, first = [], since(empty, taken[0])[1] / SIZES[0]
    for size, seconds in zip(SIZES, taken, strict=True):
        wall, cpu = since(empty, seconds)
        each = (f"{cpu / size * 1000:.2f} ms", f"{cpu / size / first:.2f}")
        rows.append((f"{size:,}", f"{wall:.1f} s", f"{cpu:.1f} s", *each))
    table(("Files", "Wall", "CPU", "CPU per file", "Ratio"), rows)
