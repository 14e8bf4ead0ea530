"""Times and durations as people write and read them. Inside relay they are seconds."""

import re
from datetime import UTC, datetime

from relay.errors import RelayError

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
LONGEST = 365 * DAY

_UNITS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": 1}
_PART = r"([0-9]{1,9}(?:\.[0-9]{1,6})?)\s*([dhms]|$)\s*"


def parse_duration(text: str) -> float:
    """Read `90`, `0.5`, `10m` or `1h30m` as seconds."""
    cleaned = text.strip().lower()
    if not re.fullmatch(f"(?:{_PART}){{1,4}}", cleaned):
        raise RelayError(f"{text[:40]!r} is not a duration. Write it like 90, 30s, 10m, 2h or 1d.")
    seconds = sum(float(count) * _UNITS.get(unit, 1) for count, unit in re.findall(_PART, cleaned))
    if seconds > LONGEST:
        raise RelayError(f"{text!r} is too long. The longest duration is 365d.")
    return seconds


def span(seconds: float) -> str:
    """Round a duration down to its largest unit: `45s`, `12m`, `3h`, `2d`."""
    unit = next((unit for unit, size in _UNITS.items() if seconds >= size), "s")
    return f"{max(0, int(seconds // _UNITS[unit]))}{unit}"


def moment(timestamp: float) -> datetime:
    """Return the UTC time of a timestamp."""
    return datetime.fromtimestamp(timestamp, UTC)
