"""When a check or a device is down, and what the owner is then told. There is no I/O here.

A check is down from the moment that the owner is told so until they are told that it is back. That
one field is what makes an outage one alert and one recovery, whatever happens in between.
"""

from dataclasses import dataclass, replace
from datetime import tzinfo
from enum import StrEnum
from typing import Literal, Self

from pydantic import Field

from relay.protocol.cron import slots_after
from relay.protocol.lazy import LazyModel
from relay.protocol.times import DAY, MINUTE

State = Literal["new", "up", "late", "down"]
Outcome = Literal["success", "failure", "start", "log"]

# How far two clocks may differ, such as Telegram's and that of the machine that runs a job.
DRIFT_SECONDS = 30
OUTAGE_KIND = "outage"
# An idle daemon refreshes its presence every 15 minutes.
LONGEST_SILENCE = 45 * MINUTE


class CheckNews(StrEnum):
    DOWN = "is down"
    STILL_DOWN = "is still down"
    RECOVERED = "is up again"


class Ping(LazyModel):
    """One report, and the body of its envelope. `at` is when it was made."""

    name: str
    at: float = Field(ge=0, le=1e11)
    outcome: Outcome = "success"
    detail: str = ""
    by_http: bool = False


@dataclass(frozen=True)
class Timetable:
    """When pings are expected: `every` so many seconds, or at the slots of a `cron` line."""

    every: float | None
    cron: str | None
    grace: float
    zone: tzinfo

    def due_after(self, last: float) -> float:
        if self.cron is None:
            return last + (self.every or 0)
        early = min(DRIFT_SECONDS, self.grace / 2)
        return next(slots_after(self.cron, last + early, self.zone)).timestamp()


@dataclass(frozen=True)
class Check:
    """What the watcher knows of a check. `detail` is Markdown that came with the last ping."""

    name: str
    counts_from: float
    last_ping: float | None = None
    failed: bool = False
    started_at: float | None = None
    by_http: bool = False
    detail: str = ""
    down_since: float | None = None
    told_at: float = 0

    def due(self, timetable: Timetable) -> float:
        """Return when the grace begins. A run that has started has only the grace to finish in."""
        due = timetable.due_after(self.counts_from)
        return due if self.started_at is None else min(due, self.started_at)

    def is_missed(self, timetable: Timetable, now: float) -> bool:
        return now > self.due(timetable) + timetable.grace

    def state(self, timetable: Timetable, now: float) -> State:
        if self.down_since is not None:
            return "down"
        if now > timetable.due_after(self.counts_from):
            return "late"
        return "new" if self.last_ping is None else "up"

    def pinged(self, ping: Ping, timetable: Timetable, now: float) -> tuple[Self, CheckNews | None]:
        """Apply a ping, unless a later one has already been applied."""
        at = min(ping.at, now)
        if at < min(self.last_ping or 0, now):
            return self, None
        if ping.outcome == "start":
            return replace(self, started_at=at, by_http=ping.by_http), None
        if ping.outcome == "log":
            return replace(self, detail=ping.detail), None
        check = replace(
            self,
            counts_from=at,
            last_ping=at,
            failed=ping.outcome == "failure",
            started_at=None,
            by_http=ping.by_http,
            detail=ping.detail,
        )
        if check.failed and check.down_since is None:
            return replace(check, down_since=at, told_at=now), CheckNews.DOWN
        if check.down_since is not None and not (check.failed or check.is_missed(timetable, now)):
            return replace(check, down_since=None, told_at=now), CheckNews.RECOVERED
        return check, None

    def judged(self, timetable: Timetable, now: float) -> tuple[Self, CheckNews | None]:
        """Mark the check as down if its ping is overdue, and remind the owner daily."""
        if self.down_since is None and self.is_missed(timetable, now):
            return replace(self, down_since=now, told_at=now), CheckNews.DOWN
        if self.down_since is not None and now - self.told_at >= DAY:
            return replace(self, told_at=now), CheckNews.STILL_DOWN
        return self, None

    def under_clock(self, now: float) -> Self:
        """Pull back a timestamp from a clock that was ahead, which would delay every alert."""
        if self.counts_from <= now + DRIFT_SECONDS:
            return self
        return replace(self, counts_from=now, last_ping=self.last_ping and now)

    def excused(self, timetable: Timetable, left: float, back: float) -> Self:
        """Restart the countdown if an HTTP ping may have been lost while the watcher was away.

        `relay ping` is queued for the watcher, but an HTTP request that nobody answers is lost.
        """
        due = self.due(timetable)
        if self.by_http and left < due + timetable.grace and back > due:
            return replace(self, counts_from=back, started_at=None)
        return self


class Outage(LazyModel):
    """What the owner was last told of a device, by whichever peer. It is an envelope's body too.

    For a device that has never been seen, `silent_since` is when this one began to watch it.
    """

    device: str
    is_down: bool = False
    silent_since: float = Field(ge=0, le=1e11)
    told_at: float = Field(0, ge=0, le=1e11)

    def news(self, last_seen: float | None, now: float) -> CheckNews | None:
        """Return what the owner has yet to be told."""
        is_silent = now - (last_seen or self.silent_since) > LONGEST_SILENCE
        if not self.is_down:
            return CheckNews.DOWN if is_silent else None
        if not is_silent and (last_seen or 0) > self.silent_since:
            return CheckNews.RECOVERED
        return CheckNews.STILL_DOWN if now - self.told_at >= DAY else None

    def told(self, news: CheckNews, last_seen: float | None, now: float) -> "Outage":
        return Outage(
            device=self.device,
            is_down=news is not CheckNews.RECOVERED,
            silent_since=last_seen or self.silent_since,
            told_at=now,
        )
