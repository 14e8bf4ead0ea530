"""The text of a rich message, which comes as a tree of blocks and has no `text` of its own.

Nodes are read by their fields more than by their types, so a new type still gives its words.
"""

from collections.abc import Iterable
from typing import Any

from relay.faces.chat.formatting import Formatted

# The fields that hold words, in the order in which they are shown.
_WORDED = ("summary", "text", "expression", "alternative_text", "button")
_FILES = ("photo", "video", "animation", "audio", "voice_note", "document", "map")
_QUOTES = ("blockquote", "expandable_blockquote", "pullquote")


def read(node: object) -> Formatted:
    """Return the words of a message, a block or a stretch of text."""
    if isinstance(node, str):
        return Formatted(node)
    if isinstance(node, list):
        return Formatted.join(map(read, node))
    if not isinstance(node, dict):
        return Formatted()
    kind = str(node.get("type"))
    words = _lines(
        [
            Formatted(f"[{kind}]" if kind in _FILES else ""),
            *(read(node.get(name)) for name in _WORDED),
            *map(read, [*_listed(node, "blocks"), *_listed(node, "buttons")]),
            *map(_item, _listed(node, "items")),
            *map(_row, _listed(node, "cells")),
            *(read(node.get(name)) for name in ("caption", "credit")),
        ]
    )
    if url := node.get("url"):
        return words if url == words.plain else words.within("text_link", str(url))
    return words.within("blockquote" if kind in _QUOTES else kind, str(node.get("language") or ""))


def _item(item: object) -> Formatted:
    fields = item if isinstance(item, dict) else {}
    box = "[x] " if fields.get("is_checked") else "[ ] " if fields.get("has_checkbox") else ""
    return Formatted.join([Formatted(f"{fields.get('label') or '-'} {box}"), read(item)])


def _row(cells: object) -> Formatted:
    return Formatted.join(map(read, cells if isinstance(cells, list) else [cells]), " | ")


def _lines(parts: Iterable[Formatted]) -> Formatted:
    return Formatted.join((part for part in parts if part.plain), "\n")


def _listed(node: dict[str, Any], name: str) -> list[object]:
    found = node.get(name)
    return found if isinstance(found, list) else []
