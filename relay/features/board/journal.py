"""Changes of several steps, made so that the next command can finish one that was cut short.

To move an item is to rename it, replace its text, and log that. The memorybox tool works on the
same files without our lock, so the atomic rename comes first: it decides which tool has the item.
"""

import hashlib
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from relay.features.board import logbook
from relay.store.files import real_path, sync_folder, write_atomically


@dataclass(frozen=True)
class _Intent:
    """Paths are relative to the board, which may be moved or copied before the repair."""

    target: str
    source: str | None
    source_digest: str | None
    log: str | None
    log_size: int
    line: str


class Journal:
    """Holds at most one change, so its caller must hold the board's lock.

    The new text waits in a draft. Once the draft has gone, the change has happened.
    """

    def __init__(self, root: Path, private: Path) -> None:
        self._root = root
        self._draft, self._intent = private / "draft", private / "intent.json"

    def commit(
        self, target: Path, text: str, log: Path | None, line: str, *, source: Path | None = None
    ) -> bool:
        """Put `text` at `target`, moving `source` there, and log it. False: `source` has gone."""
        write_atomically(self._draft, text.encode())
        intent = _Intent(
            str(target.relative_to(self._root)),
            str(source.relative_to(self._root)) if source else None,
            _digest(source) if source else None,
            str(log.relative_to(self._root)) if log else None,
            logbook.prepare(log) if log else 0,
            line,
        )
        write_atomically(self._intent, json.dumps(asdict(intent)).encode())
        try:
            if source is not None:
                os.rename(source, target)
        except FileNotFoundError:
            self._forget()
            return False
        os.replace(self._draft, target)
        self._conclude(intent)
        return True

    def repair(self) -> None:
        """Finish the change that a dead process had begun, or drop it if nothing had moved."""
        try:
            intent = self._read_intent()
        except FileNotFoundError:
            return
        except (ValueError, TypeError):
            self._forget()
            return
        if self._draft.exists() and self._was_only_renamed(intent):
            os.replace(self._draft, self._root / intent.target)
        if self._draft.exists():
            self._forget()
        else:
            self._conclude(intent)

    def _read_intent(self) -> _Intent:
        """Refuse paths outside the board, which may be a copy of somebody else's."""
        intent = _Intent(**json.loads(self._intent.read_bytes()))
        root = real_path(self._root)
        for name in (intent.target, intent.source or "", intent.log or ""):
            if not real_path(self._root / name).is_relative_to(root):
                raise ValueError(name)
        return intent

    def _was_only_renamed(self, intent: _Intent) -> bool:
        if intent.source is None or (self._root / intent.source).exists():
            return False
        # If the text differs, memorybox or a person has changed it since, and their change stays.
        found = _digest(self._root / intent.target)
        return found is not None and found == intent.source_digest

    def _conclude(self, intent: _Intent) -> None:
        for name in filter(None, (intent.target, intent.source)):
            if (folder := (self._root / name).parent).is_dir():
                sync_folder(folder)
        if intent.log is not None and (log := self._root / intent.log).parent.is_dir():
            logbook.append(log, intent.line, unless_after=intent.log_size)
        self._forget()

    def _forget(self) -> None:
        # The intent goes first: without its draft, it would read as a finished change.
        self._intent.unlink()
        self._draft.unlink(missing_ok=True)


def _digest(path: Path) -> str | None:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except FileNotFoundError:
        return None
