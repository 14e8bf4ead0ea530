"""A message's files. Sent or received, they live in `<state>/files/<id>/`."""

import hashlib
import re
import stat
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from relay.errors import RelayError
from relay.features.messages.model import Attachment, Message
from relay.protocol.text import normalized
from relay.runtime import Runtime
from relay.store.files import disk_error, make_private_folder, write_atomically

LARGEST_FILE = 20 << 20
MOST_FILES = 10
_LONGEST_NAME = 200  # bytes

Contents = Sequence[tuple[Attachment, bytes]]
# Raises RelayError for a file that may not go.
Vet = Callable[[Path, bytes], None]


def folder_of(rt: Runtime, message_id: str) -> Path:
    return rt.paths.files / message_id


def paths_of(rt: Runtime, message: Message) -> list[Path]:
    return [folder_of(rt, message.id) / file.name for file in message.files]


def safe_names(names: Iterable[str]) -> list[str]:
    """Make names that are distinct, stay in their folder, and pass for no option or dotfile."""
    taken: dict[str, str] = {}
    for name in names:
        base = normalized("NFC", re.split(r"[/\\]", name)[-1])
        plain = re.sub(r"[^\w .,+=@()\[\]-]", "_", base).lstrip(" .-").rstrip(" .") or "file"
        suffix = Path(plain).suffix if len(Path(plain).suffix) <= 10 else ""
        stem = plain.removesuffix(suffix).encode()[:_LONGEST_NAME].decode(errors="ignore")
        candidate, number = stem + suffix, 1
        while candidate.casefold() in taken:
            number += 1
            candidate = f"{stem}-{number}{suffix}"
        taken[candidate.casefold()] = candidate
    return list(taken.values())


def read_files(paths: Sequence[Path], vet: Vet | None = None) -> Contents:
    """Read the files to be sent, refusing any that the destination could not fetch."""
    if len(paths) > MOST_FILES:
        raise RelayError(f"a message takes at most {MOST_FILES} files. Put them in an archive.")
    files = [(path, _read(path)) for path in paths]
    if vet:
        for path, data in files:
            vet(path, data)
    return describe([(path.name, data) for path, data in files])


def describe(files: Sequence[tuple[str, bytes]]) -> Contents:
    return [
        (Attachment(name=name, size=len(data), sha256=hashlib.sha256(data).hexdigest()), data)
        for name, (_, data) in zip(safe_names(name for name, _ in files), files, strict=True)
    ]


def keep(rt: Runtime, message_id: str, file: Attachment, data: bytes) -> None:
    """Store a file of a message, durably."""
    path = folder_of(rt, message_id) / file.name
    try:
        make_private_folder(path.parent)
        write_atomically(path, data)
    except OSError as error:
        raise disk_error(path, error) from None


def _read(path: Path) -> bytes:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise RelayError(f"{path} is not an ordinary file. Save or archive it as one first.")
        with path.open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise RelayError(f"cannot read {path}: {error.strerror}. Check the path.") from None
    if not data:
        raise RelayError(f"{path} is empty, and Telegram refuses an empty file. Leave it out.")
    if len(data) > LARGEST_FILE:
        raise RelayError(f"{path} is over 20 MiB, the most that a bot can fetch. Split it.")
    return data
