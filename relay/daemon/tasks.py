"""The daemon's own tasks, which belong to no feature."""

import asyncio

from relay.errors import RelayError
from relay.faces.web import server
from relay.runtime import Runtime
from relay.settings.routing import bot_of
from relay.sync import direct, retention
from relay.system import runner
from relay.system.connections import IDLE_SECONDS
from relay.tasks import Task
from relay.telegram.failures import Refused

TELEGRAM = "telegram"


async def keep_warm(rt: Runtime) -> None:
    """Keep a connection open for the next send, which also tells whether Telegram answers."""
    while True:
        try:
            bot = bot_of(rt.settings.require_device(), rt.settings)
            await runner.run(rt.poster.call, bot, "getMe", timeout=8)
        except RelayError as error:
            rt.health.failed(TELEGRAM, error)
            await asyncio.sleep(IDLE_SECONDS if isinstance(error, Refused) else 3)
        else:
            rt.health.succeeded(TELEGRAM)
            await asyncio.sleep(IDLE_SECONDS * 0.6)


TASKS: tuple[Task, ...] = (
    Task("connection", keep_warm, online=True),
    Task("outbox", retention.run),
    Task("direct lane", direct.run, online=True),
    Task("http", server.run),
)
