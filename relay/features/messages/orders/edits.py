"""Changing the text of a message that the owner has edited in the chat.

It keeps its place in every queue. Once it has left, only its destination can tell whether anyone
has it, so the edit follows it there, and the verdict comes back for the chat.
"""

from pydantic import Field

from relay.features.messages import store
from relay.features.messages.holding import confirmation, holds
from relay.features.messages.lines import feedback
from relay.features.messages.lines.layout import gist
from relay.features.messages.model import LARGEST_TEXT, Message
from relay.features.messages.orders.events import WireAbout, tell
from relay.features.messages.orders.wording import standing
from relay.features.messages.receiving.readers import is_being_read
from relay.protocol.language import phrase
from relay.runtime import Runtime
from relay.sync.envelopes import Envelope, Handler

KIND, VERDICT = "edit", "edit.verdict"
COUNTS = phrase("The edit counts.")


class WireEdit(WireAbout):
    """The body of an `edit` envelope."""

    text: str = Field(max_length=LARGEST_TEXT)


class WireVerdict(WireEdit):
    """The body of an `edit.verdict` envelope. `text` is the one that stands."""

    counts: bool


def edit(rt: Runtime, message_id: str, text: str) -> str | None:
    """Return what to tell the owner, or None if the destination has been asked."""
    with store.editing(rt, message_id) as message:
        if not is_editable(rt, message):
            return too_late(rt, message)
        _reword(rt, message, text)
        if message.is_here(rt.settings.here) or not message.departed or holds.get(rt, message.id):
            return rt.tr(COUNTS)
        message.remark(rt.now(), "edit requested")
        ask(rt, message)
        return None


def ask(rt: Runtime, message: Message) -> None:
    """Put the text as it is here to the destination. The caller saves the message."""
    if message.is_here(rt.settings.here):  # It has just been handed over to this device.
        _conclude(rt, message, counts=True)
    else:
        tell(rt, [message.recipient], KIND, message, text=message.text)


def is_editable(rt: Runtime, message: Message) -> bool:
    has_begun = message.taken_at or message.activity or is_being_read(rt, message.id)
    return message.is_pending and not has_begun


def too_late(rt: Runtime, message: Message) -> str:
    start, text = rt.tr("That edit came too late, and changes nothing."), gist(rt, message.text)
    if not message.is_order:
        return f"{start} " + rt.tr("It was sent as: {text}", text=text)
    if not message.is_pending:
        return f"{start} " + rt.tr("The order has ended: {how}.", how=standing(message.status))
    begun = rt.tr("{agent} has begun on: {text}", agent=message.target, text=text)
    return f"{start} {begun}\n/stop_{message.id}"


def _reword(rt: Runtime, message: Message, text: str) -> None:
    message.reword(text, rt.now())
    store.save_text(rt, message)
    # A tap must be for the text that its question shows.
    if (hold := holds.get(rt, message.id)) and hold.stage == "asking":
        confirmation.ask_again(rt, hold)


def _receive(rt: Runtime, envelope: Envelope) -> None:
    wire = WireEdit.model_validate(envelope.body)
    message = store.get(rt, wire.message)
    if message is None or (message.via, message.attempt) != (envelope.peer, wire.attempt):
        return
    if is_editable(rt, message):
        _reword(rt, message, wire.text)
        store.save(rt, message)
    counts = message.text == wire.text
    tell(rt, [envelope.peer], VERDICT, message, text=message.text, counts=counts)


def _receive_verdict(rt: Runtime, envelope: Envelope) -> None:
    wire = WireVerdict.model_validate(envelope.body)
    message = store.get(rt, wire.message)
    if message is None or (message.recipient, message.attempt) != (envelope.peer, wire.attempt):
        return
    if not wire.counts:
        message.reword(wire.text, rt.now(), "edit refused")
        store.save_text(rt, message)
    _conclude(rt, message, counts=wire.counts)
    store.save(rt, message)


def _conclude(rt: Runtime, message: Message, *, counts: bool) -> None:
    if counts:
        message.remark(rt.now(), "edit accepted")
    feedback.note(rt, message, rt.tr(COUNTS) if counts else too_late(rt, message))


HANDLERS: dict[str, Handler] = {
    KIND: Handler(_receive, ordered=True),
    VERDICT: Handler(_receive_verdict),
}
