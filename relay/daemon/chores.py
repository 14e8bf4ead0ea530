"""The daemon's small tasks, which belong to no one feature."""

import asyncio
import threading
from collections.abc import Awaitable, Callable

from relay.errors import RelayError
from relay.messaging import outgoing, pending, reading, upkeep
from relay.notifications.alerts import raise_alert
from relay.operations import remote
from relay.runtime import Runtime
from relay.settings.routing import bot_of
from relay.telegram.connections import IDLE_SECONDS
from relay.telegram.failures import Refused

TELEGRAM = "telegram"
DEADLINE_SECONDS = 1.0
# How long deadlines wait for peers that cannot be read.
CATCH_UP_SECONDS = 30.0


async def keep_warm(rt: Runtime) -> None:
    """Keep a connection open for the next send, which also tells whether Telegram answers."""
    while True:
        try:
            bot = bot_of(rt.settings.require_device(), rt.settings)
            await asyncio.to_thread(rt.poster.call, bot, "getMe", timeout=8)
        except RelayError as error:
            rt.health.failed(TELEGRAM, error)
            await asyncio.sleep(IDLE_SECONDS if isinstance(error, Refused) else 3)
        else:
            rt.health.succeeded(TELEGRAM)
            await asyncio.sleep(IDLE_SECONDS * 0.6)


async def judge_deadlines(rt: Runtime, catch_up: Callable[[float], Awaitable[None]]) -> None:
    """Expire what is overdue, but only after reading the peers: its result may be waiting."""
    await asyncio.to_thread(pending.refresh_all, rt)
    await catch_up(CATCH_UP_SECONDS)
    await asyncio.to_thread(upkeep.report_expired, rt)
    while True:
        await asyncio.sleep(DEADLINE_SECONDS)
        now = rt.now()
        if (upkeep.next_deadline(rt) or now) < now:
            await catch_up(CATCH_UP_SECONDS)
            # If the machine's clock has just been set, that reading has also corrected the time.
            await asyncio.to_thread(upkeep.expire_overdue, rt, min(now, rt.now()))
            await asyncio.to_thread(upkeep.report_expired, rt)


async def recover_sends(rt: Runtime) -> None:
    while True:
        await asyncio.to_thread(outgoing.fail_abandoned, rt)
        await asyncio.to_thread(reading.record_receipts, rt)
        await asyncio.sleep(30)


async def answer_calls(rt: Runtime) -> None:
    """Run other devices' calls, each in a thread of its own, since one may wait for long."""
    with rt.db.signal("calls") as changed:
        while True:
            await asyncio.to_thread(_start_calls, rt)
            await changed.wait()


def _start_calls(rt: Runtime) -> None:
    for call in remote.start_due_calls(rt):
        threading.Thread(target=remote.run_call, args=(rt, *call), daemon=True).start()


class Alerts:
    """Takes alerts from inside transactions and lanes, where nothing may wait for Telegram."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._queue: asyncio.Queue[tuple[str, str, str]] = asyncio.Queue()

    def add(self, title: str, body: str, once: str) -> None:
        self._loop.call_soon_threadsafe(self._queue.put_nowait, (title, body, once))

    async def run(self, rt: Runtime) -> None:
        while True:
            title, body, once = await self._queue.get()
            await asyncio.to_thread(raise_alert, rt, title, body, source="relay:sync", once=once)
