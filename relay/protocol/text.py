"""Making text safe to show, and cutting it to Telegram's limits."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Literal

LINE_LIMIT = 4096

_ESCAPES = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"  # colours and cursor movement
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # window titles, links, the clipboard
    r"|\x1b[ -/]*[0-~]?"
)
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Combining marks are not word characters, except for two half-width Japanese ones.
_MANY_MARKS = re.compile(r"((?:[^\w\x00-\x7f]|[\uff9e\uff9f]){32})")
_BLANK_LETTERS = "\u115f\u1160\u2800\u3164\uffa0\ufffc"


def strip_escapes(text: str) -> str:
    """Remove terminal escape sequences, whole."""
    return _ESCAPES.sub("", text)


def for_terminal(text: str) -> str:
    """Remove all that could steer a terminal. Newlines and tabs stay."""
    return _CONTROLS.sub("", strip_escapes(text))


def is_blank(text: str) -> bool:
    """Whether a reader would see nothing: only spaces, escapes and zero-width marks."""
    return all(
        unicodedata.category(char) in ("Cc", "Cf", "Mn", "Zs", "Zl", "Zp") or char in _BLANK_LETTERS
        for char in strip_escapes(text)
    )


def not_blank(text: str) -> str:
    if is_blank(text):
        raise ValueError("it is empty")
    return text


def composed(text: str) -> str:
    """Trim a name and join its Hangul, which macOS hands over in pieces."""
    return normalized("NFC", text.strip())


def normalized(form: Literal["NFC", "NFD", "NFKC"], text: str) -> str:
    """Normalize in time proportional to the size.

    Python sorts a run of combining marks in quadratic time, so a run longer than any language has
    is taken in pieces.
    """
    if text.isascii():
        return text
    return "".join(unicodedata.normalize(form, piece) for piece in _MANY_MARKS.split(text))


def excerpt(text: str, width: int = 60) -> str:
    """Return the start of `text` on one line, for a table or an alert."""
    read = width * 20
    flat = " ".join(for_terminal(text[:read]).split())
    return (
        flat
        if len(flat) <= width and not text[read : read + 1].strip()
        else flat[: width - 1] + "…"
    )


def clipped(text: str, most: int) -> str:
    """Return the first `most` characters, with an ellipsis if there were more."""
    return text[:most] + "…" * (len(text) > most)


def units(text: str) -> int:
    """Count UTF-16 units, the strictest of the ways in which a length is counted."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def split(text: str, limit: int) -> Iterator[str]:
    """Cut `text` between whole characters into parts of at most `limit` units that rejoin exactly.

    Telegram trims the end of a message, so a cut comes before white space, not after it.
    """
    start = 0
    while units(window := text[start : start + limit + 1]) > limit:
        part = window[: _cut(window, limit)]
        yield part
        start += len(part)
    yield window


def _cut(window: str, limit: int) -> int:
    """Return the length of the best start of `window`, which is itself too long."""
    import regex

    end = size = 0
    for character in regex.findall(r"\X", window):
        size += units(character)
        if size > limit:
            break
        end += len(character)
    if end == 0:  # One character with thousands of combining marks has to be broken.
        return max(1, limit // 2)
    newline = window.rfind("\n", end * 9 // 10, end)
    return len(window[: newline if newline > 0 else end].rstrip()) or end
