"""The page's routes. Those under /page/ may change with any version."""

import json
from functools import partial
from importlib.resources import files
from typing import Any

from aiohttp import web

from relay.faces.web.access import Access
from relay.faces.web.bodies import Rejected, read_object, reply
from relay.faces.web.routing import Handler, HttpRoute
from relay.features.page import live
from relay.features.page.files import download
from relay.features.page.repeats import Repeats
from relay.features.page.sign_in import Door, is_owner
from relay.operations.context import Context, Face
from relay.operations.dispatch import serve
from relay.operations.registry import find
from relay.protocol.ids import is_id, new_id
from relay.runtime import Runtime
from relay.system import runner

PEER_SECONDS = 20.0
# What the orders token may see. Messages, files and money are for the owner alone.
_FOR_VIEWERS = frozenset(
    {
        *("page.about", "page.notifications", "page.notification"),
        *("notify.topic_list", "notify.channel_subscriptions_list", "notify.mutes"),
        *("status.status", "page.overview", "board.overview"),
    }
)
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def routes(rt: Runtime, access: Access) -> list[HttpRoute]:
    door = Door(rt, access)
    return [
        door.route,
        *(HttpRoute("GET", path, file, door.viewers) for path, file in _static_files().items()),
        HttpRoute("GET", "/page/words.js", partial(_words, rt), door.viewers),
        HttpRoute("GET", "/api/live", partial(live.notifications, rt), door.viewers),
        HttpRoute("GET", "/page/changes", partial(live.changes, rt), door.viewers),
        HttpRoute("POST", "/page/call/{name}", partial(_call, rt, access), door.viewers),
        HttpRoute("GET", "/page/file/{message}/{name}", partial(download, rt), door.owner),
    ]


async def _call(rt: Runtime, access: Access, request: web.Request) -> web.Response:
    operation = find(rt, request.match_info["name"])
    if operation is None or not operation.page:
        raise Rejected(404, "the page has no such operation. Reload it.")
    if operation.name not in _FOR_VIEWERS and not is_owner(request, access):
        where = rt.settings.here or "this device"
        raise Rejected(401, f"this needs a sign-in. Run `relay web` on {where}.")
    # The guard has refused any origin but the page's own.
    if not operation.read_only and "Origin" not in request.headers:
        raise Rejected(403, "only the page itself may do this.", field="Origin")
    given, fields = request.headers.get("Call-Id", ""), await read_object(request)
    warnings: list[str] = []
    context = Context(rt, warnings.append, face=Face.PAGE, id=given if is_id(given) else new_id())

    async def run() -> dict[str, Any]:
        result = await serve(operation, context, fields, timeout=PEER_SECONDS)
        return {**result.model_dump(mode="json"), "warnings": warnings}

    if operation.read_only:
        return reply(await run())
    what = operation.name, json.dumps(fields, sort_keys=True)
    return reply(await rt.shared(Repeats, Repeats).once(context.id, what, run))


async def _words(rt: Runtime, _: web.Request) -> web.Response:
    """Serve the catalogue as a module, so that the page has it before its first word."""
    language, catalogue = await runner.READS.run(lambda: (rt.language, dict(rt.catalogue())))
    text = f"export default {json.dumps({'language': language, 'catalogue': catalogue})};"
    return web.Response(text=text, content_type=_TYPES["js"], headers=_HEADERS)


def _static_files() -> dict[str, Handler]:
    """Read once, so that an upgrade on disk cannot pair a new page with this running server."""

    async def send(data: bytes, kind: str, _: web.Request) -> web.Response:
        return web.Response(body=data, content_type=kind, charset="utf-8", headers=_HEADERS)

    found: dict[str, Handler] = {}
    for folder in ("", "views/", "vendor/"):
        for file in files(__package__).joinpath(f"static/{folder}").iterdir():
            if kind := _TYPES.get(file.name.rpartition(".")[2]):
                path = "/" if file.name == "index.html" else f"/page/{folder}{file.name}"
                found[path] = partial(send, file.read_bytes(), kind)
    return found
