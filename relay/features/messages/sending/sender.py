"""Sending a message, sending a failed one again, and giving the owner's orders."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from relay.errors import RelayError
from relay.features.messages import attachments, store
from relay.features.messages.attachments import Contents, Vet
from relay.features.messages.lines import posts
from relay.features.messages.model import (
    LARGEST_TEXT,
    ORDER_LIFETIME,
    UNDELIVERED_LIFETIME,
    Manner,
    Message,
)
from relay.features.messages.orders import expiry, threads
from relay.features.messages.orders.events import announce
from relay.features.messages.receiving.readers import make_untaken
from relay.features.messages.sending import departures, guards
from relay.features.messages.sending.departures import has_line
from relay.operations.dispatch import classify
from relay.protocol.addresses import Address
from relay.protocol.devices import OWNER
from relay.protocol.header import MessageType
from relay.protocol.ids import new_id
from relay.protocol.language import phrase
from relay.protocol.states import POST_FAILURES
from relay.protocol.text import is_blank
from relay.runtime import Runtime
from relay.settings.routing import route
from relay.store.locks import FileLock


@dataclass(frozen=True)
class Draft:
    """What a caller wants sent, with canonical names. Sending one `id` twice posts once."""

    sender: str
    recipient: str
    type: MessageType
    text: str
    # From `Context.origin`, and never from a request. By default it is this device.
    origin: str | None = None
    from_agent: str | None = None
    to_agent: str | None = None
    files: Sequence[Path] = ()
    vet: Vet | None = None
    quoted: str | None = None
    replied: str | None = None
    manner: Manner | None = None
    # The message that its sender has in hand, whose chain it continues.
    handling: str | None = None
    # It counts as a hop of that chain, but is neither awaited nor stopped with that work.
    detached: bool = False
    re: str | None = None
    failed: bool = False
    deadline: float | None = None
    queue: bool = False
    silent: bool = False
    key: str | None = None
    again: bool = False
    id: str = field(default_factory=new_id)
    started: float = field(default_factory=time.time)


def send(rt: Runtime, draft: Draft, warn: Callable[[str], None] = lambda _: None) -> Message:
    """Return the message once it is accepted or queued, or the earlier one that it duplicates.

    Raise RelayError if it was not sent. The destination will then never get it.
    """
    # The launcher repeats a call whose daemon died. If that had sent it, only report so: any
    # further step could fail, on a full disk say, and exit 1 would be a lie.
    if (earlier := store.get(rt, draft.id)) and earlier.departed:
        return earlier
    files = attachments.read_files(draft.files, draft.vet)
    message = prepare(rt, draft, files)
    way = route(draft.recipient, rt.settings) if has_line(rt, message) else None
    guard = _digest(draft.sender, draft.recipient, draft.key) if draft.key else message.fingerprint
    # A duplicate waits here until the first one's outcome is committed.
    with FileLock(rt.paths.locks / f"dedup-{guard}"):
        expiry.settle(rt)
        if earlier := store.get(rt, draft.id):
            return _unless_failed(earlier)
        if not draft.again and (earlier := guards.earlier_copy(rt, message, draft.started)):
            return earlier
        for file, data in files:
            attachments.keep(rt, message.id, file, data)
        with FileLock(departures.lock_path(rt, message.id)):
            _record(rt, message, warn)
            if way and not message.queue:
                message = posts.post_now(rt, message, draft.started)
                with after_commit(rt, warn):
                    posts.report_moved_chat(rt, way)
    return _unless_failed(message)


def enqueue(rt: Runtime, draft: Draft, files: Contents = ()) -> Message:
    """Queue a message with no guard against duplicates, and so with no lock and no network."""
    message = prepare(rt, replace(draft, queue=True), files)
    for file, data in files:
        attachments.keep(rt, message.id, file, data)
    _record(rt, message, warn=lambda _: None)
    return message


def retry(rt: Runtime, message_id: str, *, by: str) -> Message:
    """Send a FAILED message again, under its id. One from another device is asked of that one."""
    expiry.settle(rt)
    known = store.find(rt, message_id)
    if known.status.state != "FAILED" or known.status.detail == "answered":
        raise RelayError(
            phrase(
                "{id} is {status}, and only a message that failed unanswered can be "
                "retried. To repeat it, send it with --again.",
                id=known.id,
                status=known.status,
            )
        )
    if not known.is_from_here:
        with rt.db.transaction():
            announce(rt, known, "retry", by=by)
        return known
    route(known.recipient, rt.settings)  # Bad settings must not use up an attempt.
    lock = FileLock(departures.lock_path(rt, known.id))
    try:
        if not lock.acquire(timeout=1) or (message := begin_attempt(rt, known, by=by)) is None:
            raise RelayError(
                phrase("{id} is already being retried. See `relay show {id}`.", id=known.id)
            )
        if not message.queue:
            message = posts.post_now(rt, message, time.time())
    finally:
        lock.release()
    return _unless_failed(message)


def begin_attempt(rt: Runtime, failed: Message, *, by: str, queue: bool = False) -> Message | None:
    """Commit the next attempt, unless someone else has begun it."""
    queue |= failed.via == OWNER.name  # What was typed here has no line to wait for.
    with store.editing(rt, failed.id) as message:
        if message.attempt != failed.attempt or not message.retry(rt.now(), by=by, queue=queue):
            return None
        departures.line_up(rt, message)
    return message


@contextmanager
def after_commit(rt: Runtime, warn: Callable[[str], None]) -> Iterator[None]:
    """Turn any failure into a warning, since an error would say that nothing was sent."""
    try:
        yield
    except Exception as error:
        warn(f"a check after the send failed, which changes nothing: {classify(rt, error)}")


def check_text(text: str) -> None:
    """Refuse a text that cannot be sent as it is."""
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise RelayError(
            "the text is not UTF-8. Convert it first; if it comes from Korean Windows: "
            "iconv -f CP949 -t UTF-8",
            field="text",
        ) from None
    if size > LARGEST_TEXT:
        raise RelayError("the text is over 1 MiB. Send it with --file.", field="text")
    if is_blank(text):
        raise RelayError(
            phrase("the text is empty, or only spaces and colour codes. Give something to send."),
            field="text",
        )


def prepare(rt: Runtime, draft: Draft, contents: Contents) -> Message:
    """Return the message that a draft asks for, not yet stored."""
    check_text(draft.text)
    now, files = rt.now(), [file for file, _ in contents]
    cause = store.get(rt, draft.handling) if draft.handling else None
    usual = ORDER_LIFETIME if draft.type is MessageType.ORDER else UNDELIVERED_LIFETIME
    content = [(file.name, file.sha256) for file in files]
    source = Address(draft.sender, draft.from_agent)
    target = Address(draft.recipient, draft.to_agent)
    parties = str(source), str(target), draft.type.value
    message = Message(
        draft.id,
        draft.sender,
        draft.recipient,
        draft.type,
        draft.text,
        created_at=now,
        sent_at=now,
        posted_at=now,
        lifetime=draft.deadline or usual,
        origin=draft.origin or rt.settings.here or "",
        files=files,
        history=[(now, "recorded")],
        from_agent=draft.from_agent,
        to_agent=draft.to_agent,
        quoted=draft.quoted,
        replied=draft.replied,
        manner=draft.manner,
        chain=(cause.chain or cause.id) if cause else None,
        hops=cause.hops + 1 if cause else 0,
        parent=order_behind(rt, cause) if cause and not draft.detached else None,
        re=draft.re,
        failed=draft.failed,
        queue=draft.queue,
        silent=draft.silent,
        key=draft.key,
        fingerprint=_digest(*parties, draft.text, content, draft.re, draft.failed),
    )
    # With no line to wait for, it is sent as soon as it is stored.
    return message if has_line(rt, message) else replace(message, queue=True)


def order_behind(rt: Runtime, handled: Message) -> str | None:
    """Return the id of the 명령 that someone who handles this message is working on."""
    if handled.is_order:
        return handled.id
    order = store.get(rt, handled.re)
    if order is None:
        return None
    # A reply to a delegated order belongs to the work on that order's parent.
    return order.parent if handled.target == order.source else order.id


def _record(rt: Runtime, message: Message, warn: Callable[[str], None]) -> None:
    # A plain send needs no fsync here: committing its outcome syncs this too.
    with rt.db.transaction(synced=message.queue):
        if message.is_order and message.parent and store.is_to_stop(rt, message.parent):
            raise RelayError(
                f"the work on {message.parent} has been asked to stop, so it gives no more orders."
            )
        others = threads.match_result(rt, message)
        for copy in store.failed_copies(rt, message) if message.is_order else ():
            copy.supersede()
            store.save(rt, copy)
        # The pending file can wait for the outcome, a moment from now.
        store.add(rt, message, mirror=False)
        departures.line_up(rt, message)
    if others:
        left = ", ".join(order.id for order in others[:4]) + " …" * (len(others) > 4)
        warn(f"this answers {message.re}. Still waiting: {left}. Use --re to choose.")


def _unless_failed(message: Message) -> Message:
    if message.status not in POST_FAILURES.values():
        return message
    shown = " The line may be in the chat, but" if message.status.detail == "uncertain" else ""
    raise RelayError(
        f"{message.error}{shown} {message.recipient} will not get this message "
        f"({message.status}). To send it again: relay retry {message.id}"
    )


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def order_from_owner(
    rt: Runtime,
    to: Address,
    text: str,
    *,
    order_id: str,
    files: Sequence[tuple[str, bytes]] = (),
    quoted: str | None = None,
    replied: str | None = None,
    re: str | None = None,
    manner: Manner | None = None,
) -> Message:
    """Record an order for any device or agent, once for each `order_id`. `files` have their names.

    It touches no network, so it can be part of the transaction that settles what was typed.
    """
    kind, contents = MessageType.ORDER, attachments.describe(files)
    draft = Draft(
        OWNER.name,
        to.device,
        kind,
        text,
        origin=OWNER.name,
        to_agent=to.agent,
        quoted=quoted,
        replied=replied,
        re=re,
        manner=manner,
        id=order_id,
        silent=True,
    )
    with rt.db.transaction():
        if earlier := store.get(rt, order_id):
            return earlier
        if to.device != rt.settings.require_device():
            return enqueue(rt, draft, contents)
        message = replace(prepare(rt, draft, contents), via=OWNER.name)
        for file, data in contents:
            attachments.keep(rt, order_id, file, data)
        store.add(rt, message)
        message.arrive(rt.now())
        make_untaken(rt, message)
        store.save(rt, message)
    return message
