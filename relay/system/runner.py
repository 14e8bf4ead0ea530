"""The one way to take blocking work off the event loop.

Its threads are bounded, and divided into shares, so that one kind of work cannot starve another.
"""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar

STOP_SECONDS = 5.0

P = ParamSpec("P")
T = TypeVar("T")


class Share:
    """At most so many threads. Work that finds them all busy waits its turn."""

    def __init__(self, name: str, threads: int) -> None:
        self.pool = ThreadPoolExecutor(threads, name)

    def run(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> asyncio.Future[T]:
        """Cancelling the result drops work that has not begun, and lets any other finish."""
        return asyncio.wrap_future(self.pool.submit(work, *args, **kwargs))


# The daemon's own steps: lanes, queues and upkeep.
TASKS = Share("tasks", 32)
# What callers ask for. One that writes may wait for Telegram, and one that reads never does.
WRITES, READS = Share("writes", 64), Share("reads", 8)
# Hooks, jobs and handlers, which last as long as the user's program does.
_PROGRAMS = Share("programs", 64)

run = TASKS.run

_under_way: dict[asyncio.Future[Any], threading.Event] = {}


def start(work: Callable[[threading.Event], T]) -> asyncio.Future[T]:
    """Begin long work, which gets the event that asks it to stop.

    Cancelling the result leaves it running: a change of the settings restarts every task, and
    must not kill a backup half way.
    """
    stop = threading.Event()
    running = _PROGRAMS.run(work, stop)
    _under_way[running] = stop
    running.add_done_callback(_under_way.pop)
    return asyncio.shield(running)


async def stop_all() -> None:
    """Ask all long work to stop, and give it a moment to end its programs and record that."""
    for stop in _under_way.values():
        stop.set()
    if _under_way:
        await asyncio.wait(_under_way, timeout=STOP_SECONDS)
