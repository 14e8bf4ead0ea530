"""When an `always_on` device is down. There is no I/O here."""

from pydantic import Field

from relay.features.checks.model import News
from relay.protocol.lazy import LazyModel
from relay.protocol.times import DAY, MINUTE

KIND = "outage"
# An idle daemon refreshes its presence every 15 minutes.
LONGEST_SILENCE = 45 * MINUTE


class Outage(LazyModel):
    """What the owner was last told of a device, by whichever peer. It is an envelope's body too.

    For a device that has never been seen, `silent_since` is when this one began to watch it.
    """

    device: str
    is_down: bool = False
    silent_since: float = Field(ge=0, le=1e11)
    told_at: float = Field(0, ge=0, le=1e11)

    def news(self, last_seen: float | None, now: float) -> News | None:
        """Return what the owner has yet to be told."""
        is_silent = now - (last_seen or self.silent_since) > LONGEST_SILENCE
        if not self.is_down:
            return News.DOWN if is_silent else None
        if not is_silent and (last_seen or 0) > self.silent_since:
            return News.RECOVERED
        return News.STILL_DOWN if now - self.told_at >= DAY else None

    def told(self, news: News, last_seen: float | None, now: float) -> "Outage":
        return Outage(
            device=self.device,
            is_down=news is not News.RECOVERED,
            silent_since=last_seen or self.silent_since,
            told_at=now,
        )
