"""Group commit: many small writes share one sync of the disk."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from relay.errors import StoreError
from relay.store.database import Database

T = TypeVar("T")
LARGEST_GROUP = 256
# A request takes about this many turns of the loop to get from its socket to `commit`.
_QUIET_TURNS = 3


class Committer:
    """Runs the writes that arrived during one commit together, in the next one."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._waiting: list[tuple[Callable[[], Any], asyncio.Future[Any]]] = []
        self._task: asyncio.Task[None] | None = None

    async def commit(self, write: Callable[[], T]) -> T:
        """Run `write` in a thread, and return its result once it is on disk.

        A write that raises is undone alone, and its neighbours stand.
        """
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append((write, future))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        return await future

    async def _drain(self) -> None:
        while self._waiting:
            await self._gather()
            group = self._waiting[:LARGEST_GROUP]
            del self._waiting[:LARGEST_GROUP]
            try:
                outcomes = await asyncio.to_thread(self._run, [write for write, _ in group])
            except Exception as error:
                outcomes = [(None, error)] * len(group)
            for (_, future), (result, failure) in zip(group, outcomes, strict=True):
                if future.done():
                    continue
                if failure is None:
                    future.set_result(result)
                else:
                    future.set_exception(failure)

    async def _gather(self) -> None:
        """Let the writes that are already on their way join this group. It sets no timer."""
        quiet = 0
        while quiet < _QUIET_TURNS and (size := len(self._waiting)) < LARGEST_GROUP:
            await asyncio.sleep(0)
            quiet = quiet + 1 if len(self._waiting) == size else 0

    def _run(self, writes: list[Callable[[], Any]]) -> list[tuple[Any, Exception | None]]:
        outcomes: list[tuple[Any, Exception | None]] = []
        with self._db.transaction():
            for write in writes:
                try:
                    with self._db.transaction():
                        outcomes.append((write(), None))
                except StoreError:
                    raise  # SQLite may have undone the whole group.
                except Exception as error:
                    outcomes.append((None, error))
        return outcomes
