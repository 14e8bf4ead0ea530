"""A 명령's thread: the updates, notices and orders that name it, and the 결과 that closes it."""

from collections.abc import Iterable
from dataclasses import replace

from relay.features.messages import store
from relay.features.messages.attachments import paths_of
from relay.features.messages.lines import feedback
from relay.features.messages.model import Message
from relay.features.messages.orders.events import announce
from relay.features.messages.receiving import untaken
from relay.protocol.addresses import Address
from relay.protocol.devices import OWNER
from relay.protocol.header import MessageType
from relay.protocol.states import JOINED
from relay.runtime import Runtime
from relay.telegram.clock import TOLERANCE

_LONGEST_ADDITION = 8000


def is_from_worker(order: Message, message: Message) -> bool:
    """Whether a message of the thread goes back to whoever gave the 명령."""
    return message.target == order.source and message.sender == order.recipient


def complete(order: Message, source: Address, target: Address) -> tuple[Address, Address]:
    """Fill in the agent of an address that names only a device, from the 명령's two ends."""
    for speaker, listener in (order.target, order.source), (order.source, order.target):
        if _may_mean(source, speaker) and _may_mean(target, listener):
            return _with_agent(source, speaker), _with_agent(target, listener)
    return source, target


def follow_up_target(rt: Runtime, message: Message) -> tuple[Address, str] | None:
    """Return whom a reply to a message is for, and the first 명령 of its thread, if any."""
    first, seen = message, {message.id}
    while first.re not in seen and (earlier := store.get(rt, first.re)):
        first = earlier
        seen.add(first.id)
    if not first.is_order:
        return None
    if message.from_agent and not message.is_order:
        return message.source, first.id
    # A follow-up may have been handed over, and so have another worker than the first 명령.
    order = shared_with(rt, message) if message.is_order and message.by_owner else first
    # An order that named no agent may since have been answered by one.
    word = (store.get(rt, order.result_id) if message.is_order else None) or message
    is_worker = word is not order and word.sender == order.recipient
    return _with_agent(order.target, word.source) if is_worker else order.target, first.id


def _may_mean(given: Address, party: Address) -> bool:
    agents = given.agent, party.agent
    return given.device == party.device and (None in agents or given.agent == party.agent)


def _with_agent(given: Address, party: Address) -> Address:
    return given if given.agent else Address(given.device, party.agent)


def match_result(rt: Runtime, result: Message) -> list[Message]:
    """Give a 결과 that names no 명령 the likeliest one. Return the other candidates."""
    if result.type is not MessageType.RESULT or result.re is not None:
        return []
    candidates = store.answerable_by(rt, result, made_before=result.created_at + 2 * TOLERANCE)
    if candidates:
        result.match(candidates[0])
    return candidates[1:]


def close_order(rt: Runtime, result: Message, *, skip: Iterable[str] | None) -> bool:
    """End the 명령 that `result` names, and return whether it is known here.

    The other devices that know the 명령 are told, except those in `skip`. None tells nobody.
    """
    order = store.get(rt, result.answers)
    if order is None:
        return False
    if order.answer(result, rt.now()):
        store.save(rt, order)
        untaken.remove_untaken(rt, order.id)
        feedback.react(rt, order)
        if skip is not None:
            news = {"result_id": result.id, "result": replace(result, files=[]).to_wire()}
            files = [file.model_dump() for file in result.files if result.recipient == OWNER.name]
            announce(rt, order, "answered", skip=skip, files=files, **news)
    return True


def join(rt: Runtime, addition_id: str, order_id: str) -> None:
    """End a 명령 that has entered the turn of another. It stays in that one's thread."""
    with store.editing(rt, addition_id) as addition:
        addition.join(order_id, rt.now())
        announce(rt, addition, "joined", by=order_id)
        with store.editing(rt, order_id) as order:
            files = (f"file: {path}" for path in paths_of(rt, addition))
            order.additions.append("\n".join([addition.text[:_LONGEST_ADDITION], *files]))


def joins_whole(addition: Message) -> bool:
    """Whether `join` keeps all of it for the order's next agent."""
    return not addition.quoted and len(addition.text) <= _LONGEST_ADDITION


def shared_with(rt: Runtime, message: Message) -> Message:
    """Return the 명령 that this one has joined, or else itself."""
    return (message.status == JOINED and store.get(rt, message.re)) or message


def note_failed_post(rt: Runtime, result: Message) -> None:
    """The 명령 stays open, and its pending file says FAILED."""
    order = store.get(rt, result.answers)
    if order is not None and order.is_open:
        order.note_failed_result(rt.now())
        store.save(rt, order)
