"""The page: its files, its sign-in, and the routes that only it calls."""

import json
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import Any

from aiohttp import web

from relay.access import Access
from relay.notifications import pushes, reading, topics
from relay.notifications.channels import Channels
from relay.operations import notify
from relay.operations.base import Context, Operation
from relay.operations.remote import invoke
from relay.protocol.times import DAY
from relay.runtime import Runtime
from relay.web import live, markdown
from relay.web.bodies import read_object, read_query, reply
from relay.web.guard import cookie_name, signed_out
from relay.web.overview import Overview
from relay.web.routing import Handler, Routes
from relay.web.workers import Workers

HOME_WAIT_SECONDS = 20.0
COOKIE_SECONDS = 365 * DAY

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}

Fields = dict[str, Any]


def routes(rt: Runtime, access: Access) -> Routes:
    """Return the routes. Those under /page/ may change with any version."""
    readers, surveyors, askers = Workers(4), Workers(2), Workers(4)
    overview = Overview(rt)

    def answer(workers: Workers, work: Callable[[Runtime, Fields], Fields]) -> Handler:
        async def handler(request: web.BaseRequest) -> web.Response:
            posted = request.method == "POST"
            fields = await read_object(request) if posted else read_query(request)
            return reply(await workers.run(partial(work, rt, fields)))

        return handler

    def cards(_: Runtime, __: Fields) -> Fields:
        return {"parts": [card.model_dump(mode="json") for card in overview.cards()]}

    async def sign_in(request: web.BaseRequest) -> web.Response:
        if not access.accepts_ticket(request.query.get("ticket", "")):
            return signed_out()
        response = web.Response(status=303, headers={"Location": "/", "Cache-Control": "no-store"})
        name, value = cookie_name(request), access.cookie()
        response.set_cookie(name, value, max_age=COOKIE_SECONDS, httponly=True, samesite="Lax")
        return response

    return {
        **_files(),
        ("GET", "/sign-in"): sign_in,
        ("GET", "/api/live"): partial(live.serve, rt, readers),
        ("GET", "/page/about"): answer(readers, _about),
        ("GET", "/page/older"): answer(readers, _older),
        ("GET", "/page/whole"): answer(readers, _whole),
        ("GET", "/page/overview"): answer(surveyors, cards),
        ("GET", "/page/topics"): answer(askers, _topics),
        ("POST", "/page/subscribe"): answer(askers, partial(_ask, notify.channel_subscribe)),
        ("POST", "/page/unsubscribe"): answer(askers, partial(_ask, notify.channel_unsubscribe)),
    }


def _files() -> Routes:
    """Read once, so that an upgrade on disk cannot pair a new page with this running server."""

    async def send(data: bytes, kind: str, _: web.BaseRequest) -> web.Response:
        return web.Response(body=data, content_type=kind, charset="utf-8", headers=_HEADERS)

    found = {}
    for file in (files("relay.web") / "static").iterdir():
        if kind := _TYPES.get(file.name.rpartition(".")[2]):
            path = "/" if file.name == "index.html" else f"/page/{file.name}"
            found["GET", path] = partial(send, file.read_bytes(), kind)
    return found


def _about(rt: Runtime, _: Fields) -> Fields:
    subscribed = {key for _, key, _ in topics.subscriptions(rt.db, None, None)}
    keys = subscribed | set(pushes.distinct_channels(rt.db, "web_entries"))
    here = rt.settings.here
    return {
        "device": here,
        "emoji": here and rt.settings.table.find(here).emoji,
        "home": Channels.of(rt.settings).home,
        "channels": sorted(key for key in keys if key.startswith("web:")),
        "topics": [topic.name for topic in topics.every(rt.db)],
    }


def _older(rt: Runtime, fields: Fields) -> Fields:
    return live.listing(rt, notify.log_filter(rt, notify.notification_recent.parse(fields)))


def _whole(rt: Runtime, fields: Fields) -> Fields:
    position = reading.position_of(rt.db, fields.get("id", ""), "id")
    [found] = reading.newest(rt.db, reading.Filter(before=position + 1), 1)
    # As text, because a browser would round a long number.
    metadata = json.dumps(found.metadata, ensure_ascii=False, indent=2)
    return {"html": markdown.render(found.body or ""), "metadata": metadata}


def _topics(rt: Runtime, _: Fields) -> Fields:
    return _ask(notify.topic_list, rt, {}) | _ask(notify.channel_subscriptions_list, rt, {})


def _ask(operation: Operation[Any, Any], rt: Runtime, fields: Fields) -> Fields:
    home, request = Channels.of(rt.settings).home, operation.parse(fields)
    result = invoke(operation, Context(rt), request, on=home, timeout=HOME_WAIT_SECONDS)
    plain: Fields = result.model_dump(mode="json")
    return plain
