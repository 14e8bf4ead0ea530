"""What relay sends in a worker's name. Each is queued, so it is safe inside a transaction."""

from dataclasses import replace

from relay.features.messages.model import LARGEST_TEXT, Manner, Message
from relay.features.messages.sending import sender
from relay.features.messages.sending.sender import Draft
from relay.protocol.addresses import Address
from relay.protocol.header import MessageType
from relay.protocol.text import is_blank
from relay.runtime import Runtime

_CUT = "\n[relay cut this at 1 MiB]"


def answer(
    rt: Runtime, order: Message, text: str, *, failed: bool = False, by: Address | None = None
) -> Message:
    """Close a 명령 with its 결과. `by` is whoever has done the work in its worker's place."""
    draft = _draft(order, MessageType.RESULT, text, failed=failed)
    if by is not None and by != order.target:
        # Another agent's 결과 cannot close the order, so its device is given as the origin.
        agent = by.agent if by.device == order.recipient else None
        draft = replace(draft, origin=by.device, from_agent=agent)
    return sender.enqueue(rt, draft)


def update(rt: Runtime, order: Message, text: str) -> Message:
    """Tell a 명령's sender how it is going."""
    return sender.enqueue(rt, _draft(order, MessageType.STATUS, text, failed=False))


def _draft(order: Message, kind: MessageType, text: str, *, failed: bool) -> Draft:
    return Draft(
        order.recipient,
        order.sender,
        kind,
        _fitted(text),
        origin=str(order.target),
        from_agent=order.to_agent,
        to_agent=order.from_agent,
        re=order.id,
        failed=failed,
        handling=order.id,
        silent=order.manner is Manner.ITEM,  # The board's digest tells of it.
    )


def _fitted(text: str) -> str:
    """Cut a program's output to fit, since nobody is there to shorten it."""
    data = text.encode(errors="replace")
    if len(data) > LARGEST_TEXT:
        return data[: LARGEST_TEXT - len(_CUT)].decode(errors="ignore") + _CUT
    return "(no output)" if is_blank(text) else data.decode()
