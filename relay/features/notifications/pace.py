"""How fast pushes may go. They take a third of a chat's flood allowance, and leave the rest to
lines and to the mailbox."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Self

from relay.protocol.pacing import backoff
from relay.store.database import Database

BURST = 5
PRIVATE_SECONDS = 3.0
GROUP_SECONDS = 9.0
LONGEST_BACKOFF = 60.0


@dataclass(frozen=True)
class Pace:
    """One chat's allowance, shared by all processes. `rested` is when a whole burst is back."""

    chat: int
    noted: float = 0
    rested: float = 0
    failures: int = 0
    problem: str | None = None

    @classmethod
    def load(cls, db: Database, chat: int, now: float) -> Self:
        row = db.one("SELECT * FROM push_pace WHERE chat = ?", (chat,))
        # A clock that was set back must not silence the chat until it has caught up.
        return cls(**row) if row and row["noted"] <= now + PRIVATE_SECONDS else cls(chat)

    def save(self, db: Database) -> None:
        db.insert("push_pace", asdict(self), on_conflict="REPLACE")

    @property
    def interval(self) -> float:
        return GROUP_SECONDS if self.chat < 0 else PRIVATE_SECONDS

    def allowed(self, now: float) -> int:
        """Return how many messages may go at once."""
        return max(0, BURST - math.ceil(max(0, self.rested - now) / self.interval))

    def next_try(self) -> float:
        """Return when the daemon should send what is waiting."""
        pause = backoff(self.failures, first=1, longest=LONGEST_BACKOFF) if self.failures else 0
        return max(self.rested - (BURST - 1) * self.interval, self.noted + pause)

    def spent(self, now: float) -> Self:
        rested = max(self.rested, now) + self.interval
        return replace(self, noted=now, rested=rested)

    def answered(self) -> Self:
        return replace(self, failures=0, problem=None)

    def failed(self, now: float, problem: str) -> Self:
        return replace(self, noted=now, failures=self.failures + 1, problem=problem)

    def flooded(self, now: float, seconds: float) -> Self:
        rested = max(self.rested, now + seconds + (BURST - 1) * self.interval)
        return replace(self.answered(), noted=now, rested=rested)
