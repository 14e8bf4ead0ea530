"""The page's two WebSockets: one says that the work has changed, and one carries the log."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from aiohttp import web

from relay.errors import RelayError
from relay.faces.web.bodies import read_query
from relay.features.notifications import operations as notify
from relay.features.notifications import store
from relay.features.page.views.log import listing
from relay.operations.dispatch import parse
from relay.runtime import Runtime
from relay.system import runner

# A browser hides pings from its page, which must tell quiet from dead. This is also how the page
# comes to see what no commit announces, such as a file in an inbox.
HEARTBEAT_SECONDS = 10.0
# A storm reaches the page in a few batches a second.
GATHER_SECONDS = 0.3
_TABLES = (
    *("messages", "questions", "agents", "rosters", "runs", "peers"),
    *("checks", "job_runs", "mutes", "subscriptions"),
)

Feed = Callable[[web.WebSocketResponse], Awaitable[None]]


async def changes(rt: Runtime, request: web.Request) -> web.WebSocketResponse:
    """Send an empty object whenever the page should load its view again."""

    async def feed(socket: web.WebSocketResponse) -> None:
        with rt.db.signal(*_TABLES) as changed:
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
    wanted = notify.log_filter(rt, parse(notify.notification_recent.request, query))

    async def feed(socket: web.WebSocketResponse) -> None:
        cursor, is_due = int(given) if given else None, True
        with rt.db.signal("notifications") as changed:
            while True:
                update = await runner.READS.run(_update, rt, wanted, cursor)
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


def _update(rt: Runtime, wanted: store.Filter, cursor: int | None) -> dict[str, Any]:
    """With `reset`, these do not join up with what the client has, and replace it."""
    last = store.last_position(rt.db)
    wanted = replace(wanted, before=last + 1)
    is_known = cursor is not None and cursor <= last  # Else this is another database.
    news = listing(rt, replace(wanted, after=cursor or 0)) if is_known else None
    page = listing(rt, wanted) if news is None or news.more else news
    return page.model_dump(mode="json") | {"cursor": last, "reset": page is not news}
