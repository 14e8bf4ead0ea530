"""The daemon's share of the work: pushes that had to wait, and the search index."""

import asyncio

from relay.features.notifications import pushes, store
from relay.runtime import Runtime
from relay.store.changes import Signal
from relay.system import runner
from relay.tasks import Task

# The loop's clock stops while the lid is shut, so no wait is longer than this.
LONGEST_WAIT = 30.0
# Changes are gathered for a moment, so a storm costs one look and not one for each commit.
GATHER_SECONDS = 0.25
LONGEST_INDEX_WAIT = 10.0


async def run(rt: Runtime) -> None:
    """Work until cancelled."""
    async with asyncio.TaskGroup() as group:
        group.create_task(_push(rt))
        group.create_task(_index(rt))


async def _push(rt: Runtime) -> None:
    with rt.db.signal("notifications", "push_pace") as changed:
        while True:
            due = await runner.run(pushes.send_due, rt)
            await changed.wait(None if due is None else min(due, LONGEST_WAIT))
            await asyncio.sleep(GATHER_SECONDS)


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


TASKS = (Task("notifications", run),)
