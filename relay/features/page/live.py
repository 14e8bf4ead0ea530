"""The WebSocket that keeps a list of notifications up to date, with no gap across reconnects."""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from aiohttp import web

from relay.errors import RelayError
from relay.faces.web.bodies import read_query
from relay.features.notifications import operations as notify
from relay.features.notifications import store
from relay.features.notifications.model import Notification
from relay.features.page import markdown
from relay.operations.dispatch import parse
from relay.runtime import Runtime
from relay.system import runner

PAGE_SIZE = 50
HEARTBEAT_SECONDS = 25.0
# A storm reaches the page in a few batches a second.
GATHER_SECONDS = 0.2
_START_CHARACTERS = 700
_START_LINES = 12


async def serve(rt: Runtime, request: web.Request) -> web.WebSocketResponse:
    """Send what is newer than the client's `cursor`, and then whatever is logged."""
    query = read_query(request)
    cursor = query.pop("cursor", None)
    if cursor is not None and not re.fullmatch("[0-9]{1,18}", cursor):
        raise RelayError("cursor: give the one from the last message.", field="cursor")
    wanted = notify.log_filter(rt, parse(notify.notification_recent.request, query))
    socket = web.WebSocketResponse(
        heartbeat=HEARTBEAT_SECONDS, timeout=1, compress=False, max_msg_size=1024
    )
    await socket.prepare(request)
    feed = asyncio.create_task(_feed(rt, socket, wanted, int(cursor) if cursor else None))
    drain = asyncio.create_task(_drain(socket))
    try:
        done, _ = await asyncio.wait((feed, drain), return_when=asyncio.FIRST_COMPLETED)
        with suppress(ConnectionError):
            done.pop().result()
    finally:
        feed.cancel()
        drain.cancel()
        await socket.close()
    return socket


def listing(rt: Runtime, wanted: store.Filter) -> dict[str, Any]:
    """Return one page of a list. `more` says that it stops short of the oldest that is wanted."""
    found = store.newest(rt.db, wanted, PAGE_SIZE + 1)
    shown = [_brief(notification) for notification in found[:PAGE_SIZE]]
    return {"notifications": shown, "more": len(found) > PAGE_SIZE}


async def _drain(socket: web.WebSocketResponse) -> None:
    async for _ in socket:  # Reading is what notices a pong, or the end.
        pass


async def _feed(
    rt: Runtime,
    socket: web.WebSocketResponse,
    wanted: store.Filter,
    cursor: int | None,
) -> None:
    with rt.db.signal("notifications") as changed:
        news = True  # The first message goes out even if it is empty.
        while True:
            update = await runner.READS.run(_update, rt, wanted, cursor)
            if news or update["notifications"]:
                await socket.send_json(update)
            cursor, news = update["cursor"], False
            while not await changed.wait(HEARTBEAT_SECONDS):
                # A browser hides pings from its page, which must tell quiet from dead.
                await socket.send_json(update | {"notifications": [], "reset": False})
            await asyncio.sleep(GATHER_SECONDS)


def _update(rt: Runtime, wanted: store.Filter, cursor: int | None) -> dict[str, Any]:
    """With `reset`, these do not join up with what the client has, and replace it."""
    last = store.last_position(rt.db)
    joins = cursor is not None and cursor <= last  # Else the database is not the one it knew.
    page = listing(rt, replace(wanted, after=(cursor or 0) if joins else 0, before=last + 1))
    return page | {"cursor": last, "reset": page["more"] or not joins}


def _brief(notification: Notification) -> dict[str, Any]:
    body = (notification.body or "").rstrip()
    start = "\n".join(body[:_START_CHARACTERS].split("\n")[:_START_LINES])
    return notification.model_dump(mode="json", exclude={"body", "metadata"}) | {
        "html": markdown.render(start),
        "cut": start != body,
        "has_metadata": notification.metadata is not None,
    }
