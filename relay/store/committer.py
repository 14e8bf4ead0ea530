"""Group commit: many small writes share their statements, and one sync of the disk."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

from relay.errors import StoreError
from relay.store.database import Busy, Database
from relay.system import runner

Q = TypeVar("Q")
R = TypeVar("R")
LARGEST_GROUP = 256
QUICK_SECONDS = 0.005
# A quick commit says little about the disk once this many times `QUICK_SECONDS` have passed.
_TRUSTED_FOR = 20
# A request takes about this many turns of the loop to get from its socket to `commit`.
_QUIET_TURNS = 3


class Committer(Generic[Q, R]):
    """Hands the items that arrived during one commit to `write` together, in the next one.

    Commits run in a thread. But going there and back costs a sixth of a storm's throughput, so
    one that closely follows a quick one runs on the event loop, if nobody else is writing.
    """

    def __init__(
        self, db: Database, write: Callable[[list[Q]], list[R]], quick: float = QUICK_SECONDS
    ) -> None:
        self._db, self._write, self._quick = db, write, quick
        self._waiting: list[tuple[Q, asyncio.Future[R]]] = []
        self._task: asyncio.Task[None] | None = None
        self._quick_until = 0.0

    async def commit(self, item: Q) -> R:
        """Return an item's result once it is on disk. If it fails, its neighbours stand."""
        future: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        return await future

    async def _drain(self) -> None:
        while self._waiting:
            await self._gather()
            group = self._waiting[:LARGEST_GROUP]
            del self._waiting[:LARGEST_GROUP]
            await self._settle(group)

    async def _gather(self) -> None:
        """Let the items that are already on their way join this group. It sets no timer."""
        quiet = 0
        while quiet < _QUIET_TURNS and (size := len(self._waiting)) < LARGEST_GROUP:
            await asyncio.sleep(0)
            quiet = quiet + 1 if len(self._waiting) == size else 0

    async def _settle(self, group: list[tuple[Q, asyncio.Future[R]]]) -> None:
        try:
            results = await self._store([item for item, _ in group])
        except Exception as error:
            for item, future in group:
                if len(group) > 1 and not isinstance(error, StoreError):
                    await self._settle([(item, future)])  # Alone, only the one at fault fails.
                elif not future.done():
                    future.set_exception(error)
        else:
            for (_, future), result in zip(group, results, strict=True):
                if not future.done():
                    future.set_result(result)

    async def _store(self, items: list[Q]) -> list[R]:
        if time.monotonic() < self._quick_until:
            with suppress(Busy):
                return self._run(items, wait=False)
        return await runner.run(self._run, items, wait=True)

    def _run(self, items: list[Q], *, wait: bool) -> list[R]:
        started, self._quick_until = time.monotonic(), 0.0
        with self._db.transaction(wait=wait):
            results = self._write(items)
        if time.monotonic() - started < self._quick:
            self._quick_until = started + _TRUSTED_FOR * self._quick
        return results
