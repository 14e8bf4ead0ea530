"""What the daemon does for messages."""

import asyncio
from collections.abc import Awaitable, Callable

from relay.features.messages import pending_files, store
from relay.features.messages.holding import confirmation, restoration
from relay.features.messages.orders import cancellation, expiry
from relay.features.messages.receiving import downloads, readers
from relay.features.messages.sending import departures
from relay.runtime import Runtime
from relay.sync.exchange import Exchange
from relay.system import runner
from relay.tasks import Task

LOOK_SECONDS = 1.0
# How long deadlines wait for peers that cannot be read.
READ_SECONDS = 30.0


async def _recover(rt: Runtime) -> None:
    while True:
        await runner.run(departures.fail_abandoned, rt)
        await runner.run(readers.record_marks, rt)
        await runner.run(cancellation.confirm_abandoned_stops, rt)
        await asyncio.sleep(30)


async def finish_sends(rt: Runtime) -> None:
    """Wait until no caller is waiting for Telegram to accept a line."""
    while departures.is_posting(rt):
        await runner.run(departures.fail_abandoned, rt)
        await asyncio.sleep(0.05)


TASKS: tuple[Task, ...] = (
    Task("recovery", _recover),
    Task("restored commands", restoration.consult_senders),
    Task("held orders", confirmation.keep),
    Task("files", downloads.run),
)


async def judge_deadlines(rt: Runtime, read_peers: Callable[[float], Awaitable[object]]) -> None:
    """Read the peers before expiring anything: its result may be waiting there."""
    await runner.run(pending_files.mirror_all, rt)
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


LATE_TASKS: tuple[Task, ...] = (
    Task("deadlines", lambda rt: judge_deadlines(rt, rt.need(Exchange).read_peers)),
)
