"""Times and durations as people write and read them. Inside relay they are seconds."""

import re
from datetime import UTC, datetime

from relay.errors import RelayError
from relay.protocol.language import phrase

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
LONGEST = 365 * DAY

_UNITS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": 1}
_SPANS = {
    DAY: phrase("{count}d"),
    HOUR: phrase("{count}h"),
    MINUTE: phrase("{count}m"),
    1: phrase("{count}s"),
}
_PART = r"([0-9]{1,9}(?:\.[0-9]{1,6})?)\s*([dhms]|$)\s*"


def parse_duration(text: str) -> float:
    """Read `90`, `0.5`, `10m` or `1h30m` as seconds."""
    cleaned = text.strip().lower()
    if not re.fullmatch(f"(?:{_PART}){{1,4}}", cleaned):
        raise RelayError(
            phrase(
                "{text!r} is not a duration. Write it like 90, 30s, 10m, 2h or 1d.", text=text[:40]
            )
        )
    seconds = sum(float(count) * _UNITS.get(unit, 1) for count, unit in re.findall(_PART, cleaned))
    if seconds > LONGEST:
        raise RelayError(phrase("{text!r} is too long. The longest duration is 365d.", text=text))
    return seconds


def span(seconds: float) -> str:
    """Round a duration down to its largest unit: `45s`, `12m`, `3h`, `2d`."""
    size = next((size for size in _SPANS if seconds >= size), 1)
    return phrase(str(_SPANS[size]), count=max(0, int(seconds // size)))


def moment(timestamp: float) -> datetime:
    """Return the UTC time of a timestamp."""
    return datetime.fromtimestamp(timestamp, UTC)
