"""What a job is."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from relay.protocol.cron import slots_after
from relay.runtime import Runtime


@dataclass(frozen=True)
class Firing:
    """One run of a job, as its action sees it. `key` is the same for every try of one slot."""

    rt: Runtime
    slot: datetime
    key: str
    stop: threading.Event

    @property
    def as_of(self) -> str:
        return self.slot.date().isoformat()


@dataclass(frozen=True)
class Job:
    """`action` returns what it has to say, or raises RelayError."""

    name: str
    cron: str
    zone: ZoneInfo
    action: Callable[[Firing], str]
    # Only for an action that is safe to repeat.
    retries: bool = False
    pushes_output: bool = False
    # Of several missed slots, only the last is run.
    latest_only: bool = False
    # Jobs of one queue run one at a time, in slot order.
    queue: str | None = None

    @property
    def timetable(self) -> str:
        return f"{self.cron} {self.zone}"

    def slots_after(self, start: float) -> Iterator[datetime]:
        """Yield this job's slots that are later than a timestamp."""
        return slots_after(self.cron, start, self.zone)

    def local(self, timestamp: float) -> datetime:
        """Return a timestamp as a time in the job's zone, to the second."""
        return datetime.fromtimestamp(int(timestamp), self.zone)


def wall_clock() -> float:
    """Return the machine's time. APScheduler fires by it, so slots cannot go by Telegram's."""
    return datetime.now(UTC).timestamp()


def source_of(name: str) -> str:
    return f"cron:{name}"
