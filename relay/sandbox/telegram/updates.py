"""One bot's queue of updates, and the long poll on it."""

import random
import threading
from collections import deque
from typing import NamedTuple

from relay.sandbox.telegram.clock import Clock
from relay.sandbox.telegram.refusals import Json, conflict

LIFETIME = 24 * 3600
IDLE_BEFORE_RENUMBERING = 7 * 24 * 3600
MAX_TIMEOUT = 50
MAX_LIMIT = 100
RIVAL_POLLER = "other getUpdates request; make sure that only one bot instance is running"


class _Pending(NamedTuple):
    id: int
    until: float
    body: Json


class Updates:
    """The updates that no client has confirmed. Callers hold the lock behind `changed`."""

    def __init__(self, clock: Clock, changed: threading.Condition, dice: random.Random) -> None:
        self.allowed: list[str] = []
        self._clock = clock
        self._changed = changed
        self._dice = dice
        self._pending: deque[_Pending] = deque()
        self._last_id = 500_000_000
        self._last_at = clock.now()
        self._turn = 0
        self._terminated_by = RIVAL_POLLER

    def count(self) -> int:
        self._expire()
        return len(self._pending)

    def offer(self, kind: str, content: Json, lifetime: float = LIFETIME) -> None:
        """Queue an update, if the bot's `allowed_updates` lets its kind in."""
        if not self.allowed or kind in self.allowed:
            self.add({kind: content}, lifetime)

    def add(self, body: Json, lifetime: float = LIFETIME) -> int:
        """Queue an update under the next id, and return the id."""
        self._expire()
        now = self._clock.now()
        if now - self._last_at > IDLE_BEFORE_RENUMBERING:
            # Telegram may go either way. Down is the way that breaks clients.
            self._last_id = self._dice.randint(self._last_id // 4, self._last_id // 2)
        self._last_id += 1
        self._last_at = now
        self._pending.append(_Pending(self._last_id, now + lifetime, body))
        self._changed.notify_all()
        return self._last_id

    def clear(self) -> None:
        self._pending.clear()

    def terminate_poll(self, by: str = RIVAL_POLLER) -> None:
        """End the poll that is waiting, if there is one, with a 409."""
        self._turn += 1
        self._terminated_by = by
        self._changed.notify_all()

    def poll(self, offset: int, limit: int, timeout: float) -> list[Json]:
        """Confirm what `offset` says, then return the rest, waiting for some if need be."""
        self._expire()
        while self._pending and (self._pending[0].id < offset or 0 < -offset < len(self._pending)):
            self._pending.popleft()
        self.terminate_poll()
        turn = self._turn
        self._changed.wait_for(
            lambda: self._pending or self._turn != turn, min(timeout, MAX_TIMEOUT)
        )
        if self._turn != turn and not self._pending:
            raise conflict(f"terminated by {self._terminated_by}")
        batch = zip(range(min(max(limit, 1), MAX_LIMIT)), self._pending, strict=False)
        return [{**update.body, "update_id": update.id} for _, update in batch]

    def _expire(self) -> None:
        now = self._clock.now()
        self._pending = deque(update for update in self._pending if update.until >= now)
