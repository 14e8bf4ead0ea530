"""Telling the other devices that know a message what has happened to it."""

from collections.abc import Iterable
from typing import Any, Literal

from relay.features.messages.model import UNDELIVERED_LIFETIME, Message, MessageId, WireMessage
from relay.protocol.ids import new_id
from relay.protocol.lazy import LazyModel
from relay.runtime import Runtime
from relay.sync import outbox
from relay.sync.envelopes import Envelope
from relay.sync.parcel import Timestamp

# The first three are news. `cancel` asks the destination, and `retry` the device that sent it.
EventName = Literal["taken", "cancelled", "answered", "cancel", "retry"]


class WireAbout(LazyModel):
    """The start of any envelope that is about a message."""

    message: MessageId
    attempt: int
    at: Timestamp


class WireEvent(WireAbout):
    """The body of an `event` envelope. `answered` brings the 결과, for whoever waits there.

    `by` is the origin of a `retry`.
    """

    event: EventName
    by: str = ""
    result_id: MessageId | None = None
    result: WireMessage | None = None


def announce(
    rt: Runtime, message: Message, event: EventName, *, skip: Iterable[str] = (), **extra: Any
) -> None:
    """Queue an event for the devices at both ends of a message, except this one."""
    knows = {message.via, message.recipient if message.released else None}
    tell(rt, knows - {*skip}, "event", message, event=event, **extra)


def tell(
    rt: Runtime,
    peers: Iterable[str | None],
    kind: str,
    about: Message,
    news_key: str | None = None,
    **fields: Any,
) -> None:
    """Queue an envelope about a message, for those of `peers` that are other devices."""
    now = rt.now()
    body = {"message": about.id, "attempt": about.attempt, "at": now, **fields}
    for peer in peers:
        if peer is not None and peer in rt.settings.table and peer != rt.settings.here:
            expires = now + UNDELIVERED_LIFETIME
            envelope = Envelope(peer, kind, new_id(), body, expires=expires, news_key=news_key)
            outbox.enqueue(rt.db, envelope)
