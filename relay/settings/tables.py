"""Reading and writing nested TOML tables by the path to a value."""

from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

Key = tuple[str, ...]


def leaves(tables: Mapping[str, Any], above: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Yield each value that is not itself a table, with its key."""
    for name, value in tables.items():
        if isinstance(value, Mapping):
            yield from leaves(value, (*above, name))
        else:
            yield (*above, name), value


def get(tables: Any, key: Key) -> Any:
    for name in key:
        tables = tables.get(name) if isinstance(tables, Mapping) else None
    return tables


def put(tables: MutableMapping[str, Any], key: Key, value: object) -> None:
    """Set a value. The missing tables go in with it, so that none is written out empty."""
    name, *rest = key
    if rest and isinstance(tables.get(name), MutableMapping):
        put(tables[name], key[1:], value)
        return
    for inner in reversed(rest):
        value = {inner: value}
    tables[name] = value
