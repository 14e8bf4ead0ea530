"""A picture of net worth and gains by month, drawn to be read on a phone."""

import io
from collections.abc import Callable, Sequence
from itertools import chain, count
from math import ceil, floor
from pathlib import Path
from typing import TYPE_CHECKING

from relay.features.finance.model import Month
from relay.features.finance.money import signed, won

if TYPE_CHECKING:
    from PIL.ImageFont import FreeTypeFont

MONTHS_SHOWN = 13
# It has only the letters that this file writes. Its licence, beside it, says how it was cut.
FONT = Path(__file__).with_name("font") / "chart.ttf"
_MOST_LABELS, _MOST_STEPS = 7, 5
# As on a Korean broker's screen, a gain is red and a loss is blue.
_INK, _FAINT, _GAIN, _LOSS = "#1f2933", "#d9dee3", "#d1343e", "#2563c9"
# Pillow draws jagged lines, so the picture is drawn this many times too large, and then reduced.
_FINER = 3
# In pixels of the finished picture.
_WIDTH, _HEIGHT, _MARGIN, _GAP, _TEXT, _TITLE = 1075, 1177, 36, 14, 35, 42
# The top and the bottom of each plot.
_ABOVE, _BELOW = (106, 544), (696, 1052)

Point = tuple[float, float]
Scale = Callable[[float], float]


def draw(history: list[Month]) -> bytes | None:
    """Return a PNG of the latest months, or None if there are not yet two."""
    months = [one for one in history if _place(one) > _place(history[-1]) - MONTHS_SHOWN]
    if len(months) < 2:
        return None
    canvas, last = _Canvas(), months[-1]
    places, gains = [_place(month) for month in months], [month.gain for month in months]
    worths = [month.net_worth for month in months]
    # Room for 5% either way, so that a small change does not look like a cliff.
    above, upper = _axis([*worths, last.net_worth * 0.95, last.net_worth * 1.05], *_ABOVE)
    below, lower = _axis([*gains, 0], *_BELOW)
    left = _MARGIN + max(canvas.width(_short(tick), _TEXT) for tick in (*upper, *lower)) + _GAP
    right = _WIDTH - _MARGIN
    for y, ticks in ((above, upper), (below, lower)):
        for tick in ticks:
            canvas.line([(left, y(tick)), (right, y(tick))], _FAINT, 2)
            canvas.text((left - _GAP, y(tick)), _short(tick), "rm")
    canvas.title(left, _ABOVE[0], f"순자산  {won(last.net_worth)}")
    canvas.title(left, _BELOW[0], f"월별 평가손익  {int(last.month[5:])}월 {signed(last.gain)}")

    span = places[-1] - places[0]
    half_bar = min(0.3, span / 10)
    room = half_bar + span / 18
    x = _scale(places[0] - room, places[-1] + room, left, right)
    points = [(x(place), above(worth)) for place, worth in zip(places, worths, strict=True)]
    canvas.line(points, _INK, 5)
    for point in points:
        canvas.dot(point, 9)
    for place, gain in zip(places, gains, strict=True):
        ends = [(x(place), below(0)), (x(place), below(gain))]
        canvas.line(ends, _GAIN if gain > 0 else _LOSS, x(half_bar) - x(-half_bar))
    canvas.line([(left, below(0)), (right, below(0))], _INK, 3)
    for place, label in _month_labels(places[0], places[-1]).items():
        canvas.text((x(place), _BELOW[1] + _GAP), label, "ma")
    return canvas.png()


class _Canvas:
    def __init__(self) -> None:
        from PIL import Image, ImageDraw

        self._image = Image.new("RGB", (_WIDTH * _FINER, _HEIGHT * _FINER), "white")
        self._pen = ImageDraw.Draw(self._image)

    def line(self, points: Sequence[Point], colour: str, width: float) -> None:
        self._pen.line([_finer(point) for point in points], colour, round(width * _FINER))

    def dot(self, centre: Point, radius: float) -> None:
        self._pen.circle(_finer(centre), radius * _FINER, _INK)

    def text(self, at: Point, text: str, anchor: str, size: float = _TEXT) -> None:
        self._pen.text(_finer(at), text, _INK, _font(size), anchor, 8 * _FINER, "center")

    def title(self, left: float, top: float, text: str) -> None:
        """Write above a plot, in smaller letters if the amount is very long."""
        fit = min(1, (_WIDTH - _MARGIN - left) / self.width(text, _TITLE))
        self.text((left, top - _MARGIN), text, "ls", _TITLE * fit)

    def width(self, text: str, size: float) -> float:
        return _font(size).getlength(text) / _FINER

    def png(self) -> bytes:
        self._image.reduce(_FINER).save(png := io.BytesIO(), "PNG")
        return png.getvalue()


def _font(size: float) -> "FreeTypeFont":
    from PIL.ImageFont import FreeTypeFont

    return FreeTypeFont(FONT, size * _FINER)


def _finer(point: Point) -> Point:
    return round(point[0] * _FINER), round(point[1] * _FINER)


def _scale(low: float, high: float, start: float, end: float) -> Scale:
    return lambda value: start + (value - low) / (high - low) * (end - start)


def _axis(values: Sequence[float], top: float, bottom: float) -> tuple[Scale, range]:
    """Return where an amount is drawn, and the round amounts that get a line."""
    room = max(1, (max(values) - min(values)) * 0.12)
    low, high = min(values) - room, max(values) + room
    steps = (each * 10**power // 10 for power in count(1) for each in (10, 20, 25, 50))
    step = next(each for each in chain((1, 2, 5), steps) if each * _MOST_STEPS >= high - low)
    return _scale(low, high, bottom, top), range(ceil(low / step) * step, floor(high) + 1, step)


def _place(month: Month) -> int:
    return int(month.month[:4]) * 12 + int(month.month[5:]) - 1


def _month_labels(first: int, last: int) -> dict[int, str]:
    """Name the last month and some before it, with the year wherever that changes."""
    labels, shown = {}, None
    for place in range(last, first - 1, -1 - (last - first) // _MOST_LABELS)[::-1]:
        year, month = divmod(place, 12)
        labels[place] = f"{month + 1}월" + (f"\n{year}" if year != shown else "")
        shown = year
    return labels


def _short(amount: int) -> str:
    """Return `1.25억` or `3,000만`."""
    for unit, name in ((10**12, "조"), (10**8, "억"), (10**4, "만")):
        if abs(amount) >= unit:
            return f"{amount / unit:,.10g}{name}"
    return f"{amount:,}"
