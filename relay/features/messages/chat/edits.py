"""Applying the owner's edit in the chat to the message that was made from the original."""

from typing import NamedTuple

from relay.errors import RelayError
from relay.faces.chat import commands
from relay.faces.chat.commands import parse_command
from relay.faces.chat.part import PASS, Answer, Pass, Said
from relay.features.messages import store
from relay.features.messages.chat.parser import parse_addressed, parse_send, parse_to
from relay.features.messages.lines.feedback import TYPED
from relay.features.messages.lines.layout import LINE
from relay.features.messages.model import Message
from relay.features.messages.orders import cancellation, edits
from relay.features.messages.sending import sender
from relay.operations.context import Context
from relay.protocol.header import parse_line
from relay.protocol.states import CANCELLED
from relay.protocol.text import is_blank
from relay.runtime import Runtime
from relay.telegram import post_queue


class _Meant(NamedTuple):
    """`heading` is all but the text: the address, the type and the options."""

    heading: object
    text: str


def follow(context: Context, before: Said, said: Said) -> Answer | Pass:
    """A new text is changed in place. After any other change it starts again, as a new message."""
    rt = context.rt
    subjects = post_queue.about(rt, said.sent)
    ids = [each for kind, each in subjects if kind in (LINE.name, TYPED.name)]
    made = [message for each in ids if each != context.id and (message := store.get(rt, each))]
    if not made:
        return PASS
    old, new = _meant(rt, before), _meant(rt, said)
    is_same_heading = old and new and old.heading == new.heading
    if new and is_same_heading and said.has_files_of(before) and not is_blank(new.text):
        sender.check_text(text := said.marked(new.text))
        return edits.edit(rt, made[0].id, text)
    with rt.db.transaction():
        return _withdraw(rt, store.find(rt, made[0].id))


def _withdraw(rt: Runtime, message: Message) -> Answer | Pass:
    if not edits.is_editable(rt, message):
        return edits.too_late(message)
    if cancellation.cancel(rt, message.id).status != CANCELLED:
        return (
            f"That edit came too late: it changes more than the text, and the first version has "
            f"left for {message.target}. Asked {message.recipient} to cancel that, unless it has "
            "begun. Send the new one as a message of its own."
        )
    for kind in (LINE, TYPED):
        post_queue.disown(rt, kind, message.id)
    return PASS


def _meant(rt: Runtime, said: Said) -> _Meant | None:
    """Return None for words that make no message."""
    devices, typed = rt.settings.table, parse_command(said.plain)
    try:
        if typed and typed.name == "to":
            return _Meant(*parse_to(typed.rest, devices))
        if typed and typed.name == "send":
            fields = parse_send(typed.rest)
            return _Meant(fields | {"text": None}, fields["text"])
        if typed and typed.name in commands.by_name(rt):
            return None
        return _Meant(*parse_line(said.plain, devices) or parse_addressed(said.plain, devices))
    except RelayError:
        return None
