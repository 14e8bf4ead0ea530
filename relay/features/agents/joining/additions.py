"""Adding entries to another program's settings, and taking just those out again."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, Literal

from relay.errors import RelayError
from relay.features.agents.joining import toml_text
from relay.protocol.encoding import decode_saved
from relay.protocol.ids import new_id
from relay.settings.tables import get, leaves, put
from relay.store.files import make_private_folder, real_path, write_atomically

# Claude Code counts a lock as abandoned once it is this many seconds old.
_STALE_LOCK = 10


@dataclass(frozen=True)
class Addition:
    """A value at `keys` in a JSON or TOML file, or one more item of the list there.

    With no keys, the value is the text of the whole file, whatever its name. One that lets an MCP
    server's tool run unattended names that server's addition in `permits`.
    """

    file: Path
    keys: tuple[str, ...]
    value: Any
    is_item: bool = False
    permits: "Addition | None" = field(default=None, compare=False)


@dataclass(frozen=True)
class Added:
    """`depth` is how many of the keys were there before, or -1 if not even the file was.

    `folders` is how many were made for a whole file. What is `planned` may not have been written,
    and what was `found` is the user's own.
    """

    addition: Addition
    depth: int
    folders: int = 1
    state: Literal["planned", "written", "found"] = "written"


class SettingsFile:
    """One file, read now and written by `save`. All that relay does not add stays as it is."""

    def __init__(self, file: Path, *, whole: bool) -> None:
        self.file, self._format = file, "" if whole else file.suffix
        self._bytes = self._read()
        self._text = decode_saved(self._bytes, str(file)) if self._bytes else ""
        # The file's content is the one entry of the root, so a whole file is a value like others.
        self._root: dict[str, Any] = {} if self._bytes is None else {"": self._parse(self._text)}
        self._before = deepcopy(self._root)

    @property
    def is_changed(self) -> bool:
        return self._root != self._before

    def has(self, addition: Addition) -> bool:
        """Whether the list has this item or, if it is no list item, whether the key is set."""
        *_, found = steps = self._walk(addition)
        return len(steps) == len(addition.keys) + 2 and (
            not addition.is_item or addition.value in found
        )

    def still_has(self, addition: Addition) -> bool:
        """Whether it is there as relay wrote it. A table may have been adjusted since."""
        if not self.has(addition):
            return False
        found, value = self._walk(addition)[-1], addition.value
        if isinstance(found, dict) and isinstance(value, dict):
            return any(found.get(key) == value[key] for key in value)
        return addition.is_item or bool(found == value)

    def namesakes(self, addition: Addition) -> Iterator[Any]:
        """Yield what stands at its keys, at the top and in any inner table, such as a project's."""
        tables = [self._root]
        for table in tables:
            tables += [inner for inner in table.values() if isinstance(inner, dict)]
            with suppress(KeyError, TypeError):
                yield reduce(getitem, addition.keys, table)

    def add(self, addition: Addition) -> Added:
        depth = len(self._walk(addition)) - 2
        *path, last = "", *addition.keys
        place = self._root
        for key in path:
            place = place.setdefault(key, {})
        if addition.is_item:
            place.setdefault(last, []).append(addition.value)
        else:
            place[last] = deepcopy(addition.value)
        folders = sum(not folder.exists() for folder in self.file.parents)
        return Added(addition, depth, folders, "planned")

    def update(self, old: Addition, new: Addition) -> None:
        """Change what differs between two versions, and keep what the user put beside it."""
        name = ("", *old.keys)[-1]
        place = self._walk(old)[-2]
        for key, value in toml_text.differences({name: old.value}, {name: new.value}):
            if value is None:
                (get(place, key[:-1]) or {}).pop(key[-1], None)
            else:
                put(place, key, deepcopy(value))

    def remove(self, added: Added) -> None:
        """Take out an addition, and the tables that were made for it if they are now empty."""
        addition = added.addition
        if added.state == "found" or not self.still_has(addition):
            return
        places, keys = self._walk(addition), ("", *addition.keys)
        if addition.is_item:
            places[-1].remove(addition.value)
        else:
            self._check_for_strays(addition, places[-1])
            del places[-2][keys[-1]]
        for level in reversed(range(added.depth + 1, len(keys))):
            if keys[level] in places[level] and not places[level][keys[level]]:
                del places[level][keys[level]]

    def render(self) -> str | None:
        """Return the new text, or None if the file is to go. Raise if it could not be saved."""
        folder = next(each for each in real_path(self.file).parents if each.exists())
        if not os.access(folder, os.W_OK):
            raise self._unusable(f"{folder} is read-only")
        content = self._root.get("")
        if self._format == ".toml":
            if (text := toml_text.rewrite(self._text, content or {})) is None:
                raise self._unusable("relay's entry cannot be edited without harm to the rest")
            return text if content is not None or text.strip() else None
        if self._format == ".json" and content is not None:
            return json.dumps(content, indent=2, ensure_ascii=False) + "\n"
        return content

    def save(self, copy: Path) -> bool:
        """Keep the old content at `copy`, and write the new, unless another program has written."""
        text, path = self.render(), real_path(self.file)  # Settings are often links to dotfiles.
        mode, staged = 0o600, path.with_name(f".{new_id()}.tmp")
        if self._bytes is not None:
            mode = path.stat().st_mode & 0o777
            make_private_folder(copy.parent)
            write_atomically(copy, self._bytes)
        try:
            if text is not None:
                path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(staged, text.encode(errors="backslashreplace"), mode=mode)
            # This comes after the slow writes, since a program may write without its lock.
            if self._read() != self._bytes:
                return False
            if text is None:
                path.unlink()
            else:
                staged.replace(path)
        finally:
            staged.unlink(missing_ok=True)
        return True

    def _check_for_strays(self, addition: Addition, found: Any) -> None:
        """A line added at the end of a TOML file lands in the last table, which may be relay's."""
        if self._format == ".toml" and isinstance(found, dict):
            own = {key for key, _ in leaves(addition.value)}
            for key, _ in leaves(found):
                if key not in own and key[-1] != "approval_mode":
                    raise self._unusable(
                        f"{key[-1]} stands in [{'.'.join((*addition.keys, *key[:-1]))}], and would "
                        "be deleted with it. It belongs above the first table, or nowhere"
                    )

    def _walk(self, addition: Addition) -> list[Any]:
        """Return the root and each value on the way to the addition, as far as they exist."""
        places: list[Any] = [self._root]
        for key in ("", *addition.keys):
            if not isinstance(places[-1], dict):
                raise self._unusable(f"{key} should be in a table")
            if key not in places[-1]:
                return places
            places.append(places[-1][key])
        if addition.is_item and not isinstance(places[-1], list):
            raise self._unusable(f"{'.'.join(addition.keys)} should be a list")
        return places

    def _read(self) -> bytes | None:
        try:
            return self.file.read_bytes()
        except FileNotFoundError:
            return None

    def _parse(self, text: str) -> Any:
        try:
            if self._format == ".json":
                return json.loads(text) if text.strip() else {}
            return toml_text.parse(text) if self._format == ".toml" else text
        except ValueError as error:
            raise self._unusable(str(error)) from None

    def _unusable(self, cause: str) -> RelayError:
        return RelayError(f"{self.file} cannot be used: {cause}. Mend it. Nothing was changed.")


@contextmanager
def locked(file: Path) -> Iterator[None]:
    """Hold the lock that Claude Code takes to write a file: a folder beside it, named FILE.lock."""
    lock, is_ours = file.with_name(f"{file.name}.lock"), False
    deadline = time.monotonic() + _STALE_LOCK
    # If the lock cannot be taken, go on without it: `save` still notices another's write.
    with suppress(OSError):
        while not is_ours and time.monotonic() < deadline:
            try:
                lock.mkdir()
                is_ours = True
            except FileExistsError:
                with suppress(FileNotFoundError):
                    if time.time() - lock.stat().st_mtime > _STALE_LOCK:
                        break
                time.sleep(0.02)
    try:
        yield
    finally:
        if is_ours:
            with suppress(OSError):
                lock.rmdir()
