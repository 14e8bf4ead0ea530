"""When a held order begins: once the chat has been read, and if in doubt once the owner says so.

What the owner types is held until nothing more waits in the chat, because a cancel, a pause or an
edit may be behind it. One that is old by then, or that another feature doubts, is `waiting`:
`questions` puts it to the owner, and reports back to `decide`.
"""

from dataclasses import replace

from relay.faces.chat import listening, updates
from relay.features.messages import store
from relay.features.messages.holding import holds
from relay.features.messages.holding.holds import Hold
from relay.features.messages.model import Message, OrderNews
from relay.features.messages.orders import cancellation, events
from relay.features.messages.receiving import untaken
from relay.features.messages.receiving.readers import make_untaken
from relay.features.messages.sending import departures
from relay.protocol.ids import new_id
from relay.protocol.language import phrase
from relay.protocol.times import HOUR, span
from relay.runtime import Runtime
from relay.sync.peers import first_run
from relay.system import runner

FRESH_SECONDS = HOUR


def ask(rt: Runtime, message: Message, why: str, *, ready: bool = True) -> None:
    """Hold an order that waits here for a reader, or is held already. The caller saves it.

    `why` is a whole sentence for the owner. `ready` says whether the order's files are here.
    """
    if place := untaken.place_in_queue(rt, message.id):
        ready = place["ready"]
    untaken.remove_untaken(rt, message.id)
    hold = holds.get(rt, message.id) or Hold(message.id, "asking", ready=ready)
    ask_again(rt, replace(hold, stage="asking", why=rt.tr(why)))
    next_step = f"Answer Run or Drop in the chat, or see `relay questions` on {rt.settings.here}."
    events.report(rt, message, OrderNews.TROUBLE, f"it waits for the owner. {why} {next_step}")


def ask_again(rt: Runtime, hold: Hold) -> None:
    holds.put(rt, replace(hold, question_id=new_id()))


def waiting(rt: Runtime) -> list[Hold]:
    """Return the holds that only the owner can end, oldest first."""
    asking = (hold for hold in holds.oldest_first(rt) if hold.stage == "asking")
    return [hold for hold in asking if _can_begin(store.get(rt, hold.message_id))]


def decide(rt: Runtime, hold: Hold, *, run: bool) -> None:
    """Apply the owner's yes or no. Call it in the transaction that has read `hold`."""
    with store.editing(rt, hold.message_id) as message:
        message.remark(rt.now(), f"{'confirmed' if run else 'dropped'} by the owner")
        if run:
            events.report(rt, message, OrderNews.TROUBLE, "")
            holds.put(rt, replace(hold, stage="confirmed"))
        else:
            cancellation.grant(rt, message)


def staleness(rt: Runtime, typed_at: float) -> str | None:
    """Return why an order is too old to begin without asking, if it is."""
    age = rt.now() - typed_at
    if age > FRESH_SECONDS:
        return phrase("You typed it {age} ago.", age=span(age))
    # Telegram rounds a date down to the second.
    if typed_at + 1 < first_run(rt):
        return phrase("You typed it before relay first ran on {device}.", device=rt.settings.here)
    return None


async def keep(rt: Runtime) -> None:
    """The daemon's task, which releases held orders once the chat has been read."""
    with rt.db.signal(holds.TABLE, "updates", listening.CHANGED) as changed:
        while True:
            await runner.run(_release, rt)
            await changed.wait()


def _release(rt: Runtime) -> None:
    if updates.any_unhandled(rt) or not holds.oldest_first(rt):
        return
    with rt.db.transaction():
        for hold in [] if updates.any_unhandled(rt) else holds.oldest_first(rt):
            if not _can_begin(store.get(rt, hold.message_id)):
                holds.remove(rt, hold.message_id)
            elif hold.stage != "asking" and not _is_unread(rt, hold):
                with store.editing(rt, hold.message_id) as message:
                    _begin_or_ask(rt, message, hold)


def _can_begin(message: Message | None) -> bool:
    return message is not None and message.is_pending and message.taken_at is None


def _is_unread(rt: Runtime, hold: Hold) -> bool:
    return hold.bot is not None and listening.may_have_more(rt, hold.bot)


def _begin_or_ask(rt: Runtime, message: Message, hold: Hold) -> None:
    if hold.stage == "typed" and hold.typed_at is not None:
        message.backdate(hold.typed_at)
        why = staleness(rt, hold.typed_at)
        if listening.state(rt, hold.bot or "") == "off":
            why = why or phrase(
                "relay has stopped listening to that chat, and cannot see what followed."
            )
        if why and message.is_order:
            ask(rt, message, why)
            return
    holds.remove(rt, message.id)
    if message.is_here(rt.settings.here):
        make_untaken(rt, message, ready=hold.ready)
    else:
        departures.line_up(rt, message)
