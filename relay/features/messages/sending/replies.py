"""What relay sends in a worker's name. Each is queued, so it is safe inside a transaction."""

from dataclasses import replace

from relay.features.messages.model import LARGEST_TEXT, Message
from relay.features.messages.sending import sender
from relay.features.messages.sending.sender import Draft
from relay.protocol.addresses import Address
from relay.protocol.header import MessageType
from relay.protocol.text import is_blank
from relay.runtime import Runtime

_CUT = "\n[relay cut this at 1 MiB]"


def answer(
    rt: Runtime, command: Message, text: str, *, failed: bool = False, by: Address | None = None
) -> Message:
    """Close a 명령 with its 결과. `by` is whoever has done the work in its worker's place."""
    draft = _draft(command, MessageType.RESULT, text, failed=failed)
    if by is not None and by != command.target:
        # With another agent as its origin it would close nothing, so the device speaks for it.
        agent = by.agent if by.device == command.recipient else None
        draft = replace(draft, origin=by.device, from_agent=agent)
    return sender.enqueue(rt, draft)


def update(rt: Runtime, command: Message, text: str) -> Message:
    """Tell a 명령's sender how it is going."""
    return sender.enqueue(rt, _draft(command, MessageType.STATUS, text, failed=False))


def _draft(command: Message, kind: MessageType, text: str, *, failed: bool) -> Draft:
    return Draft(
        command.recipient,
        command.sender,
        kind,
        _fitted(text),
        origin=str(command.target),
        from_agent=command.to_agent,
        to_agent=command.from_agent,
        re=command.id,
        failed=failed,
        handling=command.id,
    )


def _fitted(text: str) -> str:
    """A program's output cannot be refused, since nobody is there to shorten it."""
    data = text.encode(errors="replace")
    if len(data) > LARGEST_TEXT:
        return data[: LARGEST_TEXT - len(_CUT)].decode(errors="ignore") + _CUT
    return "(no output)" if is_blank(text) else data.decode()
