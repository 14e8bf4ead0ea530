"""The page's two WebSockets: one says that the work has changed, and one carries the log."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress

from aiohttp import web

from relay.errors import RelayError
from relay.faces.web.bodies import read_query
from relay.features.notifications.api import log_filter, log_news
from relay.runtime import Runtime
from relay.system import runner

# A heartbeat, since a browser hides WebSocket pings from its page. It also makes the page reload
# what no commit announces, such as a file in an inbox.
HEARTBEAT_SECONDS = 10.0
# A storm reaches the page in a few batches a second.
GATHER_SECONDS = 0.3

Feed = Callable[[web.WebSocketResponse], Awaitable[None]]


async def changes(rt: Runtime, request: web.Request) -> web.WebSocketResponse:
    """Send an empty object whenever the page should load its view again."""

    async def feed(socket: web.WebSocketResponse) -> None:
        with rt.db.signal(
            *(table for each in rt.features for table in each.page_tables)
        ) as changed:
            while True:
                await socket.send_json({})
                await asyncio.sleep(GATHER_SECONDS)
                await changed.wait(HEARTBEAT_SECONDS)

    return await _serve(request, feed)


async def notifications(rt: Runtime, request: web.Request) -> web.WebSocketResponse:
    """Send what is newer than the client's `cursor`, and then whatever is logged."""
    query = read_query(request)
    given = query.pop("cursor", None)
    if given is not None and not re.fullmatch("[0-9]{1,18}", given):
        raise RelayError("cursor: give the one from the last message.", field="cursor")
    wanted = log_filter(rt, query)

    async def feed(socket: web.WebSocketResponse) -> None:
        cursor, is_due = int(given) if given else None, True
        with rt.db.signal("notifications") as changed:
            while True:
                update = await runner.READS.run(log_news, rt, wanted, cursor)
                if is_due or update["notifications"]:
                    await socket.send_json(update)
                cursor = update["cursor"]
                await asyncio.sleep(GATHER_SECONDS)
                is_due = not await changed.wait(HEARTBEAT_SECONDS)

    return await _serve(request, feed)


async def _serve(request: web.Request, feed: Feed) -> web.WebSocketResponse:
    socket = web.WebSocketResponse(
        heartbeat=3 * HEARTBEAT_SECONDS, timeout=1, compress=False, max_msg_size=1024
    )
    await socket.prepare(request)
    tasks = asyncio.ensure_future(feed(socket)), asyncio.create_task(_drain(socket))
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        with suppress(ConnectionError):
            done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
        await socket.close()
    return socket


async def _drain(socket: web.WebSocketResponse) -> None:
    async for _ in socket:  # Reading is what notices a pong, or the end.
        pass
