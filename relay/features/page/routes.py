"""The page: its files, its sign-in, and the routes that only it calls."""

import json
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import Any

from aiohttp import web

from relay.faces.web.access import Access
from relay.faces.web.bodies import read_fields, read_query, reply
from relay.faces.web.routing import PRODUCERS, Gate, Handler, Route, needs_token
from relay.features.notifications import operations as notify
from relay.features.notifications import store
from relay.features.notifications.channels import Channels
from relay.features.page import live, markdown
from relay.features.page.overview import Overview
from relay.operations.context import Context, Face
from relay.operations.dispatch import parse, serve
from relay.operations.registry import Operation
from relay.protocol.times import DAY
from relay.runtime import Runtime
from relay.system import runner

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

_SIGNED_OUT = (
    '<!doctype html><meta name="color-scheme" content="light dark">'
    '<meta name="viewport" content="width=device-width"><title>relay</title>'
    "<h1>Not signed in</h1><p>Run <code>relay web</code> on this device for a new link."
)

Fields = dict[str, Any]


def _cookie_name(request: web.Request) -> str:
    """Browsers share cookies between ports, so each port's has its own name."""
    port = request.host.rpartition(":")[2]
    return f"relay{port if port.isascii() and port.isdigit() else ''}"


def _is_signed_in(request: web.Request, access: Access) -> bool:
    cookie = request.cookies.get(_cookie_name(request), "")
    return access.accepts_cookie(cookie) or PRODUCERS.admits(request, access)


def _signed_out(request: web.Request) -> web.Response:
    if request.path == "/sign-in" or (
        request.path == "/" and "text/html" in request.headers.get("Accept", "")
    ):
        return web.Response(status=401, text=_SIGNED_OUT, content_type="text/html")
    return needs_token(request)


_SIGNED_IN = Gate(_is_signed_in, _signed_out, for_browsers=True)
_WITH_TICKET = Gate(
    lambda request, access: access.accepts_ticket(request.query.get("ticket", "")),
    _signed_out,
    for_browsers=True,
)


def routes(rt: Runtime, access: Access) -> list[Route]:
    """Return the routes. Those under /page/ may change with any version."""
    overview, context = Overview(rt), Context(rt, face=Face.PAGE)

    async def read(work: Callable[[Runtime, Fields], Fields], request: web.Request) -> web.Response:
        return reply(await runner.READS.run(work, rt, read_query(request)))

    async def ask(operations: list[Operation[Any, Any]], request: web.Request) -> web.Response:
        fields = await read_fields(request)
        answer: Fields = {}
        for operation in operations:
            result = await serve(operation, context, fields, timeout=HOME_WAIT_SECONDS)
            answer |= result.model_dump(mode="json")
        return reply(answer)

    def cards(_: Runtime, __: Fields) -> Fields:
        return {"parts": [card.model_dump(mode="json") for card in overview.cards()]}

    async def sign_in(request: web.Request) -> web.Response:
        response = web.Response(status=303, headers={"Location": "/", "Cache-Control": "no-store"})
        name, value = _cookie_name(request), access.cookie()
        response.set_cookie(name, value, max_age=COOKIE_SECONDS, httponly=True, samesite="Lax")
        return response

    handlers: dict[tuple[str, str], Handler] = {
        **_files(),
        ("GET", "/api/live"): partial(live.serve, rt),
        ("GET", "/page/about"): partial(read, _about),
        ("GET", "/page/older"): partial(read, _older),
        ("GET", "/page/whole"): partial(read, _whole),
        ("GET", "/page/overview"): partial(read, cards),
        ("GET", "/page/topics"): partial(
            ask, [notify.topic_list, notify.channel_subscriptions_list]
        ),
        ("POST", "/page/subscribe"): partial(ask, [notify.channel_subscribe]),
        ("POST", "/page/unsubscribe"): partial(ask, [notify.channel_unsubscribe]),
    }
    signed_in = (Route(*where, handler, _SIGNED_IN) for where, handler in handlers.items())
    return [Route("GET", "/sign-in", sign_in, _WITH_TICKET), *signed_in]


def _files() -> dict[tuple[str, str], Handler]:
    """Read once, so that an upgrade on disk cannot pair a new page with this running server."""

    async def send(data: bytes, kind: str, _: web.Request) -> web.Response:
        return web.Response(body=data, content_type=kind, charset="utf-8", headers=_HEADERS)

    found: dict[tuple[str, str], Handler] = {}
    for file in (files(__package__) / "static").iterdir():
        if kind := _TYPES.get(file.name.rpartition(".")[2]):
            path = "/" if file.name == "index.html" else f"/page/{file.name}"
            found["GET", path] = partial(send, file.read_bytes(), kind)
    return found


def _about(rt: Runtime, _: Fields) -> Fields:
    subscribed = {key for _, key, _ in store.subscriptions(rt.db, None, None)}
    keys = subscribed | set(store.page_channels(rt.db))
    here = rt.settings.here
    return {
        "device": here,
        "emoji": here and rt.settings.table.find(here).emoji,
        "home": Channels.of(rt.settings).home,
        "channels": sorted(key for key in keys if key.startswith("web:")),
        "topics": [topic.name for topic in store.topics(rt.db)],
    }


def _older(rt: Runtime, fields: Fields) -> Fields:
    return live.listing(
        rt, notify.log_filter(rt, parse(notify.notification_recent.request, fields))
    )


def _whole(rt: Runtime, fields: Fields) -> Fields:
    position = store.position_named(rt.db, fields.get("id", ""), "id")
    [found] = store.newest(rt.db, store.Filter(before=position + 1), 1)
    # As text, because a browser would round a long number.
    metadata = json.dumps(found.metadata, ensure_ascii=False, indent=2)
    return {"html": markdown.render(found.body or ""), "metadata": metadata}
