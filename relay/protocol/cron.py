"""Cron lines, read as cron itself reads them. APScheduler's own reader means other days."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from typing import Any

from cronsim import CronSim, CronSimError

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def parse_cron(text: str) -> str:
    """Return a line's five fields, or raise ValueError if it is wrong or would never fire."""
    line = _SHORTHANDS.get(text.strip().lower(), " ".join(text.split()))
    if len(line.split()) != 5 or len(line) > 500 or not line.isascii():
        raise ValueError(
            "it must be five fields (minute, hour, day, month, weekday) such as '0 9 * * 1-5', "
            f"or one of {', '.join(_SHORTHANDS)}"
        )
    try:
        next(slots_after(line, 0, UTC))
    except CronSimError as error:
        field = str(error).removeprefix("Bad ")
        raise ValueError(f"its {field} cannot be read or never comes") from None
    except StopIteration:
        raise ValueError("it would never fire") from None
    return line


def slots_after(line: str, start: float, zone: tzinfo) -> Iterator[datetime]:
    """Yield the times at which a line fires in `zone`, later than the timestamp `start`."""
    for slot in CronSim(line, datetime.fromtimestamp(start, zone)):
        # When summer time ends, a local time can look later than now and yet have passed.
        if slot.timestamp() > start:
            start = slot.timestamp()
            yield slot


def trigger_fields(line: str) -> dict[str, str]:
    """Return a line as APScheduler's fields. Days that it would read otherwise become every day."""
    read = CronSim(line, datetime.now(UTC))
    fields: dict[str, set[Any]] = {"minute": read.minutes, "hour": read.hours, "month": read.months}
    weekdays = {(day - 1) % 7 for day in read.weekdays if isinstance(day, int)}  # Monday is its 0.
    if read.day_and and not re.search("[L#]", "".join(line.split()[2::2]).upper()):
        fields |= {"day": read.days, "day_of_week": weekdays}
    return {name: ",".join(map(str, sorted(values))) for name, values in fields.items()}
