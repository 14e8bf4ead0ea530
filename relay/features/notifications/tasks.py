"""The daemon's share of the work: the search index, and the counts of repeats in the chat."""

import asyncio

from relay.faces.chat import listening
from relay.features.notifications import pushes, store
from relay.runtime import Runtime
from relay.store.changes import Signal
from relay.system import runner
from relay.tasks import Task

# Debounce, so that a burst of commits causes one pass.
GATHER_SECONDS = 0.25
LONGEST_INDEX_WAIT = 10.0
COUNT_SECONDS = 2.0


async def _index(rt: Runtime) -> None:
    with rt.db.signal("notifications") as changed:
        while True:
            more = await runner.run(store.index_some, rt.db)
            if await changed.wait(0 if more else None):
                await _lull(changed)


async def _lull(changed: Signal) -> None:
    """Wait for producers to pause. They come first, and a search indexes what it finds missing."""
    for _ in range(round(LONGEST_INDEX_WAIT / GATHER_SECONDS)):
        await asyncio.sleep(GATHER_SECONDS)
        if not await changed.wait(0):
            return


async def _count(rt: Runtime) -> None:
    with rt.db.signal("folds") as changed:
        while True:
            heard = listening.state(rt) == "listening"
            await runner.run(pushes.show_counts, rt, with_buttons=heard)
            await changed.wait()
            await asyncio.sleep(COUNT_SECONDS)


TASKS: tuple[Task, ...] = (Task("notifications", _index), Task("repeats", _count))
