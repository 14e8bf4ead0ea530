"""A program's output, as a notification quotes it."""

import re
from collections.abc import Mapping

from relay.protocol.text import for_terminal

PUSHED_CHARACTERS = 800
# Two of these fit in a notification's body, in any script.
_MOST_QUOTED = 30_000
_OVERWRITTEN = re.compile(r"^.*\r(?=.)", re.MULTILINE)


def fenced(text: str) -> str:
    """Return a Markdown code block, so that `__pycache__` is not shown as a bold `pycache`."""
    fence = "`" * max((len(run) + 1 for run in re.findall("`{3,}", text)), default=3)
    return f"{fence}\n{text}\n{fence}"


def as_displayed(text: str) -> str:
    """Return what a terminal would be left showing: no colours, and a progress bar's last state."""
    lines = _OVERWRITTEN.sub("", re.sub(r"(?<!\r)\r+(?=\n|\Z)", "", text))
    return for_terminal(lines.replace("\0", "\n")).strip("\n").rstrip()


def quoted_ends(outputs: Mapping[str, str], *, after: str) -> str:
    """Quote outputs under their names, so that a push shows `after` and the end of each.

    One that had to be cut for that follows again, at more length.
    """
    shown = {name: text for name, raw in outputs.items() if (text := as_displayed(raw))}
    room = PUSHED_CHARACTERS - len(after) - sum(len(_quoted(name, "")) for name in shown)
    ends = {}
    # The shorter goes first, and leaves what it does not need to the other.
    for done, name in enumerate(sorted(shown, key=lambda name: len(shown[name]))):
        ends[name] = _end(shown[name], max(2, room // (len(shown) - done)))
        room -= len(ends[name])
    cut = [name for name in shown if ends[name] != shown[name]]
    longer = [_quoted(f"More {name}", _end(shown[name], _MOST_QUOTED)) for name in cut]
    return "".join([*(_quoted(name, ends[name]) for name in shown), *longer])


def _end(text: str, length: int) -> str:
    return text if len(text) <= length else f"…{text[1 - length :]}"


def _quoted(name: str, text: str) -> str:
    return f"\n\n{name}:\n{fenced(text)}"
