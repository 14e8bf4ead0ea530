"""The page's routes. Those under /page/ may change with any version."""

from functools import partial
from importlib.resources import files
from urllib.parse import quote

from aiohttp import web

from relay.faces.web.access import Access
from relay.faces.web.bodies import Rejected, read_object, reply
from relay.faces.web.routing import Handler, HttpRoute
from relay.features.messages.api import find_message, paths_of
from relay.features.page import live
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
        *("status.status", "jobs.list_jobs", "inbox.list_inboxes", "checks.list", "board.overview"),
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
    door = Door(access, rt.settings.here)
    return [
        door.route,
        *(HttpRoute("GET", path, file, door.viewers) for path, file in _static_files().items()),
        HttpRoute("GET", "/api/live", partial(live.notifications, rt), door.viewers),
        HttpRoute("GET", "/page/changes", partial(live.changes, rt), door.viewers),
        HttpRoute("POST", "/page/call/{name}", partial(_call, rt, access), door.viewers),
        HttpRoute("GET", "/page/file/{message}/{name}", partial(_download, rt), door.owner),
    ]


async def _call(rt: Runtime, access: Access, request: web.Request) -> web.Response:
    """Run an operation. Repeating a `Call-Id` after a lost answer does not repeat an order."""
    operation = find(rt, request.match_info["name"])
    if operation is None or not operation.page:
        raise Rejected(404, "the page has no such operation. Reload it.")
    if operation.name not in _FOR_VIEWERS and not is_owner(request, access):
        where = rt.settings.here or "this device"
        raise Rejected(401, f"this needs a sign-in. Run `relay web` on {where}.")
    # The guard has refused any origin but the page's own.
    if not operation.read_only and "Origin" not in request.headers:
        raise Rejected(403, "only the page itself may do this.", field="Origin")
    warnings: list[str] = []
    given = request.headers.get("Call-Id", "")
    context = Context(rt, warnings.append, face=Face.PAGE, id=given if is_id(given) else new_id())
    result = await serve(operation, context, await read_object(request), timeout=PEER_SECONDS)
    return reply(result.model_dump(mode="json") | {"warnings": warnings})


async def _download(rt: Runtime, request: web.Request) -> web.Response:
    """Offer a message's file so that no browser shows it, whatever it holds."""
    name = request.match_info["name"]

    def read() -> bytes:
        paths = paths_of(rt, find_message(rt, request.match_info["message"]))
        for path in (path for path in paths if path.name == name and path.is_file()):
            return path.read_bytes()
        raise Rejected(404, "that file is not on this device. Open the page of one that has it.")

    headers = _HEADERS | {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'",
    }
    data = await runner.READS.run(read)
    return web.Response(body=data, content_type="application/octet-stream", headers=headers)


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
