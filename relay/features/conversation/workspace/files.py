"""One file from a folder, as it may leave for the owner's chat."""

import base64
import hashlib
import os
import stat
from pathlib import Path

from relay.errors import RelayError
from relay.features.messages.api import doubt_about_file
from relay.operations.models import Result
from relay.protocol.language import phrase
from relay.protocol.text import composed, for_terminal
from relay.runtime import Runtime
from relay.settings.routing import bot_of
from relay.store.files import real_path
from relay.telegram.post import Place, Post, Upload

# In Base64, the second is what the answer to a remote call can carry.
_LARGEST, _LARGEST_IN_ANSWER = 10_000_000, 1_500_000


class Fetched(Result):
    """A file in Base64, or else the `doubt` about it. Ask again with its `digest` to allow it.

    One that is too large for an answer has a `file_id` instead, which is its device's bot's.
    """

    path: str
    digest: str
    data: str | None = None
    file_id: str | None = None
    doubt: str | None = None
    is_masked: bool = False


def fetch(rt: Runtime, folder: Path, given: str, *, allowed: str | None, is_far: bool) -> Fetched:
    named = rt.paths.home / given[2:] if given.startswith("~/") else folder / given
    if not (path := real_path(named)).is_relative_to(folder):
        raise RelayError(phrase("that is outside the agent's folder, so it is not sent."))
    data = _read(path)
    if len(data) > _LARGEST:
        raise RelayError(phrase("that file is over 10 MB. Ask the agent to send it."))
    # A mask would break a binary file, so one with a credential in it raises a doubt instead.
    masked = data if b"\0" in data else os.fsencode(rt.redact(os.fsdecode(data)))
    doubt, digest = doubt_about_file(rt, named, masked), hashlib.sha256(data).hexdigest()[:32]
    shown = os.fsencode(path.relative_to(folder)).decode(errors="replace")
    found = Fetched(path=rt.redact(for_terminal(composed(shown))), digest=digest)
    found.is_masked = masked != data
    if doubt and allowed != digest:
        found.doubt = doubt
    elif is_far and len(masked) > _LARGEST_IN_ANSWER:
        upload = Post("📎", file=Upload(Path(found.path).name, masked), silent=True)
        found.file_id = rt.poster.post(Place().route(rt.settings), upload).file_id
    else:
        found.data = base64.b64encode(masked).decode()
    return found


def contents(rt: Runtime, device: str, found: Fetched) -> bytes:
    if found.file_id:
        return rt.poster.download(bot_of(device, rt.settings), found.file_id)
    return base64.b64decode(found.data or "")


def _read(path: Path) -> bytes:
    try:
        # A pipe would wait for a writer, and a link may have been put here since the check.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    except (FileNotFoundError, NotADirectoryError):
        raise RelayError(phrase("the agent's folder has no such file.")) from None
    try:
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise RelayError(phrase("that is no ordinary file. Name one file, and not a folder."))
        with open(descriptor, "rb", closefd=False) as file:
            data = file.read(_LARGEST + 1)
    finally:
        os.close(descriptor)
    if not data:
        raise RelayError(phrase("that file is empty."))
    return data
