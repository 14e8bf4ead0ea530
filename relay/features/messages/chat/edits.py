"""Applying the owner's edit in the chat to the message that was made from the original."""

from collections.abc import Callable

from relay.errors import RelayError
from relay.faces.chat.commands import parse_command
from relay.faces.chat.part import PASS, Answer, Pass, Said
from relay.features.messages import store
from relay.features.messages.chat.parser import parse_send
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
from relay.telegram.post_queue import Kind


def follow(
    context: Context,
    before: Said,
    said: Said,
    kind: Kind,
    new_text: Callable[[Message], str | None],
) -> Answer | Pass:
    """A new text is changed in place. After any other change it starts again, as a new message.

    `kind` is what the owner's message is remembered as. `new_text` is None if more has changed.
    """
    rt = context.rt
    ids = [each for name, each in post_queue.about(rt, said.sent) if name == kind.name]
    made = [message for each in ids if each != context.id and (message := store.get(rt, each))]
    if not made:
        return PASS
    if said.has_files_of(before) and not is_blank(text := new_text(made[0]) or ""):
        sender.check_text(text)
        return edits.edit(rt, made[0].id, text)
    with rt.db.transaction():
        return _withdraw(rt, store.find(rt, made[0].id))


def follow_send(context: Context, before: Said, said: Said) -> Answer | Pass:
    def new_text(_: Message) -> str | None:
        old, new = _meant(context.rt, before), _meant(context.rt, said)
        return said.marked(new[1]) if old and new and old[0] == new[0] else None

    return follow(context, before, said, TYPED, new_text)


def _withdraw(rt: Runtime, message: Message) -> Answer | Pass:
    if not edits.is_editable(rt, message):
        return edits.too_late(rt, message)
    if cancellation.cancel(rt, message.id).status != CANCELLED:
        return rt.tr(
            "That edit came too late: it changes more than the text, and the first version has "
            "left for {address}. Asked {device} to cancel that, unless it has begun. Send the new "
            "one as a message of its own.",
            address=message.target,
            device=message.recipient,
        )
    for kind in (LINE, TYPED):
        post_queue.disown(rt, kind, message.id)
    return PASS


def _meant(rt: Runtime, said: Said) -> tuple[object, str] | None:
    """Return the parties, type and options of a `/send` or a whole line, and its text."""
    typed = parse_command(said.plain)
    try:
        if typed and typed.name == "send":
            fields = parse_send(typed.rest)
            return fields | {"text": None}, fields["text"]
        return parse_line(said.plain, rt.settings.table)
    except RelayError:
        return None
