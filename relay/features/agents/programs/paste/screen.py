"""Reading a terminal's screen, to tell an empty input from a draft or an open question.

The input is where the cursor is. Claude Code and other programs hide the terminal's cursor and
draw their own, as one cell in reverse video. A screen that is not understood is never pasted into.
"""

import re
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple, Self

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text

_BORDERS = re.compile(r"[\s\u2500-\u259f]")
_RULE = re.compile(r"\s*[\u2500-\u259f]{8,}")
_PROMPT = re.compile(r"[\w-]*[>❯›»→]+")
_CHOICE = re.compile(r"[>❯›●]\d+[.)]")
_QUESTION = re.compile(r"\?|:$|\by(es)?/no?\b", re.IGNORECASE)
# How a long paste is shown, as in `[Pasted text #1 +400 lines]`.
_FOLDED_PASTE = re.compile(r"\[Pasted[^\]]*\]")
_TAIL = 40  # characters, which hold a message's id


class Cell(NamedTuple):
    column: int
    char: str
    style: Style

    @property
    def is_faint(self) -> bool:
        """Whether it is dim or grey, as a hint is and typed text is not."""
        if self.style.color is None or self.style.color.is_default:
            return bool(self.style.dim)
        shades = self.style.color.get_truecolor()
        return max(shades) - min(shades) < 32 and 64 < max(shades) < 192


Row = list[Cell]


@dataclass(frozen=True)
class Screen:
    """The rows above the cursor, its own row on either side of it, and the rows below."""

    above: list[Row]
    left: Row
    right: Row
    below: list[Row]
    column: int

    @classmethod
    def read(cls, capture: str, cursor: tuple[int, int] | None) -> Self | None:
        """Parse what `capture-pane -e -N` printed. Return None if no cursor is to be seen."""
        rows = [_cells(line) for line in Text.from_ansi(capture).split(allow_blank=True)]
        if (place := cursor or _drawn_cursor(rows)) is None:
            return None
        x, y = place
        row = rows[y] if y < len(rows) else []
        left = [cell for cell in row if cell.column < x]
        return cls(rows[:y], left, row[len(left) :], rows[y + 1 :], x)

    def is_empty_input(self, prompt: str | None) -> bool:
        """Whether text typed now would be all that the input holds."""
        return self._is_prompt(_ink(self.left), prompt) and not self._asks() and self._ends_here()

    def holds(self, text: str, prompt: str | None) -> bool:
        """Whether the input holds this text alone, as far as it fits on the screen."""
        if not self._ends_here():
            return False
        wanted = _BORDERS.sub("", text)
        rows = [_ink(row) for row in (*self.above, self.left)]
        before = "".join(rows)
        if not before.endswith(wanted):
            return before.endswith(wanted[-_TAIL:])
        start = len(before) - len(wanted)
        for row in rows:
            if start < len(row):
                break
            start -= len(row)
        return start == 0 or self._is_prompt(row[:start], prompt)

    def holds_folded_paste(self, prompt: str | None) -> bool:
        """Whether the input holds one long paste, which the program shows only a label for."""
        head, *rest = _FOLDED_PASTE.split(_ink(self.left))
        return rest == [""] and self._is_prompt(head, prompt) and self._ends_here()

    def _is_prompt(self, ink: str, prompt: str | None) -> bool:
        if prompt is not None:
            return ink == _BORDERS.sub("", prompt)
        return bool(_PROMPT.fullmatch(ink)) or self.column == 0

    def _asks(self) -> bool:
        """Whether the input belongs to a question: a list of choices, or one on the line above."""
        rows = takewhile(lambda row: not _is_rule(row), reversed(self.above[-12:]))
        lines = [line for row in rows if (line := _ink(row))]
        is_bare = not _ink(self.left) and lines and _QUESTION.search(lines[0])
        return bool(is_bare) or any(_CHOICE.match(line) for line in lines)

    def _ends_here(self) -> bool:
        """Whether no typed text follows the cursor, on its row or on a further one of the input."""
        rest = self.right
        if len(rest) > 1 and rest[0].style.reverse and rest[1].is_faint:
            rest = rest[1:]  # A drawn cursor stands on the hint's first letter.
        if any(not cell.is_faint for cell in _inked(rest)):
            return False
        for row in takewhile(lambda row: not _is_rule(row), self.below):
            first = next(iter(_inked(row)), None)
            if first and first.column == self.column and _is_plain(first.style):
                return False
        return True


def _cells(line: Text) -> Row:
    styles = [Style.null()] * len(line)
    for start, end, style in line.spans:
        if isinstance(style, Style):
            styles[start:end] = [style] * (end - start)
    row, column = [], 0
    for char, style in zip(line.plain, styles, strict=True):
        row.append(Cell(column, char, style))
        column += cell_len(char)
    return row


def _drawn_cursor(rows: list[Row]) -> tuple[int, int] | None:
    for y, row in reversed(list(enumerate(rows))):
        if len(reversed_cells := [cell for cell in row if cell.style.reverse]) == 1:
            return reversed_cells[0].column, y
    return None


def _inked(row: Row) -> Row:
    return [cell for cell in row if not _BORDERS.match(cell.char)]


def _ink(row: Row) -> str:
    """Return a row without spaces and borders, which programs add as they wrap text."""
    return "".join(cell.char for cell in _inked(row))


def _is_rule(row: Row) -> bool:
    return bool(_RULE.match("".join(cell.char for cell in row)))


def _is_plain(style: Style) -> bool:
    return not (style.dim or style.bold) and (style.color is None or style.color.is_default)
