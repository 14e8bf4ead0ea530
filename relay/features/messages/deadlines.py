"""The daemon's task that expires what is overdue."""

import asyncio
from collections.abc import Awaitable, Callable

from relay.features.messages import expiry, store
from relay.runtime import Runtime
from relay.sync.exchange import Exchange
from relay.system import runner
from relay.tasks import Task

LOOK_SECONDS = 1.0
# How long deadlines wait for peers that cannot be read.
READ_SECONDS = 30.0


async def judge_deadlines(rt: Runtime, read_peers: Callable[[float], Awaitable[object]]) -> None:
    """Read the peers before expiring anything: its result may be waiting there."""
    await runner.run(store.mirror_all, rt)
    await read_peers(READ_SECONDS)
    await runner.run(expiry.report_expired, rt)
    while True:
        await asyncio.sleep(LOOK_SECONDS)
        now = rt.now()
        if (store.next_deadline(rt) or now) < now:
            await read_peers(READ_SECONDS)
            # If the machine's clock has just been set, that reading has also corrected the time.
            await runner.run(expiry.expire_overdue, rt, min(now, rt.now()))
            await runner.run(expiry.report_expired, rt)


TASKS = (Task("deadlines", lambda rt: judge_deadlines(rt, rt.need(Exchange).read_peers)),)
