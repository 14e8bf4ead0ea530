"""Withdrawing a message, and stopping the work on one.

Once a message has left, only its destination can decide. A cancel is granted if nobody has it. A
stop is a cancel that goes further: it is passed on to whoever has it, who confirms when done.
The device that does the work also stops the orders that were given for it, and so on down.
"""

from relay.errors import RelayError
from relay.features.messages import store
from relay.features.messages.holding import holds
from relay.features.messages.model import Message, OrderNews
from relay.features.messages.orders import events, threads
from relay.features.messages.orders.events import WireAbout, announce, tell
from relay.features.messages.receiving.readers import is_being_read
from relay.features.messages.sending import departures
from relay.protocol.devices import OWNER
from relay.protocol.language import phrase
from relay.protocol.states import CANCELLED, POST_FAILURES, QUEUED
from relay.runtime import Runtime
from relay.sync import outbox
from relay.sync.envelopes import Envelope, Key

STOP_KIND = "stop"


def cancel(rt: Runtime, message_id: str) -> Message:
    """Return the message: cancelled, or unchanged while its destination is being asked."""
    with store.editing(rt, message_id) as message:
        if message.status == CANCELLED:
            return message
        if obstacle := _obstacle(rt, message):
            message.observe(OrderNews.CANCEL_REFUSED, obstacle, rt.now())
        elif message.is_here(rt.settings.here) or holds.get(rt, message.id):
            grant(rt, message)
        elif _is_out_of_reach(rt, message):
            mark_cancelled(rt, message)
        else:
            message.remark(rt.now(), "cancel requested")
            announce(rt, message, "cancel")
    if obstacle:
        raise RelayError(phrase("{id} cannot be cancelled: {why}", id=message.id, why=obstacle))
    return message


def stop(rt: Runtime, message_id: str) -> Message:
    """Return the message: cancelled, or with `stop_requested` until the work has stopped."""
    with store.editing(rt, threads.shared_with(rt, store.find(rt, message_id)).id) as message:
        if message.is_unfinished:
            _stop(rt, message)
            return message
    return cancel(rt, message.id)


def receive_stop(rt: Runtime, envelope: Envelope) -> None:
    about = WireAbout.model_validate(envelope.body)
    message = store.get(rt, about.message)
    if message is None:
        return
    # One that has been handed over is stopped wherever it is, so the request is passed on.
    has_moved = message.earlier_runs and message.is_unfinished and not message.stop_requested
    if has_moved or (message.attempt == about.attempt and message.is_here(rt.settings.here)):
        _stop(rt, message)
        store.save(rt, message)


def confirm_stop(rt: Runtime, message_id: str) -> None:
    """The work has stopped, so the message ends as cancelled on every device."""
    with store.editing(rt, message_id) as message:
        if mark_cancelled(rt, message):
            announce(rt, message, "cancelled")


def confirm_abandoned_stops(rt: Runtime) -> None:
    """A reader that was asked to stop, and has died or given the message back, has stopped."""
    for message in store.stop_requests(rt):
        if not _in_hand(rt, message):
            with store.editing(rt, message.id) as stored:
                grant(rt, stored)


def grant(rt: Runtime, message: Message) -> None:
    """Cancel a message that is for this device, unless someone has it. The caller saves it."""
    if refusal := _in_hand(rt, message):
        events.report(rt, message, OrderNews.CANCEL_REFUSED, refusal)
    elif mark_cancelled(rt, message):
        announce(rt, message, "cancelled")


def mark_cancelled(rt: Runtime, message: Message) -> bool:
    if cancelled := message.cancel(rt.now()):
        departures.stop(rt, message)
    return cancelled


def cancel_stranded(rt: Runtime) -> None:
    """End the unfinished messages of devices that are no longer in the settings."""
    parties = [OWNER.name, *(device.name for device in rt.settings.table)]
    for found in store.stranded(rt, parties):
        with store.editing(rt, found.id) as message:
            gone = message.via if message.recipient in parties else message.recipient
            message.note_error(f"{gone} was removed from the devices.")
            message.remark(rt.now(), f"{gone} was removed")
            mark_cancelled(rt, message)


def stop_those_given_for(rt: Runtime, order: Message) -> None:
    for child in store.orders_given_for(rt, order.id):
        if child.is_unfinished and not child.stop_requested:
            child.remark(rt.now(), f"{order.id}, for which it was given, is being stopped")
            _stop(rt, child)
            store.save(rt, child)


def _stop(rt: Runtime, message: Message) -> None:
    """The caller saves the message."""
    if not message.is_here(rt.settings.here):
        if message.departed and not _is_out_of_reach(rt, message):
            message.request_stop(rt.now())
            tell(rt, [message.recipient], STOP_KIND, message)
        elif mark_cancelled(rt, message) and message.earlier_runs:
            announce(rt, message, "cancelled")
    elif _in_hand(rt, message):
        message.request_stop(rt.now())
    else:
        grant(rt, message)
    stop_those_given_for(rt, message)


def _is_out_of_reach(rt: Runtime, message: Message) -> bool:
    """Whether there is no destination to ask: it cannot have the message, or has been removed."""
    return (
        message.status in POST_FAILURES.values()
        or holds.get(rt, message.id) is not None
        or outbox.has_not_left(rt.db, Key(message.id, message.attempt))
        or message.recipient not in rt.settings.table
    )


def _in_hand(rt: Runtime, message: Message) -> str | None:
    if message.taken_at is None and not is_being_read(rt, message.id):
        return None
    return phrase(
        "someone on {device} has taken it. `relay stop {id}` stops the work.",
        device=message.recipient,
        id=message.id,
    )


def _obstacle(rt: Runtime, message: Message) -> str | None:
    if message.status.detail in ("answered", "expired") and not message.is_in_progress:
        return phrase("it has already ended, as {status}.", status=message.status)
    if message.recipient in rt.settings.table and (refusal := _in_hand(rt, message)):
        return refusal
    if message.answers is not None and message.departed:
        return phrase("it has already answered {id}. Send a correction instead.", id=message.re)
    if message.status == QUEUED and not message.queue:
        return phrase("its line is being posted. Try again in a moment.")
    return None
