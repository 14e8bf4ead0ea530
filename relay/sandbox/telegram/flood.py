"""One bot's flood limits."""

import math
from collections import defaultdict, deque

from relay.sandbox.telegram.refusals import too_many_requests


class _Bucket:
    """Lets a burst through, and after it one message a second."""

    BURST = 10

    def __init__(self) -> None:
        self._full_at = -math.inf

    def wait(self, now: float) -> float:
        return self._full_at - now - (self.BURST - 1)

    def spend(self, now: float) -> None:
        self._full_at = max(self._full_at, now) + 1


class _Window:
    """Lets so many messages through in any span of so many seconds."""

    def __init__(self, messages: int, seconds: float) -> None:
        self._seconds = seconds
        self._times = deque([-math.inf] * messages, maxlen=messages)

    def wait(self, now: float) -> float:
        return self._times[0] + self._seconds - now

    def spend(self, now: float) -> None:
        self._times.append(now)


class Allowance:
    """What a bot may still send or edit: in each chat, in each group, and overall."""

    def __init__(self) -> None:
        self._overall = _Window(30, seconds=1)
        self._chats: defaultdict[int, _Bucket] = defaultdict(_Bucket)
        self._groups: defaultdict[int, _Window] = defaultdict(lambda: _Window(20, seconds=60))

    def spend(self, chat_id: int, now: float) -> None:
        """Count one message, or refuse it with a 429, which costs nothing."""
        limits: list[_Bucket | _Window] = [self._overall, self._chats[chat_id]]
        if chat_id < 0:
            limits.append(self._groups[chat_id])
        wait = max(limit.wait(now) for limit in limits)
        if wait > 0:
            raise too_many_requests(math.ceil(wait))
        for limit in limits:
            limit.spend(now)
