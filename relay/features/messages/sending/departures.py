"""The commits in the life of a message that leaves from here. Nothing here touches the network."""

from dataclasses import replace
from pathlib import Path

from relay.features.messages import store
from relay.features.messages.holding import holds
from relay.features.messages.lines import feedback, layout
from relay.features.messages.model import KIND, Message
from relay.features.messages.orders import events, threads
from relay.features.messages.receiving import untaken
from relay.features.messages.receiving.readers import make_untaken
from relay.protocol.devices import OWNER
from relay.protocol.header import MessageType
from relay.protocol.states import Event
from relay.runtime import Runtime
from relay.store.locks import is_held
from relay.sync import outbox
from relay.sync.envelopes import Envelope
from relay.telegram import post_queue


def lock_path(rt: Runtime, message_id: str) -> Path:
    """Whoever holds this lock is posting that message."""
    return rt.paths.locks / f"send-{message_id}"


def has_line(rt: Runtime, message: Message) -> bool:
    """Whether this device posts it in the chat. With files it must, since they travel that way."""
    if message.files:
        return True
    return not (
        message.is_update or message.sender == OWNER.name or _is_shown_elsewhere(rt, message)
    )


def line_up(rt: Runtime, message: Message) -> None:
    """Queue a stored message's line, and put its envelope in the outbox."""
    if holds.get(rt, message.id):
        message.defer()
        store.save(rt, message)
        return
    if not message.queue:
        store.add_unposted(rt, message)
        return
    if has_line(rt, message):
        layout.queue(rt, message)
    else:
        message.accept(rt.now())
        if message.is_update and not _is_shown_elsewhere(rt, message):
            feedback.show_update(rt, message)
    if not message.files:
        depart(rt, message)
    elif _travels(rt, message):
        outbox.enqueue(rt.db, _envelope(message), held=True)
    store.save(rt, message)


def show_copy(rt: Runtime, copy: Message) -> None:
    """Show the owner another device's update or 결과, for an order that was typed here."""
    if copy.is_update:
        feedback.show_update(rt, copy)
    else:
        layout.queue(rt, copy)


def depart(rt: Runtime, message: Message) -> None:
    """Let the message go to its destination, and close what it answers. The caller saves it."""
    message.depart()
    _copy_to_sender(rt, message)
    closed = message.type is MessageType.RESULT and threads.close_order(
        rt, message, skip=[message.recipient]
    )
    if _travels(rt, message):
        envelope = _envelope(message, closed=closed)
        outbox.enqueue(rt.db, envelope)
        if message.queue and message.files:
            outbox.release(rt.db, envelope)
    elif message.recipient == OWNER.name:
        message.deliver(rt.now())
    else:
        message.arrive(rt.now())
        make_untaken(rt, message)


def accept(rt: Runtime, posted: Message, clock_shift: float = 0) -> Message:
    """Telegram has accepted the whole line. Its answer corrected our clock by `clock_shift`."""
    with store.editing(rt, posted.id) as message:
        store.remove_unposted(rt, message.id)
        if message.accept(rt.now(), clock_shift=clock_shift):
            message.attach(posted.files)
            depart(rt, message)
    return message


def fail(rt: Runtime, message_id: str, event: Event, error: str) -> Message:
    """End a plain send whose post has failed, unless another process has done so."""
    with store.editing(rt, message_id) as message:
        if store.remove_unposted(rt, message_id):
            mark_failed(rt, message, event, error)
    return message


def mark_failed(rt: Runtime, message: Message, event: Event, error: str) -> None:
    """The post has failed, so the destination must never get this attempt. The caller saves it."""
    if message.fail_post(event, error, rt.now()):
        outbox.withdraw(rt.db, message.id)
        threads.note_failed_post(rt, message)


def is_posting(rt: Runtime) -> bool:
    """Whether some caller is waiting for Telegram to accept a line."""
    return bool(store.plain_sends(rt))


def fail_abandoned(rt: Runtime) -> None:
    """Fail the plain sends whose process died. Nobody can know whether their lines were posted."""
    for message_id in store.plain_sends(rt):
        path = lock_path(rt, message_id)
        if not is_held(path):
            with rt.db.transaction():
                # A retry may have begun since, and it takes the lock before it commits.
                if not is_held(path):
                    cause = "relay stopped while it was posting the line."
                    fail(rt, message_id, Event.UNCERTAIN, cause)


def stop(rt: Runtime, message: Message) -> None:
    """Take a cancelled or expired message out of every queue that it is in."""
    outbox.withdraw(rt.db, message.id)
    post_queue.withdraw(rt, layout.LINE, message.id)
    store.remove_unposted(rt, message.id)
    untaken.remove_untaken(rt, message.id)
    holds.remove(rt, message.id)
    feedback.react(rt, message)


def _is_shown_elsewhere(rt: Runtime, message: Message) -> bool:
    """What goes back to the owner is shown by the device in whose chat the order was typed."""
    order = store.get(rt, message.re) if message.recipient == OWNER.name else None
    return order is not None and not order.is_from_here


def _copy_to_sender(rt: Runtime, message: Message) -> None:
    """A third device that sent a 명령 waits for it there, so it gets the updates too."""
    order = store.get(rt, message.re) if message.is_update else None
    if order is not None and order.via != message.recipient:
        update = replace(message, files=[]).to_wire()
        events.tell_sender(rt, order, news="update", update_id=message.id, update=update)


def _travels(rt: Runtime, message: Message) -> bool:
    return message.recipient not in (rt.settings.here, OWNER.name)


def _envelope(message: Message, *, closed: bool = False) -> Envelope:
    body = message.to_wire(closed=closed)
    return Envelope(message.recipient, KIND, message.id, body, message.attempt)
