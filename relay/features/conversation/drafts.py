"""Orders that cannot be given yet: the owner is asked whom they are for, or they are transcribed.

A draft waits in the database with one version for each address that it may go to. Once one is
chosen, the daemon's task gives it, in the transaction that deletes the draft.
"""

import threading
import time
from collections.abc import Sequence
from functools import partial

from pydantic import TypeAdapter

from relay.faces.chat.part import PASS, Answer, Pass, Said, Tap, explain
from relay.features.conversation import orders, routing, rules
from relay.features.conversation.orders import OrderDraft
from relay.features.messages.api import LINE, get_message
from relay.operations.context import Context
from relay.protocol.text import excerpt
from relay.protocol.times import DAY
from relay.runtime import Runtime
from relay.system import runner
from relay.system.programs import Stopped
from relay.tasks import Task
from relay.telegram import post_queue
from relay.telegram.post import Button, Post
from relay.telegram.post_queue import Kind, Priority

# Its subject is the draft's id, which the order then has.
WHOM = Kind("whom", Priority.QUESTION)
LIFETIME = DAY
MOST_CHOICES = 30
# What the owner writes next waits this long for a voice note, so that it seldom overtakes one.
PATIENCE_SECONDS = 8.0
_RETRY_SECONDS = 5.0
_DROP = "drop"
_VERSIONS = TypeAdapter(list[OrderDraft])


def ask(rt: Runtime, versions: Sequence[OrderDraft], question: str) -> None:
    first, versions = versions[0], versions[:MOST_CHOICES]
    rows = [[Button(str(v.to), f"{WHOM.name}:{v.id}:{n}")] for n, v in enumerate(versions)]
    rows.append([Button(rt.tr("Drop"), f"{WHOM.name}:{first.id}:{_DROP}")])
    with rt.db.transaction():
        if _add(rt, versions, is_chosen=False):
            post = Post(question, buttons=rows, reply_to=first.pieces[0].number)
            post_queue.add(rt, WHOM, first.id, first.place, post)


def give_soon(rt: Runtime, given: OrderDraft) -> None:
    with rt.db.transaction():
        _add(rt, [given], is_chosen=True)
    give_up = time.monotonic() + PATIENCE_SECONDS
    while _exists(rt, given.id) and time.monotonic() < give_up:
        time.sleep(0.05)


def tapped(context: Context, tap: Tap) -> str | None:
    rt, (draft_id, _, choice) = context.rt, tap.data.partition(":")
    with rt.db.transaction():
        versions = {str(n): each for n, each in enumerate(_undecided(rt, draft_id))}
        # A post whose id was lost in a crash has no subjects.
        if not versions or (tap.subjects and (WHOM.name, draft_id) not in tap.subjects):
            return rt.tr("That question is closed, so nothing was done.")
        if choice == _DROP:
            withdraw(rt, draft_id, rt.tr("Dropped. Nobody got it."))
        elif choice in versions:
            _choose(rt, versions[choice])
    return None


def replied(context: Context, said: Said, draft_id: str) -> Answer | Pass:
    """Once the order has been given, a reply to its question follows that up."""
    rt = context.rt
    with rt.db.transaction():
        if not (versions := _undecided(rt, draft_id)):
            is_given = get_message(rt, draft_id)
            return PASS if is_given else rt.tr("That question is closed, so this reached nobody.")
        named = [each for each in versions if rules.is_name_of(said.plain, each.to)]
        if len(named) != 1:
            return rt.tr("This reached nobody. Tap an address above, and then send it again.")
        _choose(rt, named[0])
    return None


def pending(context: Context, said: Said) -> str | None:
    rt = context.rt
    rows = rt.db.all("SELECT id FROM drafts ORDER BY at")
    held = [versions[0] for row in rows if (versions := _undecided(rt, row["id"]))]
    lines = [excerpt(rt.redact(each.text)) or "📎" for each in held]
    return "\n".join([rt.tr("Held until you say who should get it:"), *lines]) if held else None


