"""A message's line: where it goes, and the posts that show it."""

from collections.abc import Callable
from functools import partial

from relay.errors import RelayError
from relay.features.messages.attachments import folder_of
from relay.features.messages.model import Message
from relay.protocol.devices import OWNER
from relay.protocol.lines import compose
from relay.runtime import Runtime
from relay.telegram.outbox import Kind, Priority
from relay.telegram.post import Place, Post, Upload

# Its subject is the message's id.
LINE = Kind("line", Priority.LINE)


def place_of(rt: Runtime, message: Message) -> Place:
    return Place() if message.recipient == OWNER.name else Place(message.recipient, "lines")


def steps(rt: Runtime, message: Message) -> list[Callable[[], Post]]:
    """Return what makes each post, in order.

    Files go first, so that nobody is given an order whose file then fails to upload.
    """
    header = message.header(rt.settings.table)
    line = compose(header, message.shown_text)

    def document(name: str) -> Post:
        path = folder_of(rt, message.id) / name
        if not path.exists():
            raise RelayError(f"{path} is gone. Send the message again, with its file.")
        return Post(f"{header} 📎", file=Upload(name, path.read_bytes()), silent=True)

    found: list[Callable[[], Post]] = [partial(document, file.name) for file in message.files]
    found += [partial(Post, part, silent=message.silent) for part in line.parts]
    if line.document is not None:
        whole = Upload("message.txt", line.document.encode())
        found.append(partial(Post, str(header), file=whole, silent=True))
    return found
