"""Reading the daemon's log, across its rotations."""

import json
import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

FOLLOW_SECONDS = 0.2


def last_lines(log: Path, count: int) -> list[str]:
    """Return the newest lines, oldest first."""
    older = [path for path in log.parent.glob(f"{log.name}.*") if path.suffix[1:].isdigit()]
    found: list[str] = []
    for path in (log, *sorted(older, key=lambda path: int(path.suffix[1:]))):
        with suppress(FileNotFoundError), path.open("rb") as file:
            found[:0] = map(_decoded, deque(file, count - len(found)))
        if len(found) == count:
            break
    return found


def follow(log: Path, gone: Callable[[], bool]) -> Iterator[str]:
    """Return each line that is written after this call, as it comes."""
    file = _open(log)
    if file:
        file.seek(0, os.SEEK_END)
    return _new_lines(file, log, gone)


def _new_lines(file: BinaryIO | None, log: Path, gone: Callable[[], bool]) -> Iterator[str]:
    partial = b""
    try:
        while not gone():
            # Asked before reading, so that the last lines of a rotated file are not missed.
            replaced = file is None or not _is_at(file, log)
            *lines, partial = (partial + (file.read() if file else b"")).split(b"\n")
            yield from map(_decoded, lines)
            if replaced:
                if file:
                    file.close()
                file = _open(log)
            time.sleep(FOLLOW_SECONDS)
    finally:
        if file:
            file.close()


def readable(line: str, local: Callable[[datetime, str], str]) -> str:
    """Render a record for a person, in local time. Any other line stays as it is."""
    try:
        record = dict(json.loads(line))
        when = local(datetime.fromisoformat(record.pop("timestamp")), "%F %T")
        head = f"{when} {record.pop('level'):<7} {record.pop('event')}"
    except (ValueError, KeyError, TypeError):
        return line
    trace = record.pop("exception", None)
    fields = "".join(f" {name}={value}" for name, value in record.items())
    return head + fields + (f"\n{trace}" if trace else "")


def _open(log: Path) -> BinaryIO | None:
    try:
        return log.open("rb")
    except FileNotFoundError:
        return None


def _is_at(file: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False


def _decoded(line: bytes) -> str:
    return line.decode(errors="replace").rstrip("\n")
