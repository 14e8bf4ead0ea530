"""Holding an order until the owner has said whether to run it.

`questions` puts each one that is `waiting` to the owner, and reports back to `decide`.
"""

from dataclasses import replace

from relay.features.messages import cancellation, departures, holds, progress, store
from relay.features.messages.handover import make_untaken
from relay.features.messages.holds import Hold
from relay.features.messages.model import Message, News
from relay.protocol.ids import new_id
from relay.runtime import Runtime


def ask(rt: Runtime, message: Message, why: str, *, ready: bool = True) -> None:
    """Hold an order that waits here for a reader, or is held already. The caller saves it.

    `why` is a whole sentence for the owner. `ready` says whether the order's files are here.
    """
    if place := store.place_in_queue(rt, message.id):
        ready = place["ready"]
    store.remove_untaken(rt, message.id)
    hold = holds.get(rt, message.id) or Hold(message.id, "asking", ready=ready)
    holds.put(rt, replace(hold, stage="asking", why=why, question_id=new_id()))
    next_step = f"Answer Run or Drop in the chat, or see `relay questions` on {rt.settings.here}."
    progress.report(rt, message, News.TROUBLE, f"it waits for the owner. {why} {next_step}")


def waiting(rt: Runtime) -> list[Hold]:
    """Return the holds that only the owner can end, oldest first."""
    asking = (hold for hold in holds.oldest_first(rt) if hold.stage == "asking")
    return [hold for hold in asking if _can_begin(store.get(rt, hold.message_id))]


def decide(rt: Runtime, hold: Hold, *, run: bool) -> None:
    """Take the owner's word. Call it in the transaction that has read `hold`."""
    with store.editing(rt, hold.message_id) as message:
        message.remark(rt.now(), f"{'confirmed' if run else 'dropped'} by the owner")
        if run:
            progress.report(rt, message, News.TROUBLE, "")
            _begin(rt, message, hold)
        else:
            holds.remove(rt, message.id)
            cancellation.grant(rt, message)


def _can_begin(message: Message | None) -> bool:
    return message is not None and message.is_pending and message.taken_at is None


def _begin(rt: Runtime, message: Message, hold: Hold) -> None:
    holds.remove(rt, message.id)
    if message.is_here(rt.settings.here):
        make_untaken(rt, message, ready=hold.ready)
    else:
        departures.line_up(rt, message)
