"""The board's limits, and the checks on all that a caller may write into it.

Scripts match the words of these refusals, so `max N` and `plain name` must stay.
"""

import re
from datetime import timedelta

from relay.errors import RelayError
from relay.protocol.text import excerpt, is_blank, units

MAX_ASK = 1000
MAX_FIELD = 1000
MAX_NOTE = 300
MAX_CHECKPOINT = 800
MAX_RESULT = 1200
RESULT_PREVIEW = 400
MAX_LEARNED = 3
MAX_UNFINISHED = 50
MAX_ROUNDS = 5
STALLED_AFTER = timedelta(hours=24)

_PLAIN_NAME = re.compile(r"(?!\.+$)[A-Za-z0-9_.-]{1,100}")


def is_plain(name: str) -> bool:
    """Whether `name` is safe both as a file's name and as a value in the front matter."""
    return _PLAIN_NAME.fullmatch(name) is not None


def plain_name(name: str, what: str) -> str:
    """Return an id or a worker's name, or refuse it."""
    if not is_plain(name):
        raise RelayError(
            f"{what} must be a plain name, not {excerpt(name, 40)!r}. "
            "Use up to 100 ASCII letters, digits, '_', '.' and '-'."
        )
    return name


def one_line(text: str) -> str:
    """Turn every kind of line break into a space."""
    return " ".join(text.splitlines()).strip()


def unix_lines(text: str) -> str:
    """Undo what Windows editors add: a byte order mark and carriage returns."""
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


def checked_text(text: str, what: str, limit: int | None = None) -> str:
    """Return `text` without the blank space around it, if it is readable and short enough."""
    if re.search(r"[\0\ud800-\udfff]", text):
        raise RelayError(f"{what} is not UTF-8 text. Convert it first, with iconv.")
    text = re.sub(r"\A\s*\n", "", unix_lines(text)).rstrip()
    if is_blank(text):
        raise RelayError(f"{what} is empty. Write something in it.")
    if limit is not None and units(text) > limit:
        raise RelayError(
            f"{what} is {units(text)} characters long (max {limit}). "
            "Shorten it, and point to a file for the details."
        )
    return text


def checked_line(text: str, what: str, limit: int = MAX_FIELD) -> str:
    """Like `checked_text`, for a value that has to fit on one line."""
    return checked_text(one_line(unix_lines(text)), what, limit)
