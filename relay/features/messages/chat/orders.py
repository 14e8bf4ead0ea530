"""Turning what the owner has sent into a 명령: for whom, in which thread, and with what."""

from dataclasses import replace
from typing import Any

from relay.errors import UsageError
from relay.faces.chat import downloads
from relay.faces.chat.part import Said
from relay.features.messages import store
from relay.features.messages.attachments import MOST_FILES
from relay.features.messages.chat import matching
from relay.features.messages.holding import confirmation, holds
from relay.features.messages.holding.holds import Hold
from relay.features.messages.lines.layout import LINE
from relay.features.messages.operations.send import order
from relay.features.messages.orders import threads
from relay.operations.context import Context
from relay.operations.dispatch import call
from relay.protocol.addresses import Address
from relay.runtime import Runtime
from relay.telegram import post_queue


def give(context: Context, said: Said, to: Address | None, text: str) -> None:
    """With no address it follows up what it replies to, or else it is for this device.

    `text` is the end of `said.plain`.
    """
    rt, fields = context.rt, dict[str, Any]()
    worker, first = _thread(rt, said) or (None, None)
    quoted = [said.quote, said.forwarded]
    if worker and to in (None, worker):
        to, fields["re"] = worker, first
    elif replied := said.replied:
        quoted[0] = said.quote or replied.words
        # A file of the bot's with no known subject is the mailbox, and no attachment.
        if replied.media and (said.subjects or not replied.is_from(said.sent.bot_id)):
            said = replace(said, files=[*said.files, replied.media])
    if len(said.files) > MOST_FILES:
        raise UsageError(f"an order takes at most {MOST_FILES} files, so nothing was sent.")
    fields["files"] = [(file.name, file.data) for file in downloads.fetch(rt, said)]
    names = " ".join(f"📎 {file.name}" for file in said.files)
    fields["text"] = said.marked(text) if text.strip() else names
    fields["quoted"] = "\n\n".join(filter(None, quoted)) or None
    # First, since a quick agent's 결과 has to find the message that it replies to.
    with rt.db.transaction():
        for piece in said.pieces:
            post_queue.remember(rt, LINE, [context.id], said.place, piece)
        if store.get(rt, context.id) is None:
            hold(rt, said, context.id)
    call(order, context, fields | {"to": str(to or rt.settings.require_device())})


def hold(rt: Runtime, said: Said, message_id: str) -> None:
    """Call it before the message is sent, so that it is held from its first moment."""
    holds.put(rt, Hold(message_id, "typed", said.place.bot, said.at))


def must_wait(rt: Runtime, said: Said) -> bool:
    """Whether a `/send` or `/retry` must be held like a typed order, and not run at once."""
    is_behind_one = any(each.stage == "typed" for each in holds.oldest_first(rt))
    return said.is_followed or is_behind_one or bool(confirmation.staleness(rt, said.at))


def _thread(rt: Runtime, said: Said) -> tuple[Address, str] | None:
    """Return the worker and the first 명령, if the owner has replied to one thread's message."""
    found = {threads.follow_up_target(rt, message) for message in matching.shown(rt, said)}
    return found.pop() if len(found) == 1 else None
