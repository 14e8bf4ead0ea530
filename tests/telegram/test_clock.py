"""Learning Telegram's time from the date of a reply."""

import time
from email.utils import formatdate

import pytest

from relay.protocol.times import DAY, HOUR
from relay.telegram.clock import Clock


def correction(offset, *, asked_ago, telegram_ahead):
    asked_at = time.time() - asked_ago
    date = formatdate(asked_at + telegram_ahead, usegmt=True)
    return Clock(offset, lambda _: None).correction(date, asked_at)


@pytest.mark.parametrize("offset", [0, 6 * HOUR])
def test_a_reply_that_is_read_after_days_of_sleep_does_not_set_the_time_back(offset):
    assert correction(offset, asked_ago=3 * DAY, telegram_ahead=offset) is None


@pytest.mark.parametrize("ahead", [-6 * HOUR, 6 * HOUR])
def test_a_prompt_reply_corrects_a_clock_that_is_hours_off(ahead):
    assert correction(0, asked_ago=0, telegram_ahead=ahead) == pytest.approx(ahead, abs=30)