def withdraw(rt: Runtime, draft_id: str, why: str) -> None:
    with rt.db.transaction():
        if _remove(rt, draft_id):
            post_queue.disown(rt, LINE, draft_id)
            post_queue.edit(rt, WHOM, draft_id, Post(why), soon=True)


def prune(rt: Runtime) -> None:
    for row in rt.db.all("SELECT id FROM drafts WHERE at < ?", (rt.now() - LIFETIME,)):
        withdraw(rt, row["id"], rt.tr("Dropped after a day with no answer. Nobody got it."))


async def _give_the_chosen(rt: Runtime) -> None:
    # Shared, because a change of settings restarts this task and leaves its threads at work.
    busy: set[str] = rt.shared("conversation.drafts", set)

    def work(given: OrderDraft, stop: threading.Event) -> None:
        try:
            _give(rt, given, stop)
        finally:
            busy.discard(given.id)

    with rt.db.signal("drafts") as changed:
        while True:
            for given in (chosen := await runner.run(_chosen, rt)):
                if given.id not in busy:
                    busy.add(given.id)
                    runner.start(partial(work, given))
            await changed.wait(_RETRY_SECONDS if chosen else None)


def _give(rt: Runtime, given: OrderDraft, stop: threading.Event) -> None:
    try:
        if _exists(rt, given.id):
            worded, uploads, remarks = orders.fetch(rt, given, stop)
            with rt.db.transaction():
                if _remove(rt, given.id):
                    orders.give(rt, worded, uploads, remarks, is_spoken=not given.text)
    except Stopped:
        return
    except Exception as error:
        why = explain(rt, error)
        with rt.db.transaction():
            withdraw(rt, given.id, rt.tr("Dropped. Nobody got it."))
            orders.remark(rt, given, why)


def _choose(rt: Runtime, version: OrderDraft) -> None:
    """The tap confirms the order, so it is not asked about again for being old."""
    chosen = version.model_copy(update={"at": rt.now()})
    sql = "UPDATE drafts SET versions = ?, is_chosen = 1, at = ? WHERE id = ?"
    rt.db.execute(sql, (_VERSIONS.dump_json([chosen]).decode(), chosen.at, chosen.id))
    routing.note_addressed(rt, chosen.pieces[0], chosen.to, chosen.at)
    post_queue.edit(rt, WHOM, chosen.id, Post(f"→ {chosen.to}"), soon=True)


def _add(rt: Runtime, versions: Sequence[OrderDraft], *, is_chosen: bool) -> bool:
    """Return False for a repeat after a crash."""
    first = versions[0]
    if _exists(rt, first.id) or get_message(rt, first.id):
        return False
    row = {"id": first.id, "at": rt.now(), "is_chosen": is_chosen}
    rt.db.insert("drafts", row | {"versions": _VERSIONS.dump_json([*versions]).decode()})
    orders.note_typed(rt, first)
    return True


def _undecided(rt: Runtime, draft_id: str) -> list[OrderDraft]:
    sql = "SELECT versions FROM drafts WHERE id = ? AND NOT is_chosen AND at > ?"
    return _VERSIONS.validate_json(rt.db.value(sql, (draft_id, rt.now() - LIFETIME)) or "[]")


def _chosen(rt: Runtime) -> list[OrderDraft]:
    rows = rt.db.all("SELECT versions FROM drafts WHERE is_chosen ORDER BY at")
    return [_VERSIONS.validate_json(row["versions"])[0] for row in rows]


def _exists(rt: Runtime, draft_id: str) -> bool:
    return bool(rt.db.value("SELECT 1 FROM drafts WHERE id = ?", (draft_id,)))


def _remove(rt: Runtime, draft_id: str) -> bool:
    return bool(rt.db.execute("DELETE FROM drafts WHERE id = ?", (draft_id,)))


TASKS: tuple[Task, ...] = (Task("chat drafts", _give_the_chosen),)
