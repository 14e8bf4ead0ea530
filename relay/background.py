"""Long work in the daemon, which outlives a reload of the settings and ends with the daemon.

A change of the settings restarts every task, and must not kill a backup or a handler half way.
"""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

STOP_SECONDS = 5.0

T = TypeVar("T")
_under_way: dict[asyncio.Future[Any], threading.Event] = {}


def start(work: Callable[[threading.Event], T]) -> asyncio.Future[T]:
    """Call `work` with the event that asks it to stop. Cancelling the result leaves it running."""
    # A thread of its own, since a few long jobs would use up the pool that the daemon shares.
    stop, pool = threading.Event(), ThreadPoolExecutor(1)
    running = asyncio.wrap_future(pool.submit(work, stop))
    pool.shutdown(wait=False)
    _under_way[running] = stop
    running.add_done_callback(_under_way.pop)
    return asyncio.shield(running)


async def stop_all() -> None:
    """Ask all the work to stop, and give it a moment to end its programs and record that."""
    for stop in _under_way.values():
        stop.set()
    if _under_way:
        await asyncio.wait(_under_way, timeout=STOP_SECONDS)
