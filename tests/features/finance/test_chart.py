"""The chart, and what the page may ask of the books."""

import base64
import inspect
import io
import random
import re
import string
import subprocess
import sys
from datetime import date
from itertools import count

import pytest
from PIL import Image, ImageFont, ImageOps

from relay.errors import RelayError
from relay.features.finance import chart, ledger_operations, operations
from relay.features.finance.jobs import scheduled_settlement
from relay.features.finance.model import Month
from relay.features.finance.money import won
from relay.operations import dispatch
from relay.operations.context import Context, Face
from relay.telegram import post_queue
from tests.features.finance.samples import drop, payload


def as_page(machine, operation, **fields):
    return dispatch.call(operation, Context(machine.rt, face=Face.PAGE), fields)


def test_from_the_second_month_the_chart_is_saved_posted_and_offered_to_the_page(budget, telegram):
    drop(budget, "july")
    budget.ok("settle", "--as-of", "2025-07-01")
    assert as_page(budget, operations.report, as_of="2025-07-01").png is None
    drop(budget, "august", payload("2025-08-01", self=29_000_000))
    settled = budget.one("settle", "--as-of", "2025-08-01", "--json")
    scheduled_settlement(budget.rt, date(2025, 8, 1))
    [photo] = telegram.photos("macmini")
    assert photo.caption == "2025년 8월 결산 (2025-08-01)"

    listed = as_page(budget, operations.reports).reports
    assert [(str(one.as_of), one.net_worth) for one in listed] == [
        ("2025-08-01", 37_000_000),
        ("2025-07-01", 39_050_000),
    ]
    assert as_page(budget, ledger_operations.by_month).months[-1].gain == -2_050_000
    report = as_page(budget, operations.report, as_of="2025-08-01")
    assert report.markdown == settled["report"]
    assert report.png == as_page(budget, operations.history_chart).png
    assert Image.open(io.BytesIO(base64.b64decode(report.png))).format == "PNG"
    with pytest.raises(RelayError, match="relay settle --as-of 2025-09-01"):
        as_page(budget, operations.report, as_of="2025-09-01")


def test_the_chart_is_saved_on_a_device_that_has_no_bot(budget):
    budget.env = {key: value for key, value in budget.env.items() if "TOKEN" not in key}
    budget.paths.env_file.write_text("")
    for day in ("2025-07-01", "2025-08-01"):
        budget.ok("settle", "--as-of", day)
    assert (budget.paths.state / "reports/2025-08-01.png").exists()
    assert post_queue.queues(budget.rt) == []


def test_the_font_has_every_letter_that_the_chart_writes():
    font = ImageFont.truetype(chart.FONT, 20)
    written = inspect.getsource(chart) + won(1) + string.digits + "+-,."
    letters = set(re.findall("[가-힣0-9+,.-]", written))
    missing = bytes(font.getmask("뷁"))
    assert [letter for letter in letters if bytes(font.getmask(letter)) == missing] == []


@pytest.mark.parametrize("size", [1, 10**7, 10**17])
def test_nothing_is_drawn_off_the_edge(size):
    chance = random.Random(size)
    amounts = (chance.randint(-size, size) for _ in count())
    months = [
        Month(month=f"{year}-{month:02}", net_worth=next(amounts), moved_in=0, gain=next(amounts))
        for year in range(2020, 2027)
        for month in range(1, 13)
    ]
    picture = Image.open(io.BytesIO(chart.draw(months)))
    left, top, right, bottom = ImageOps.invert(picture).getbbox()
    assert min(left, top, picture.width - right, picture.height - bottom) > 15


@pytest.mark.parametrize("worth", [0, -5, 123_456_789])
def test_a_gain_is_red_and_a_loss_blue(worth):
    def colours(gain):
        months = [
            Month(month=m, net_worth=worth, moved_in=0, gain=gain) for m in ("2025-12", "2026-01")
        ]
        picture = Image.open(io.BytesIO(chart.draw(months))).convert("RGB")
        return {colour for count, colour in picture.getcolors(1 << 20) if count > 10_000}

    expected = {0: set(), -5: {(0x25, 0x63, 0xC9)}}.get(worth, {(0xD1, 0x34, 0x3E)})
    assert colours(worth) & {(0x25, 0x63, 0xC9), (0xD1, 0x34, 0x3E)} == expected


def test_the_libraries_for_charts_and_workbooks_are_loaded_only_when_needed():
    script = (
        "import sys, relay.features.finance.ledger_commands, relay.features.finance.jobs;"
        "print(*{'PIL', 'openpyxl', 'xlrd', 'lxml'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], env={}).strip() == b""
