"""What relay sends in a worker's name. Each is queued, so it is safe inside a transaction."""

from relay.features.messages import sender
from relay.features.messages.model import LARGEST_TEXT, Message
from relay.features.messages.sender import Draft
from relay.protocol.header import MessageType
from relay.protocol.text import is_blank
from relay.runtime import Runtime

_CUT = "\n[relay cut this at 1 MiB]"


def answer(
    rt: Runtime, command: Message, text: str, *, failed: bool = False, origin: str | None = None
) -> Message:
    """Close a 명령 with its 결과. Give an `origin` unless the words are its worker's."""
    return _send_back(rt, command, MessageType.RESULT, text, failed, origin)


def update(rt: Runtime, command: Message, text: str) -> Message:
    """Tell a 명령's sender how it is going."""
    return _send_back(rt, command, MessageType.STATUS, text)


def _send_back(
    rt: Runtime,
    command: Message,
    kind: MessageType,
    text: str,
    failed: bool = False,
    origin: str | None = None,
) -> Message:
    draft = Draft(
        command.recipient,
        command.sender,
        kind,
        _fitted(text),
        origin=origin or str(command.target),
        from_agent=command.to_agent,
        to_agent=command.from_agent,
        re=command.id,
        failed=failed,
        handling=command.id,
    )
    return sender.enqueue(rt, draft)


def _fitted(text: str) -> str:
    """A program's output cannot be refused, since nobody is there to shorten it."""
    data = text.encode(errors="replace")
    if len(data) > LARGEST_TEXT:
        return data[: LARGEST_TEXT - len(_CUT)].decode(errors="ignore") + _CUT
    return "(no output)" if is_blank(text) else data.decode()
