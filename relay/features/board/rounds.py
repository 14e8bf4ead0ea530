"""Counting a thread's rounds without reading the whole archive again.

A cache holds each file's thread and role. memorybox and people change files without telling us,
and an edit in place does not touch its folder, so every entry is checked against its own file's
size and change time. Deleting the cache loses nothing.
"""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from relay.features.board.folder import Board, Damaged
from relay.store.files import write_atomically

# File times are coarse, up to this on some disks, so a newer file could change again unnoticed.
SETTLED_SECONDS = 2
_HEAD_BYTES = 2048
_PRISTINE = re.compile(rb"---\n(?:[a-z_]+: [^\r\n]+\n)+---\n")
_WANTED = re.compile(r"\n(thread|role): [^\S\n]*(.*\S)")


def count(board: Board, thread: str, role: str) -> int:
    """Return how many items of this thread and role there are, in any folder."""
    cache_file = board.private / "threads.json"
    known, kept, members = _load(cache_file), {}, set()
    wanted, settled = _key(thread, role), board.now.timestamp() - SETTLED_SECONDS
    for _, folder in board.places():
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.startswith(".") or not entry.name.endswith(".md"):
                    continue
                try:
                    status = entry.stat()
                    version = f"{entry.name} {status.st_size} {status.st_ctime_ns}"
                    key = known.get(version) or _read(board, entry)
                except FileNotFoundError:
                    continue
                except Damaged as damage:
                    board.report(damage)
                    continue
                if status.st_ctime < settled:
                    kept[version] = key
                if key == wanted:
                    members.add(entry.name)
    if kept != known:
        write_atomically(cache_file, json.dumps(kept).encode(), durable=False)
    return len(members)


def _key(thread: str, role: str) -> str:
    return f"{thread}\n{role}"


def _read(board: Board, entry: os.DirEntry[str]) -> str:
    fields = _skim(entry) or board.document(Path(entry.path)).fields
    return _key(fields.get("thread") or entry.name.removesuffix(".md"), fields.get("role", ""))


def _skim(entry: os.DirEntry[str]) -> dict[str, str] | None:
    """Read a file that is just as the tools write it, far faster than the full reader."""
    if not entry.is_file():
        return None
    with suppress(OSError, UnicodeError):
        descriptor = os.open(entry.path, os.O_RDONLY)
        try:
            head = _PRISTINE.match(os.read(descriptor, _HEAD_BYTES))
        finally:
            os.close(descriptor)
        return dict(_WANTED.findall(head[0].decode())) if head else None
    return None


def _load(path: Path) -> dict[str, str]:
    with suppress(OSError, ValueError):
        if isinstance(known := json.loads(path.read_bytes()), dict):
            return known
    return {}
