"""The server's guard against doing one action twice."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Hashable
from typing import Any

from relay.protocol.times import MINUTE

# Longer than any double click.
SAME_SECONDS = 1.5
CALL_SECONDS = 30 * MINUTE
Answer = dict[str, Any]


class Repeats:
    """A repeat gets the first call's answer. A failed call is forgotten, so it can be tried again.

    A call is a repeat if it has the same `Call-Id`, or if it asks for the same as one that is
    still running or has only just ended.
    """

    def __init__(self) -> None:
        self._running: dict[Hashable, asyncio.Task[Answer]] = {}
        self._by_id: dict[str, tuple[float, Answer]] = {}
        self._last: tuple[Hashable, float, Answer] = None, 0, {}

    async def once(
        self, call_id: str, what: Hashable, act: Callable[[], Coroutine[None, None, Answer]]
    ) -> Answer:
        now, (last, ended, answer) = time.monotonic(), self._last
        self._by_id = {key: kept for key, kept in self._by_id.items() if kept[0] > now}
        if call_id in self._by_id:
            return self._by_id[call_id][1]
        if what == last and now - ended < SAME_SECONDS:
            return answer
        if what not in self._running:
            self._running[what] = asyncio.create_task(self._run(call_id, what, act))
        # The action goes on if its browser leaves.
        return await asyncio.shield(self._running[what])

    async def _run(
        self, call_id: str, what: Hashable, act: Callable[[], Coroutine[None, None, Answer]]
    ) -> Answer:
        try:
            answer = await act()
        finally:
            del self._running[what]
        self._last = what, time.monotonic(), answer
        self._by_id[call_id] = time.monotonic() + CALL_SECONDS, answer
        return answer
