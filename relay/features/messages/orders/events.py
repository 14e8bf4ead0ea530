"""Telling the other devices that know a message what has happened to it.

An event changes its state. Progress does not: the destination records it, and tells the sender.
"""

from collections.abc import Iterable
from typing import Any, Literal

from relay.features.messages import store
from relay.features.messages.model import (
    UNDELIVERED_LIFETIME,
    Attachment,
    Message,
    MessageId,
    OrderNews,
    WireMessage,
)
from relay.protocol.ids import new_id
from relay.protocol.lazy import LazyModel
from relay.protocol.states import Activity
from relay.protocol.text import excerpt
from relay.runtime import Runtime
from relay.sync import outbox
from relay.sync.envelopes import Envelope
from relay.sync.parcel import Timestamp

# The first four report. `cancel` asks the destination, and `retry` the device that sent it.
EventName = Literal["taken", "cancelled", "answered", "joined", "cancel", "retry"]
PROGRESS_KIND = "progress"
LONGEST_NEWS = 500


class WireAbout(LazyModel):
    """The start of any envelope that is about a message."""

    message: MessageId
    attempt: int
    at: Timestamp


class WireEvent(WireAbout):
    """The body of an `event` envelope. `answered` brings the 결과, for whoever waits there.

    `by` is the origin of a `retry`, or the id of the 명령 that it has `joined`.
    """

    event: EventName
    by: str = ""
    result_id: MessageId | None = None
    result: WireMessage | None = None
    # The files of a 결과 for the owner, as its sender's bot has them.
    files: list[Attachment] = []


def announce(
    rt: Runtime, message: Message, event: EventName, *, skip: Iterable[str] = (), **extra: Any
) -> None:
    """Queue an event for the other devices that know a message."""
    tell(rt, message.holders - {*skip}, "event", message, event=event, **extra)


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
    # An earlier run names its device as that was called then.
    for peer in {rt.settings.table.party(each).name for each in peers if each}:
        if peer in rt.settings.table and peer != rt.settings.here:
            expires = now + UNDELIVERED_LIFETIME
            envelope = Envelope(peer, kind, new_id(), body, expires=expires, news_key=news_key)
            outbox.enqueue(rt.db, envelope)


class WireProgress(WireAbout):
    """The body of a `progress` envelope. `news` that this version does not know is passed over.

    Besides the values of `OrderNews`, it may be `activity`, or `update` with a copy of one.
    """

    news: str
    text: str = ""
    activity: str | None = None
    resumes_at: Timestamp | None = None
    lifetime: float = 0
    update_id: MessageId | None = None
    update: WireMessage | None = None


def report_trouble(rt: Runtime, message_id: str, cause: str) -> None:
    """Say why a message does not reach its reader. `relay show` prints it on both devices."""
    with store.editing(rt, message_id) as message:
        report(rt, message, OrderNews.TROUBLE, cause)


def set_activity(
    rt: Runtime,
    message_id: str,
    activity: Activity | None,
    note: str = "",
    *,
    resumes_at: float | None = None,
    until: float = 0,
) -> None:
    """Say what is becoming of an open 명령. A repeat costs nothing.

    A limit holds it `until` some time, and that wait does not count against its deadline.
    """
    note = excerpt(rt.redact(note), LONGEST_NEWS)
    with rt.db.transaction():
        message = store.get(rt, message_id)
        if message is None:
            return
        # It must be newer than the last change, even if the clock has been set back.
        at = max(rt.now(), message.activity_at + 0.001)
        wait = until - max(at, message.resumes_at or 0)
        if message.act(activity, note or None, at, resumes_at):
            message.extend(message.lifetime + wait)
            store.save(rt, message)
            news = {"news": "activity", "activity": activity, "text": note, "at": at}
            times = {"resumes_at": resumes_at, "lifetime": message.lifetime}
            tell_sender(rt, message, f"activity {message.id}", **news, **times)


def report(rt: Runtime, message: Message, news: OrderNews, text: str = "") -> None:
    """The caller saves the message."""
    text = excerpt(rt.redact(text), LONGEST_NEWS)
    message.observe(news, text, rt.now())
    tell_sender(rt, message, news=news, text=text)


def tell_sender(
    rt: Runtime, message: Message, news_key: str | None = None, **fields: object
) -> None:
    tell(rt, [message.via], PROGRESS_KIND, message, news_key, **fields)
