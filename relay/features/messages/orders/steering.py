"""What the owner can do to a message as it stands, and having that done on any device.

A request names the attempt that the owner saw, and is checked against the message as it is now.
So one that is repeated, or that waited for a sleeping device, never acts twice or on later work.
"""

import hashlib
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from pydantic import Field

from relay.errors import RelayError
from relay.features.messages import store
from relay.features.messages.attachments import paths_of
from relay.features.messages.model import (
    DISMISSED,
    LARGEST_TEXT,
    UNDELIVERED_LIFETIME,
    Manner,
    Message,
    MessageId,
    OrderNews,
)
from relay.features.messages.orders import cancellation, events, succession, threads
from relay.features.messages.sending import guards, sender
from relay.operations.models import Request
from relay.protocol.addresses import parse_address
from relay.protocol.devices import OWNER
from relay.protocol.header import MessageType
from relay.protocol.ids import new_id
from relay.protocol.states import ANSWERED_FAILED, CANCELLED, State
from relay.runtime import Runtime
from relay.sync import outbox
from relay.sync.envelopes import Envelope

KIND = "steer"
Action = Literal["answer", "go_on", "hand_over", "retry", "cancel", "stop", "close", "dismiss"]
# The message may have been taken since the owner saw it, so these stand for each other.
_ENDINGS = {"cancel", "stop", "close"}


class Steer(Request):
    """The body of a `steer` envelope."""

    model_config = Request.model_config | {"extra": "ignore"}

    id: MessageId
    attempt: int
    action: Action
    heir: str | None = Field(None, description="The address that `hand_over` gives it to.")
    text: str = Field("", max_length=LARGEST_TEXT, description="The words of an `answer`.")
    sequel: MessageId | None = Field(None, description="It is dismissed since this retries it.")


def actions(rt: Runtime, message: Message) -> list[Action]:
    """Return what the owner can do to a message now."""
    if is_question(rt, message):
        return ["answer", "close" if message.taken_at else "cancel"]
    if _is_unattended(message) and (message.is_pending or message.stop_requested):
        return ["close"]
    if message.stop_requested:
        return []
    if succession.is_stuck(message):
        return ["go_on", "hand_over", "stop"]
    if message.is_in_progress and message.activity:
        return ["stop"]
    if message.status.state is not State.FAILED:
        is_a_reply = message.re is not None and not message.is_order
        return ["cancel"] if message.is_pending and not is_a_reply else []
    if message.superseded or message.dealt_with:
        return []
    if message.is_open:
        return ["retry", "cancel"]
    return ["retry", "dismiss"] if message.is_order and message.status != CANCELLED else ["retry"]


def is_question(rt: Runtime, message: Message) -> bool:
    """Whether it is an open 명령 by which a worker asks something, and not of another agent."""
    is_open = message.is_order and message.is_pending and not message.stop_requested
    if not (is_open and message.re) or message.by_owner or message.to_agent or message.activity:
        return False
    order = store.get(rt, message.re)
    return order is None or message.source != order.source


def carry_out(rt: Runtime, asked: Steer) -> None:
    """Act on a message that is stored here, or raise RelayError. It touches no network."""
    with rt.db.transaction():
        message, action = store.find(rt, asked.id), asked.action
        offered = set[str](actions(rt, message))
        if action in _ENDINGS:
            is_meant = message.attempt == asked.attempt or bool(message.earlier_runs)
            applies = is_meant and bool(offered & _ENDINGS)
        else:
            applies = message.attempt == asked.attempt and action in offered
        if not applies:
            raise RelayError(rt.tr("That no longer applies, so nothing was done."))
        match action:
            case "cancel" | "stop":
                cancellation.stop(rt, message.id)
            case "close":
                _close(rt, message, asked)
            case "go_on":
                succession.request(rt, message.id, message.target)
            case "hand_over":
                heir = parse_address(asked.heir or "", rt.settings.table)
                succession.request(rt, message.id, heir)
            case "retry":
                _retry(rt, message)
            case "dismiss":
                _deal_with(rt, message, None)
            case "answer":
                _answer(rt, message, asked.text)


