"""Which notifications are repeats, and join a message that is already in the chat. No I/O here."""

from dataclasses import dataclass
from typing import Self

from relay.features.notifications.model import GRAVITY, Notification, Severity
from relay.protocol.times import MINUTE

WINDOW = 10 * MINUTE


@dataclass
class Fold:
    """A row of `folds`."""

    channel: str
    source: str
    title: str
    severity: Severity
    began_at: float
    first: int
    latest: int
    count: int = 1
    shown: int = 1
    listed: str | None = None
    total: int = 1

    @classmethod
    def begin(cls, channel: str, new: Notification, now: float) -> Self:
        at = new.position
        return cls(channel, new.source or "", new.title, new.severity, now, first=at, latest=at)

    def takes(self, new: Notification, now: float) -> bool:
        """Count a repeat, unless it is late or graver: an edit makes no sound."""
        if abs(now - self.began_at) >= WINDOW or GRAVITY[new.severity] > GRAVITY[self.severity]:
            return False
        self.count, self.latest = self.count + 1, new.position
        return True
