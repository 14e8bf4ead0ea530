"""Adding entries to another program's settings, and taking just those out again."""

import json
from collections.abc import MutableMapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from relay.errors import RelayError
from relay.protocol.encoding import decode_saved
from relay.store.files import real_path, write_atomically


@dataclass(frozen=True)
class Addition:
    """A value at `keys` in a JSON or TOML file, or one more item of the list there.

    With no keys, the value is the text of the whole file.
    """

    file: Path
    keys: tuple[str, ...]
    value: Any
    is_item: bool = False


@dataclass(frozen=True)
class Added:
    """`depth` is how many of the keys were there before, or -1 if not even the file was."""

    addition: Addition
    depth: int


class Document:
    """One file, read now and written by `save`. All that relay does not add stays as it is."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._exists = file.exists()
        text = decode_saved(file.read_bytes(), str(file)) if self._exists else ""
        # The file's content is the one entry of the root, so a whole file is a value like others.
        self._root: dict[str, Any] = {"": self._parse(text)} if self._exists else {}
        self._before = self._render()

    def has(self, addition: Addition) -> bool:
        """Whether the item is there, or any value at all in the place of one that is no item."""
        *_, found = steps = self._walk(addition)
        return len(steps) == len(addition.keys) + 2 and (
            not addition.is_item or addition.value in found
        )

    def add(self, addition: Addition) -> Added:
        depth = len(self._walk(addition)) - 2
        *path, last = "", *addition.keys
        place: Any = self._root
        for key in path:
            if key not in place:
                place[key] = {} if key else self._parse("")
            place = place[key]
        if addition.is_item:
            place.setdefault(last, []).append(addition.value)
        else:
            place[last] = addition.value
        return Added(addition, depth)

    def remove(self, added: Added) -> None:
        """Take out an addition, and the tables that were made for it if they are now empty."""
        addition = added.addition
        if not self.has(addition):
            return
        places, keys = self._walk(addition), ("", *addition.keys)
        if addition.is_item:
            places[-1].remove(addition.value)
        elif addition.keys or places[-1] == addition.value:  # A file that the user edited stays.
            del places[-2][keys[-1]]
        for level in reversed(range(added.depth + 1, len(keys))):
            if keys[level] in places[level] and not places[level][keys[level]]:
                del places[level][keys[level]]

    def save(self) -> bool:
        """Write the file if it has changed, and return whether it had."""
        if (text := self._render()) == self._before:
            return False
        path = real_path(self.file)  # Settings are often links into a repository of dotfiles.
        if text is None:
            path.unlink()
            if self.file.suffix == ".md":
                with suppress(OSError):
                    path.parent.rmdir()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            mode = path.stat().st_mode & 0o777 if self._exists else 0o600
            write_atomically(path, text.encode(errors="backslashreplace"), mode=mode)
        return True

    def _walk(self, addition: Addition) -> list[Any]:
        """Return the root and each value on the way to the addition, as far as they exist."""
        places: list[Any] = [self._root]
        for key in ("", *addition.keys):
            if not isinstance(places[-1], MutableMapping):
                raise self._unusable(f"{key} should be in a table")
            if key not in places[-1]:
                return places
            places.append(places[-1][key])
        if addition.is_item and not isinstance(places[-1], list):
            raise self._unusable(f"{'.'.join(addition.keys)} should be a list")
        return places

    def _parse(self, text: str) -> Any:
        import tomlkit

        try:
            if self.file.suffix == ".json":
                return json.loads(text.strip() or "{}")
            return tomlkit.parse(text) if self.file.suffix == ".toml" else text
        except (ValueError, tomlkit.exceptions.TOMLKitError) as error:
            raise self._unusable(str(error)) from None

    def _render(self) -> str | None:
        if (content := self._root.get("")) is None or isinstance(content, str):
            return content
        if self.file.suffix == ".json":
            return json.dumps(content, indent=2, ensure_ascii=False) + "\n"
        return str(content.as_string()).rstrip("\r\n") + "\n"

    def _unusable(self, cause: str) -> RelayError:
        return RelayError(f"{self.file} cannot be used: {cause}. Mend it. Nothing was changed.")