def ask(rt: Runtime, device: str, asked: Steer) -> None:
    """Have another device do it, now or when it wakes."""
    body, expires = asked.model_dump(exclude_defaults=True), rt.now() + UNDELIVERED_LIFETIME
    outbox.enqueue(rt.db, Envelope(device, KIND, new_id(), body, expires=expires))


def _is_unattended(message: Message) -> bool:
    """Whether a reader took it by `recv` or the like, so that nobody would confirm a stop."""
    return message.is_in_progress and message.activity is None


def _close(rt: Runtime, message: Message, asked: Steer) -> None:
    """Only the destination can be sure that no agent is at work on it."""
    cancellation.stop(rt, message.id)
    if message.is_here(rt.settings.here):
        if _is_unattended(message):
            cancellation.confirm_stop(rt, message.id)
    elif message.recipient in rt.settings.peers:
        ask(rt, message.recipient, asked)


def _retry(rt: Runtime, failed: Message) -> None:
    if failed.status == ANSWERED_FAILED:
        _deal_with(rt, failed, _give_again(rt, failed).id)
    elif failed.is_from_here:
        guards.check_route(rt, failed.recipient)
        sender.begin_attempt(rt, failed, by=OWNER.name, queue=True)
    else:
        events.announce(rt, failed, "retry", by=OWNER.name)


def _give_again(rt: Runtime, failed: Message) -> Message:
    """It cannot go again under its id, so it becomes a new order in its thread."""
    worker, first = threads.follow_up_target(rt, failed) or (failed.target, None)
    paths = paths_of(rt, failed)
    if not all(path.exists() for path in paths):
        raise RelayError(rt.tr("Its files are gone, so it cannot be given again."))
    # Every device derives the same id, so the worker takes two retries at once for one.
    digest = hashlib.sha256(f"{failed.id} {failed.attempt}".encode()).hexdigest()
    return sender.order_from_owner(
        rt,
        worker,
        failed.text,
        order_id=digest[: len(failed.id)],
        files=[(path.name, path.read_bytes()) for path in paths],
        quoted=failed.quoted,
        re=first,
        manner=failed.manner if failed.manner is Manner.COMMAND else None,
    )


def _deal_with(rt: Runtime, failed: Message, sequel: str | None, told_by: str = "") -> None:
    failed.deal_with(sequel or DISMISSED, rt.now())
    store.save(rt, failed)
    news = Steer(id=failed.id, attempt=failed.attempt, action="dismiss", sequel=sequel)
    for device in failed.holders & {*rt.settings.peers} - {told_by}:
        ask(rt, str(device), news)


def _drop_second_retry(rt: Runtime, retry_id: str | None) -> None:
    """The worker's device has given it too, and so takes no notice of this one's copy."""
    if (copy := store.get(rt, retry_id)) and copy.via is None:
        cancellation.mark_cancelled(rt, copy)
        copy.supersede()
        store.save(rt, copy)


def _answer(rt: Runtime, question: Message, text: str) -> None:
    parties = question.recipient, question.sender
    draft = sender.Draft(*parties, MessageType.RESULT, text, OWNER.name, silent=True)
    sender.enqueue(rt, replace(draft, to_agent=question.from_agent, re=question.id))


def receive(rt: Runtime, envelope: Envelope) -> None:
    asked = Steer.model_validate(envelope.body)
    message = store.get(rt, asked.id)
    if message is None:
        return
    if asked.action == "dismiss":
        if message.attempt == asked.attempt and message.dealt_with is None:
            _deal_with(rt, message, asked.sequel, envelope.peer)
        elif message.dealt_with == asked.sequel and envelope.peer == message.recipient:
            _drop_second_retry(rt, asked.sequel)
    elif asked.action in _ENDINGS or message.attempt != asked.attempt:
        with suppress(RelayError):
            carry_out(rt, asked)
    elif asked.action in actions(rt, message):
        try:
            carry_out(rt, asked)
        except RelayError as error:
            with store.editing(rt, message.id) as refused:
                events.report(rt, refused, OrderNews.TROUBLE, str(error))
