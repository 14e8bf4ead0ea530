"""A run's `log.md`, which only ever grows."""

import codecs
import os
from datetime import datetime
from pathlib import Path

from relay.errors import RelayError
from relay.features.board.rules import one_line, unix_lines
from relay.protocol.encoding import decode_saved
from relay.store.files import sync, write_atomically


def stamp(event: str, now: datetime) -> str:
    """Return the log's line for an event."""
    return f"- {now:%Y-%m-%dT%H:%M} | {one_line(event)}"


def read(path: Path) -> list[str]:
    """Return the lines that are not blank."""
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return []
    # Line by line, because UTF-8 may have been appended to a log that was saved as CP949.
    pieces = [data] if _is_wide(data) else data.splitlines()
    text = unix_lines("\n".join(map(_decode, pieces)))
    return [line.rstrip() for line in text.split("\n") if line.strip()]


def prepare(path: Path) -> int:
    """Make a log that an editor has saved fit to append to, and return its size."""
    with path.open("a+b") as file:
        file.seek(0)
        if _is_wide(file.read(4)):
            write_atomically(path, "".join(f"{line}\n" for line in read(path)).encode())
        elif file.tell():
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":
                file.write(b"\n")
    return path.stat().st_size


def append(path: Path, line: str, *, unless_after: int | None = None) -> None:
    """Add a line, unless it already stands beyond the offset `unless_after`."""
    data, size = f"{line}\n".encode(), prepare(path)
    with path.open("a+b") as file:
        file.seek(size if unless_after is None else unless_after)
        if unless_after is None or data not in file.read():
            file.write(data)
            file.flush()
            sync(file.fileno())


def _is_wide(data: bytes) -> bool:
    return data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:4]


def _decode(data: bytes) -> str:
    try:
        return decode_saved(data, "the log")
    except RelayError:
        return data.decode(errors="replace")
