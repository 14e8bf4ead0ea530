"""Telling the other devices that know a message what has happened to it."""

from collections.abc import Iterable
from typing import Any, Literal

from relay.features.messages.model import UNDELIVERED_LIFETIME, Message, MessageId, WireMessage
from relay.protocol.devices import OWNER
from relay.protocol.ids import new_id
from relay.protocol.lazy import LazyModel
from relay.runtime import Runtime
from relay.sync import outbox
from relay.sync.envelopes import Envelope
from relay.sync.parcel import Timestamp

# The first three are news. `cancel` asks the destination, and `retry` asks the origin.
EventName = Literal["taken", "cancelled", "answered", "cancel", "retry"]


class WireEvent(LazyModel):
    """The body of an `event` envelope. `answered` brings the 결과, for whoever waits there."""

    event: EventName
    message: MessageId
    attempt: int
    at: Timestamp
    result_id: MessageId | None = None
    result: WireMessage | None = None


def announce(
    rt: Runtime, message: Message, event: EventName, *, skip: Iterable[str] = (), **extra: Any
) -> None:
    """Queue an event for the message's origin and destination, unless that is this device."""
    now = rt.now()
    body = {"event": event, "message": message.id, "attempt": message.attempt, "at": now, **extra}
    knows = {message.origin, message.recipient if message.released else None}
    for peer in knows - {rt.settings.here, OWNER.name, *skip}:
        if peer is not None:
            envelope = Envelope(peer, "event", new_id(), body, expires=now + UNDELIVERED_LIFETIME)
            outbox.enqueue(rt.db, envelope)
