"""Which 명령 a 결과 answers, and closing it."""

from collections.abc import Iterable
from dataclasses import replace

from relay.features.messages import reactions, store
from relay.features.messages.events import announce
from relay.features.messages.model import Message
from relay.protocol.header import MessageType
from relay.runtime import Runtime
from relay.telegram.clock import TOLERANCE


def match(rt: Runtime, result: Message) -> list[Message]:
    """Give a 결과 that names no 명령 the likeliest one. Return the other candidates."""
    if result.type is not MessageType.RESULT or result.re is not None:
        return []
    candidates = store.answerable_by(rt, result, made_before=result.created_at + 2 * TOLERANCE)
    if candidates:
        result.match(candidates[0])
    return candidates[1:]


def close(rt: Runtime, result: Message, *, skip: Iterable[str] | None) -> bool:
    """End the 명령 that `result` names, and return whether it is known here.

    The other devices that know the 명령 are told, except those in `skip`. None tells nobody.
    """
    command = store.get(rt, result.answers)
    if command is None:
        return False
    if command.answer(result, rt.now()):
        store.save(rt, command)
        store.remove_untaken(rt, command.id)
        reactions.show(rt, command)
        if skip is not None:
            text_only = replace(result, files=[]).to_wire()
            announce(rt, command, "answered", skip=skip, result_id=result.id, result=text_only)
    return True


def note_failed_post(rt: Runtime, result: Message) -> None:
    """The 명령 stays open, and its pending file says FAILED."""
    command = store.get(rt, result.answers)
    if command is not None and command.is_open:
        command.note_failed_result(rt.now())
        store.save(rt, command)
