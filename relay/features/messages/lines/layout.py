"""A message's line: where it goes, and the posts that show it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice

from relay.errors import RelayError
from relay.features.messages import store
from relay.features.messages.attachments import folder_of
from relay.features.messages.model import Attachment, Manner, Message
from relay.protocol.devices import OWNER
from relay.protocol.header import MOST_PARTS, Header, compose, with_agent
from relay.protocol.text import LINE_LIMIT, excerpt, strip_escapes, units
from relay.runtime import Runtime
from relay.telegram import post_queue
from relay.telegram.post import Place, Post, Upload
from relay.telegram.post_queue import Kind, Posted, Priority

# Its subject is the message's id.
LINE = Kind("line", Priority.LINE)

PICTURES = (".png", ".jpg", ".jpeg", ".webp")
LARGEST_PHOTO = 10_000_000


def place_of(rt: Runtime, message: Message) -> Place:
    if message.recipient != OWNER.name:
        return Place(message.recipient, "lines")
    return typed.place if (typed := typed_order(rt, message)) else Place()


def typed_order(rt: Runtime, message: Message) -> Posted | None:
    """Return the owner's own message in the chat, if this one goes back to them about it."""
    return typed_at(rt, message.re) if message.recipient == OWNER.name and message.re else None


def typed_at(rt: Runtime, order_id: str) -> Posted | None:
    """Return the message that shows an order, if this device read or posted that in the chat."""
    return next(iter(post_queue.posted(rt, LINE, order_id)), None)


def queue(rt: Runtime, message: Message) -> None:
    """Queue the line. The owner is waiting for theirs, so it goes before pushes."""
    priority = Priority.ANSWER if message.recipient == OWNER.name else None
    post_queue.withdraw(rt, LINE, message.id)
    post_queue.add(rt, LINE, message.id, place_of(rt, message), priority=priority)


def steps(rt: Runtime, message: Message) -> list[Callable[[], Post]]:
    """Return what makes each post, in order.

    Files go first, so that nobody is given an order whose file then fails to upload.
    """
    header, for_owner = message.header(rt.settings.table), message.recipient == OWNER.name
    reply_to = typed.number if (typed := typed_order(rt, message)) else None
    silent = message.silent or rt.settings.is_quiet_at(rt.now())

    def attached(file: Attachment, *, photo: bool) -> Post:
        path = folder_of(rt, message.id) / file.name
        if not path.exists():
            raise RelayError(f"{path} is gone. Send the message again, with its file.")
        upload = Upload(file.name, path.read_bytes())
        return Post(f"{header} 📎", file=upload, photo=photo, reply_to=reply_to, silent=True)

    found: list[Callable[[], Post]] = [
        partial(attached, file, photo=for_owner and is_picture(file)) for file in message.files
    ]
    if OWNER.name not in (message.sender, message.recipient):
        # Telegram recompresses a photo, so the device needs the document as well.
        found += [partial(attached, f, photo=True) for f in message.files if is_picture(f)]
    text = masked(rt, text_of(rt, message))
    parts, whole = (
        _readable(header, message.from_agent, text) if for_owner else _plain(header, text)
    )
    found += [partial(replace, part, reply_to=reply_to, silent=silent) for part in parts]
    if whole is not None:
        document = Upload("message.txt", whole.encode())
        found.append(partial(Post, str(header), file=document, reply_to=reply_to, silent=True))
    return found


def text_of(rt: Runtime, message: Message) -> str:
    """Return what follows the header. The 결과 of a board's item names its agent and the item."""
    item = store.get(rt, message.answers) if message.answers else None
    if item is None or item.manner is not Manner.ITEM:
        return message.shown_text
    title = gist(rt, item.chat_text)
    return with_agent(message.from_agent, f"“{title}” {message.text}")


def masked(rt: Runtime, text: str) -> str:
    """Return a message's text for the chat, before any cut can part a secret."""
    return rt.redact(strip_escapes(text))


def gist(rt: Runtime, text: str, width: int = 60) -> str:
    """Return the start of a message's text, masked, for a post that quotes it."""
    return excerpt(masked(rt, text), width)


def is_picture(file: Attachment) -> bool:
    return file.name.lower().endswith(PICTURES) and file.size <= LARGEST_PHOTO


def _plain(header: Header, text: str) -> tuple[list[Post], str | None]:
    line = compose(header, text)
    return [Post(part) for part in line.parts], line.document


def _readable(header: Header, agent: str | None, shown: str) -> tuple[list[Post], str | None]:
    """Like `_plain`, for a person who reads an agent's Markdown."""
    from relay.telegram.markdown import render

    prefix = f"{header} {with_agent(agent, '')}".rstrip() + ("\n" if "\n" in shown.strip() else " ")
    start = shown[: MOST_PARTS * LINE_LIMIT]
    parts = list(islice(render(start, prefix, LINE_LIMIT - units(prefix) - 1), MOST_PARTS + 1))
    if start == shown and len(parts) <= MOST_PARTS:
        return parts, None
    return [replace(parts[0], text=f"{parts[0].text}…")], shown
