"""Group commit: many small writes share their statements, and one sync of the disk."""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

from relay.errors import StoreError
from relay.store.database import Database
from relay.system import runner

Q = TypeVar("Q")
R = TypeVar("R")
LARGEST_GROUP = 256
# A request takes about this many turns of the loop to get from its socket to `commit`.
_QUIET_TURNS = 3


class Committer(Generic[Q, R]):
    """Hands the items that arrived during one commit to `write` together, in the next one."""

    def __init__(self, db: Database, write: Callable[[list[Q]], list[R]]) -> None:
        self._db, self._write = db, write
        self._waiting: list[tuple[Q, asyncio.Future[R]]] = []
        self._task: asyncio.Task[None] | None = None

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
            results = await runner.run(self._store, [item for item, _ in group])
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

    def _store(self, items: list[Q]) -> list[R]:
        with self._db.transaction():
            return self._write(items)
