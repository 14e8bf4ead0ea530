"""How fast the post queue may post to one chat of one bot.

It takes a third of Telegram's allowance, and leaves the rest to plain sends and the mailbox. The
more urgent a post is, the more of a burst it may use, so the others never spend all of it.
"""

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

from relay.protocol.pacing import Bucket, backoff
from relay.protocol.times import MINUTE

PRIVATE_SECONDS, GROUP_SECONDS = 3.0, 9.0
# How far beyond the budget the correction of a card may go.
OVERDRAFT = 8


def new_budget() -> Bucket:
    """Return what one chat's cards and its mailbox share, since Telegram punishes steady editing.

    A card waits for it, and the mailbox only spends from it. An hour thus holds at most 360 calls,
    this burst, the overdraft and the mailbox's own burst of 60, which is under 8 a minute.
    """
    return Bucket(50, 10)


class Priority(IntEnum):
    """The order in which waiting posts leave. The numbers are stored."""

    QUESTION = 10
    ANSWER = 20
    CRITICAL = 25
    PUSH = 30
    LINE = 40
    EDIT = 50
    REACTION = 60

    @property
    def burst(self) -> int:
        return {10: 8, 20: 7, 25: 6, 30: 5, 40: 5, 50: 3, 60: 1}[self]


@dataclass(frozen=True)
class Limiter:
    """Times are by the machine's clock, since all of its processes share one limiter."""

    bot: int
    chat: int
    noted: float = 0
    rested: float = 0  # when a whole burst is allowed again
    flood_ends: float = 0
    retry_at: float = 0
    failures: int = 0  # in a row, for causes that may pass
    problem: str | None = None

    @property
    def interval(self) -> float:
        return GROUP_SECONDS if self.chat < 0 else PRIVATE_SECONDS

    def allowed(self, priority: Priority, now: float) -> int:
        """Return how many posts may go at once."""
        used = math.ceil(max(0, self.rested - now) / self.interval)
        return 0 if now < self.flood_ends else max(0, priority.burst - used)

    def next_try(self, priority: Priority) -> float:
        free = self.rested - (priority.burst - 1) * self.interval
        return max(free, self.flood_ends, self.retry_at)

    def spent(self, now: float, senders: int = 1) -> Self:
        """A recent flood wait suggests that the other `senders` post here too, so all share."""
        cost = self.interval * (senders if now < self.flood_ends + MINUTE else 1)
        return replace(self, noted=now, rested=max(self.rested, now) + cost)

    def answered(self) -> Self:
        return replace(self, retry_at=0, failures=0, problem=None)

    def failed(self, now: float, problem: str, *, uncertain: bool) -> Self:
        """Each uncertain try may show in the chat, so those slow down further."""
        pause = backoff(self.failures + 1, first=1, longest=30 if uncertain else 5)
        return replace(self, retry_at=now + pause, failures=self.failures + 1, problem=problem)

    def flooded(self, now: float, seconds: float) -> Self:
        """When the wait is over, one ordinary post may go, and no burst."""
        rested = now + seconds + (Priority.LINE.burst - 1) * self.interval
        return replace(self.answered(), flood_ends=now + seconds, rested=max(self.rested, rested))
