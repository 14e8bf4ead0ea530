"""Spacing requests out, well inside Telegram's limits."""

from dataclasses import dataclass, field

NEVER = float("-inf")


@dataclass
class Bucket:
    """Allows `burst` at once, and after that one each `seconds`."""

    burst: int
    seconds: float
    _full_at: float = field(default=NEVER, init=False)

    def free_at(self, reserve: int = 0) -> float:
        """Return when one may go and still leave `reserve` of the burst for others."""
        return self._full_at - (self.burst - reserve - 1) * self.seconds

    def spend(self, now: float) -> None:
        self._full_at = max(self._full_at, now) + self.seconds


class Pace:
    """Several buckets at once, and any wait that was imposed. Times are monotonic."""

    def __init__(self, *buckets: Bucket) -> None:
        self._buckets = buckets
        self._held_until = NEVER

    def wait(self, now: float) -> float:
        """Return the seconds until the next request may go."""
        return max(now, self._held_until, *(bucket.free_at() for bucket in self._buckets)) - now

    def spend(self, now: float) -> None:
        for bucket in self._buckets:
            bucket.spend(now)

    def hold(self, until: float) -> None:
        self._held_until = max(self._held_until, until)


def backoff(failures: int, *, first: float = 0.5, longest: float = 5.0) -> float:
    """Return the pause after so many failures in a row."""
    return float(min(longest, first * 2 ** min(failures - 1, 20)))
