"""Threads for a request's slow work."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


class Workers:
    """Runs so many calls at once. Unlike a pool's, its threads never hold up the daemon's exit."""

    def __init__(self, most: int) -> None:
        self._room = asyncio.Semaphore(most)

    async def run(self, work: Callable[[], T]) -> T:
        result: Future[T] = Future()

        def attempt() -> None:
            if result.set_running_or_notify_cancel():
                try:
                    result.set_result(work())
                except Exception as error:
                    result.set_exception(error)

        async with self._room:
            threading.Thread(target=attempt, daemon=True).start()
            return await asyncio.wrap_future(result)
