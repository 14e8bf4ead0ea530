"""What the daemon does for messages."""

import asyncio

from relay.features.messages import (
    cancellation,
    confirmation,
    departures,
    downloads,
    handover,
    restoration,
)
from relay.runtime import Runtime
from relay.system import runner
from relay.tasks import Task


async def _recover(rt: Runtime) -> None:
    while True:
        await runner.run(departures.fail_abandoned, rt)
        await runner.run(handover.record_marks, rt)
        await runner.run(cancellation.confirm_abandoned_stops, rt)
        await asyncio.sleep(30)


async def finish_sends(rt: Runtime) -> None:
    """Wait until no caller is waiting for Telegram to accept a line."""
    while departures.is_posting(rt):
        await runner.run(departures.fail_abandoned, rt)
        await asyncio.sleep(0.05)


TASKS = (
    Task("recovery", _recover),
    Task("restored commands", restoration.consult_senders),
    Task("held orders", confirmation.keep),
    Task("files", downloads.run),
)
