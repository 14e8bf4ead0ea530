"""A picture of net worth and gains by month, drawn to be read on a phone."""

import io
import threading
from functools import cache
from importlib.metadata import distribution
from typing import TYPE_CHECKING

from relay.features.finance.model import Month
from relay.features.finance.money import signed, won

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MONTHS_SHOWN = 13
_MOST_LABELS = 7
# As on a Korean broker's screen, a gain is red and a loss is blue.
_INK, _FAINT, _GAIN, _LOSS = "#1f2933", "#d9dee3", "#d1343e", "#2563c9"
# matplotlib keeps its settings and its fonts for the whole process.
_DRAWING = threading.Lock()


def draw(history: list[Month]) -> bytes | None:
    """Return a PNG of the latest months, or None if there are not yet two."""
    months = [one for one in history if _place(one) > _place(history[-1]) - MONTHS_SHOWN]
    if len(months) < 2:
        return None
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with _DRAWING, rc_context({"font.family": _korean_font(), "font.size": 10}):
        figure = Figure(figsize=(4.2, 4.6), dpi=256, facecolor="white")
        figure.set_layout_engine("constrained", w_pad=0.14, h_pad=0.12)
        above, below = figure.subplots(2, sharex=True, height_ratios=(5, 4))
        places, last = [_place(month) for month in months], months[-1]
        above.plot(places, [month.net_worth for month in months], "o-", color=_INK, markersize=4)
        # Room for 5% either way, so that a small change does not look like a cliff.
        above.update_datalim([(places[-1], last.net_worth * scale) for scale in (0.95, 1.05)])
        _finish(above, f"순자산  {won(last.net_worth)}")
        gains, width = [month.gain for month in months], min(0.6, (places[-1] - places[0]) / 5)
        below.bar(places, gains, width, color=[_GAIN if gain > 0 else _LOSS for gain in gains])
        below.axhline(0, color=_INK, linewidth=0.8)
        _finish(below, f"월별 평가손익  {int(last.month[5:])}월 {signed(last.gain)}")
        _label_months(below, places[0], places[-1])
        png = io.BytesIO()
        figure.savefig(png, format="png")
    return png.getvalue()


@cache
def _korean_font() -> str:
    """Register the font that is installed with relay. Its package's own code needs distutils."""
    from matplotlib.font_manager import fontManager

    package = distribution("koreanize-matplotlib")
    fontManager.addfont(str(package.locate_file("koreanize_matplotlib/fonts/NanumGothic.ttf")))
    return "NanumGothic"


def _place(month: Month) -> int:
    return int(month.month[:4]) * 12 + int(month.month[5:]) - 1


def _finish(axes: "Axes", title: str) -> None:
    axes.set_title(title, loc="left", fontsize=12, color=_INK, pad=10)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, colors=_INK)
    axes.grid(axis="y", color=_FAINT, linewidth=0.6)
    axes.set_axisbelow(True)
    axes.use_sticky_edges = False
    axes.margins(y=0.12)
    axes.locator_params(axis="y", nbins=5, integer=True, min_n_ticks=1)
    axes.yaxis.set_major_formatter(lambda amount, _: _short(amount))


def _label_months(axes: "Axes", first: int, last: int) -> None:
    """Name the last month and some before it, with the year wherever that changes."""
    places = range(last, first - 1, -1 - (last - first) // _MOST_LABELS)[::-1]
    labels, shown = [], None
    for place in places:
        year, month = divmod(place, 12)
        labels.append(f"{month + 1}월" + (f"\n{year}" if year != shown else ""))
        shown = year
    axes.set_xticks(places, labels)


def _short(amount: float) -> str:
    """Return `1.25억` or `3,000만`."""
    for unit, name in ((10**8, "억"), (10**4, "만")):
        if abs(amount) >= unit:
            return f"{amount / unit:,.10g}{name}"
    return f"{round(amount):,}"
