"""Checking each 명령 of a restored backup before it may begin.

It may have been carried out or cancelled since. One that a peer sent waits until that peer says
whether it is still open. Any other, and one whose peer stays silent, is put to the owner. The
database that was replaced, if it can be read, gives the newest pause and what became of each order.
"""

import asyncio
import json
from dataclasses import replace
from itertools import count

from relay.errors import RelayError, TimedOut
from relay.faces.chat import updates
from relay.features.messages import store
from relay.features.messages.holding import brake, confirmation, holds
from relay.features.messages.holding.holds import Hold
from relay.features.messages.lines.layout import LINE, gist
from relay.features.messages.model import Message
from relay.features.messages.operations.history import history
from relay.features.messages.orders import cancellation
from relay.features.messages.receiving import untaken
from relay.features.messages.receiving.readers import make_untaken
from relay.features.messages.views import MessageView
from relay.operations import dispatch
from relay.operations.context import Context
from relay.protocol.language import phrase
from relay.protocol.output import fenced
from relay.protocol.pacing import backoff
from relay.protocol.states import Activity
from relay.protocol.times import HOUR
from relay.runtime import Runtime
from relay.store.copies import Superseded
from relay.sync import outbox, peers
from relay.system import runner
from relay.telegram import post_queue

_PAGE = 50
# What the next daemon has to tell the owner. It is set only after a restore.
_UNREAD = "messages.restored.unread"
# How far the peers' orders had got in the replaced database, by id.
_OUTCOMES = "messages.restored.outcomes"


def hold_back(rt: Runtime) -> None:
    """Prepare a restored database. The settings may not be in place yet, so it uses none."""
    replaced = rt.need(Superseded)
    outcomes = dict(replaced.rows(holds.ORDERS_DEALT_WITH))
    holds.doubt_waiting_orders(rt)
    doubted = holds.doubted_ids(rt)
    rt.db.remember(_OUTCOMES, {each: outcomes[each] for each in doubted if each in outcomes})

    for order_id, ready in holds.waiting_without_a_peer(rt):
        untaken.remove_untaken(rt, order_id)
        _ask(rt, order_id, outcomes.get(order_id), ready=ready)
    # A destination takes an id only once, so an order that has really left may leave again.
    has_left = {*replaced.rows(holds.ORDERS_ON_THEIR_WAY)}
    for order_id, attempt in holds.leaving_orders(rt):
        if (order_id, attempt) not in has_left:
            outbox.withdraw(rt.db, order_id)
            post_queue.withdraw(rt, LINE, order_id)
            _ask(rt, order_id, outcomes.get(order_id))

    for (text,) in replaced.rows(untaken.PAUSE):
        if (word := json.loads(text))["at"] > untaken.pause(rt)["at"]:
            untaken.set_pause(rt, paused=word["paused"], at=word["at"])

    # These may be orders, a tap on Run or a /resume, and may have been handled since.
    unread = updates.unhandled(rt)
    updates.mark_handled(rt, unread)
    typed = (update.content.written for update in unread)
    rt.db.remember(_UNREAD, [each.words for each in typed if each and each.words])


def _ask(rt: Runtime, order_id: str, outcome: str | None, *, ready: bool = True) -> None:
    hold, why = holds.get(rt, order_id) or Hold(order_id, "asking", ready=ready), _why(outcome)
    confirmation.ask_again(rt, replace(hold, stage="asking", why=rt.tr(why)))
    holds.note_hold(rt, order_id, f"it waits for the owner. {why} See `relay questions`.")


def _why(outcome: str | None) -> str:
    return {
        "taken": phrase("It came back with a backup, and has been taken since that was made."),
        "answered": phrase(
            "It came back with a backup, and has been answered since that was made."
        ),
        "cancelled": phrase(
            "It came back with a backup, and has been cancelled since that was made."
        ),
    }.get(str(outcome)) or phrase(
        "It came back with a backup, and may have been done or cancelled since that was made."
    )


