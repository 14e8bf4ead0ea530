"""A 명령's updates in the chat: one silent message, which is edited as more of them come."""

from relay.features.messages import lines, store
from relay.features.messages.model import Message
from relay.protocol.text import excerpt
from relay.runtime import Runtime
from relay.telegram import outbox
from relay.telegram.outbox import Kind, Priority
from relay.telegram.post import Post

# Its subject is the 명령's id.
UPDATES = Kind("updates", Priority.LINE, part="queued lines")
SHOWN = 6
# In characters, which may be two of Telegram's units each. All together fit one message.
_EARLIER, _LATEST = 160, 1000


def show(rt: Runtime, update: Message) -> None:
    """Bring the message up to date. Call it in the transaction that has stored `update`."""
    subject = str(update.re)
    thread = store.thread(rt, subject)
    *earlier, _ = [each for each in thread if each.is_update and each.target == update.target]
    command = store.get(rt, subject)
    about = excerpt(command.text, 40) if command else subject
    rows = [f"{update.header(rt.settings.table)} ↳ {about}"]
    if hidden := len(earlier[: 1 - SHOWN]):
        rows.append(f"({hidden} earlier)")
    rows += [f"· {excerpt(each.text, _EARLIER)}" for each in earlier[1 - SHOWN :]]
    rows.append(f"· {excerpt(update.text, _LATEST)}")

    reply_to = typed.number if (typed := lines.typed_order(rt, update)) else None
    post = Post("\n".join(rows), reply_to=reply_to, silent=True)
    if outbox.is_waiting(rt, UPDATES, subject) or outbox.posted(rt, UPDATES, subject):
        outbox.edit(rt, UPDATES, subject, post)
    else:
        outbox.add(rt, UPDATES, subject, lines.place_of(rt, update), post)
