"""The log of the calls that arrived."""

from collections import Counter, deque
from dataclasses import dataclass

from relay.sandbox.telegram.refusals import Json

CALLS_KEPT = 20_000


@dataclass(slots=True)
class Call:
    """One request. `bot` is None for an unknown token, and `status` until there is an answer."""

    method: str
    bot: str | None
    params: Json
    at: float
    size: int = 0  # of its body, in bytes
    status: int | None = None


class CallLog:
    """The latest calls, and a count of all. Callers hold the world's lock."""

    def __init__(self) -> None:
        self._latest: deque[Call] = deque(maxlen=CALLS_KEPT)
        self._counts: Counter[tuple[str | None, str | None]] = Counter()

    def add(self, call: Call) -> None:
        self._latest.append(call)
        self._counts.update({(m, b) for m in (call.method, None) for b in (call.bot, None)})

    def select(self, method: str | None, bot: str | None) -> list[Call]:
        """The calls that are still kept, oldest first. None matches any."""
        return [
            call
            for call in self._latest
            if method in (None, call.method) and bot in (None, call.bot)
        ]

    def count(self, method: str | None, bot: str | None) -> int:
        """How many calls there have ever been. None matches any."""
        return self._counts[method, bot]