async def consult_senders(rt: Runtime, patience: float = HOUR) -> None:
    """The daemon's task. It ends once nothing is in doubt."""
    await runner.run(_catch_up, rt)
    senders = {message.via for message in await runner.run(holds.in_doubt, rt)}
    await asyncio.gather(*(_consult(rt, peer, patience) for peer in senders if peer))


def _catch_up(rt: Runtime) -> None:
    if (unread := rt.db.recall(_UNREAD)) is None:
        return
    with rt.db.transaction():
        rt.db.remember(_UNREAD, None)
        for peer in rt.settings.peers:
            if brake.is_paused(rt) or peers.load(rt.db, peer).presence:
                brake.tell(rt, peer)
        if unread:
            body = (
                rt.tr("They may have been dealt with since. Send again what you still want.") + "\n"
            )
            title = rt.tr("Chat messages that came back unread with a backup were not carried out")
            quoted = "\n".join(gist(rt, words, 200) for words in unread)
            rt.alert(title, body + fenced(quoted), source="relay:messages")


async def _consult(rt: Runtime, peer: str, patience: float) -> None:
    part = f"restored commands from {peer}"
    rt.health.succeeded(part, f"they wait until {peer} says which are still open")
    try:
        await asyncio.wait_for(_compare(rt, peer, part), patience)
    except TimeoutError:
        await runner.run(_leave_to_owner, rt, peer)
    rt.health.succeeded(part, "")


def _leave_to_owner(rt: Runtime, peer: str) -> None:
    with rt.db.transaction():
        for message in _in_doubt_from(rt, peer):
            why = phrase(
                "{why} {device} does not answer.",
                why=_why(rt.db.recall(_OUTCOMES, {}).get(message.id)),
                device=peer,
            )
            confirmation.ask(rt, message, why, ready=holds.end_doubt(rt, message.id))
            store.save(rt, message)


async def _compare(rt: Runtime, peer: str, part: str) -> None:
    for tries in count():
        if not await runner.run(_in_doubt_from, rt, peer):
            break
        try:
            # Long texts can make a whole page too large for one answer.
            details = await _open_orders(rt, peer, 1 if tries % 2 else _PAGE)
        except RelayError as error:
            if not isinstance(error, TimedOut):
                rt.health.failed(part, error)
            await asyncio.sleep(backoff(tries + 1))
        else:
            await runner.run(_settle, rt, peer, details)


async def _open_orders(rt: Runtime, peer: str, page: int) -> dict[str, str]:
    """Return how far each 명령 for this device has got, by id."""
    details: dict[str, str] = {}
    asked = {"to": rt.settings.here, "open": True, "limit": page}
    while True:
        found = await dispatch.serve(history, Context(rt), asked, on=peer, timeout=HOUR)
        details |= {message.id: _progress(message) for message in found.messages}
        if len(found.messages) < page:
            return details
        asked["before"] = found.messages[-1].id


def _progress(order: MessageView) -> str:
    return order.detail if order.detail == "taken" else order.activity or order.detail


def _in_doubt_from(rt: Runtime, peer: str) -> list[Message]:
    return [message for message in holds.in_doubt(rt) if message.via == peer]


def _settle(rt: Runtime, peer: str, details: dict[str, str]) -> None:
    with rt.db.transaction():
        for message in _in_doubt_from(rt, peer):
            ready = holds.end_doubt(rt, message.id)
            if message.id not in details:
                message.remark(rt.now(), f"restored from a backup, and since ended on {peer}")
                cancellation.mark_cancelled(rt, message)
            elif details[message.id] == "taken":
                message.take(rt.now())
            elif outcome := rt.db.recall(_OUTCOMES, {}).get(message.id):
                # It was dealt with here before the restore, but the peer never heard.
                confirmation.ask(rt, message, _why(outcome), ready=ready)
            else:
                make_untaken(rt, message, ready=ready)
                # Its agent may have begun it with no proof of that, and must not be woken again.
                if Activity.STALLED in (details[message.id], message.activity):
                    untaken.pass_over(rt, message.id)
            store.save(rt, message)
