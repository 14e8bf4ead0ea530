from datetime import UTC, datetime
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relay.features.jobs.scheduler import SlotTrigger
from relay.protocol.cron import parse_cron, slots_after


def slots(line, start, count, zone="Asia/Seoul"):
    after = datetime.fromisoformat(start).timestamp()
    found = islice(slots_after(parse_cron(line), after, ZoneInfo(zone)), count)
    return [f"{slot:%a %d %H:%M}" for slot in found]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("0 9 * * 1-5", ["Fri 06 09:00", "Mon 09 09:00", "Tue 10 09:00"]),
        ("0 9 * * 7", ["Sun 08 09:00", "Sun 15 09:00"]),
        ("0 9 * * 0", ["Sun 08 09:00"]),
        ("0 9 10 * mon", ["Mon 09 09:00", "Tue 10 09:00", "Mon 16 09:00"]),
        (" @Daily ", ["Sat 07 00:00"]),
        ("0 0 29 2 *", ["Tue 29 00:00"]),
    ],
)
def test_a_line_means_what_it_means_to_cron(line, expected):
    assert slots(line, "2026-03-06T00:00+09:00", len(expected)) == expected


def test_a_fixed_time_fires_once_on_the_days_when_summer_time_changes():
    zone = "America/New_York"
    assert slots("30 2 * * *", "2026-03-08T00:00-05:00", 1, zone) == ["Sun 08 03:00"]
    assert slots("30 1 * * *", "2026-11-01T00:00-04:00", 2, zone) == [
        "Sun 01 01:30",
        "Mon 02 01:30",
    ]
    assert slots("30 1 * * *", "2026-11-01T01:10-05:00", 1, zone) == ["Mon 02 01:30"]


FIELDS = st.sampled_from(["*", "1", "5"]) | st.text("0123456789*/-,L#W", min_size=1, max_size=5)


@given(st.lists(FIELDS, min_size=5, max_size=5), st.integers(1_700_000_000, 1_900_000_000))
def test_a_line_is_refused_or_keeps_firing_later(fields, start):
    try:
        line = parse_cron(" ".join(fields))
    except ValueError:
        return
    first, second = islice(slots_after(line, start, ZoneInfo("Europe/London")), 2)
    assert start < first.timestamp() < second.timestamp()


@pytest.mark.parametrize("start", ["2026-03-06", "2026-10-30"])
@pytest.mark.parametrize(
    "line", ["*/20 * * * *", "30 1 * * *", "0 9 * * 0", "0 9 * * 5-7", "0 9 10 * mon", "5 9 L * *"]
)
def test_apscheduler_fires_at_every_slot_across_a_change_of_summer_time(line, start):
    zone = ZoneInfo("America/New_York")
    now = datetime.fromisoformat(start).replace(tzinfo=UTC)
    slots = [slot.timestamp() for slot in islice(slots_after(line, now.timestamp(), zone), 250)]
    trigger, fired = SlotTrigger(line, zone), set()
    while now.timestamp() < slots[-1] and len(fired) < 250:
        now = trigger.get_next_fire_time(None, now).astimezone(UTC)
        fired.add(now.timestamp())
    assert fired >= {slot for slot in slots if slot <= now.timestamp()} > set()
