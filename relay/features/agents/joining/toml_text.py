"""Changing a TOML file's text so that it holds given settings, with its comments and layout kept.

Where a line stands decides which table it is in, so an editor can move a setting by accident.
Each edit is therefore parsed afresh, and used only if it gave what was meant.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from typing import Any

from relay.settings.tables import Key, leaves


def parse(text: str) -> dict[str, Any]:
    """Raise ValueError for bad TOML. Codex reads TOML 1.1, which `tomllib` does not."""
    import tomlkit

    try:
        return tomlkit.parse(text).unwrap()
    except tomlkit.exceptions.TOMLKitError as error:
        raise ValueError(str(error)) from None


def rewrite(text: str, wanted: dict[str, Any]) -> str | None:
    """Return the new text, or None if no edit gives just these settings."""
    for key, value in differences(parse(text), wanted):
        others = {k: v for k, v in leaves(parse(text)) if k[: len(key)] != key}
        meant = others | ({} if value is None else dict(leaves(_nested(key, value))))
        for edit in (_without_lines if value is None else _with_table, _edited_in_place):
            with suppress(ValueError, KeyError):
                edited = edit(text, key, value)
                is_right = dict(leaves(parse(edited))) == meant
                if is_right and _comments(edited) == _comments(text):
                    text = edited
                    break
        else:
            return None
    return text


def differences(
    old: dict[str, Any], new: dict[str, Any], at: Key = ()
) -> Iterator[tuple[Key, Any]]:
    """Yield each key that must change, with its new value, or None if it must go."""
    for name in old | new:
        before, after = old.get(name), new.get(name)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from differences(before, after, (*at, name))
        elif before != after:
            yield (*at, name), after


def _with_table(text: str, key: Key, value: Any) -> str:
    """At the end of the file, a new table can capture no other line."""
    import tomlkit

    gap = "\n" if text.endswith("\n") else "\n\n"
    added = (gap if text else "") + tomlkit.dumps(_nested(key, value))
    return text + (added.replace("\n", "\r\n") if "\r\n" in text else added)


def _without_lines(text: str, key: Key, _: None) -> str:
    """tomlkit would also drop the comments between a table and the next, which are the next's."""
    kept: list[str] = []
    table: Key = ()
    for statement, parsed in _statements(text):
        is_header, path = statement.lstrip().startswith("["), _path(parsed)
        table = path if is_header else table
        if not parsed or (path if is_header else table + path)[: len(key)] != key:
            kept.append(statement)
        elif is_header and kept and not kept[-1].strip():
            kept.pop()
    return "".join(kept)


def _edited_in_place(text: str, key: Key, value: Any) -> str:
    """For a value that is there already, or one inside an inline table."""
    import tomlkit

    place: Any = (document := tomlkit.parse(text))
    for name in key[:-1]:
        place = place[name]
    if value is None:
        del place[key[-1]]
    else:
        place[key[-1]] = value
    return document.as_string()


def _statements(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each header, setting, comment and blank line, with what it means by itself."""
    statement = ""
    for line in re.findall(r".*\n|.+", text):
        statement += line
        with suppress(ValueError):  # A string or a list may go on in the next line.
            yield statement, parse(statement)
            statement = ""


def _comments(text: str) -> list[str]:
    return [line.strip() for line, parsed in _statements(text) if line.strip() and not parsed]


def _path(parsed: Any) -> Key:
    if isinstance(parsed, dict) and len(parsed) == 1:
        [(name, inner)] = parsed.items()
        return name, *_path(inner)
    return ()


def _nested(key: Key, value: Any) -> Any:
    return reduce(lambda inner, name: {name: inner}, reversed(key), value)
