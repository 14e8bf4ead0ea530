"""The daemon's HTTP server."""

import asyncio
import errno
import logging
from contextlib import closing
from functools import partial

from aiohttp import web

from relay.errors import RelayError
from relay.faces.web import api, parcels
from relay.faces.web.access import PART, Access
from relay.faces.web.bodies import LARGE_AT_ONCE, LARGE_BODIES, failure
from relay.faces.web.guard import guard
from relay.faces.web.routing import Gate
from relay.runtime import Runtime
from relay.system import runner
from relay.system.logs import log

RETRY_SECONDS = 3.0
# Time for a commit in flight to be answered. Held parcel requests and open pages are cut off.
SHUTDOWN_SECONDS = 0.2
# A query of Korean or emoji, percent-encoded, can be valid and still pass aiohttp's 8 KiB.
LONGEST_ADDRESS = 64 << 10

# aiohttp logs a malformed request with a traceback that quotes it, token and all.
_UNHEARD = logging.Logger("relay.faces.web", logging.CRITICAL)


class _Connection(web.RequestHandler):
    """Answers broken HTTP in JSON too. aiohttp's own answer quotes the request."""

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        super().handle_error(request, status, exc)  # It raises if there is nobody to answer.
        cause = "is not valid HTTP, or has an address over 64 KiB or a header over 8 KiB"
        refusal = failure(status, f"the request {cause}.", "request")
        refusal.force_close()
        return refusal


def build(rt: Runtime, access: Access) -> web.Application:
    gates: dict[web.AbstractRoute, Gate | None] = {}
    app = web.Application(middlewares=[guard(rt, access, gates)], logger=_UNHEARD)
    app[LARGE_BODIES] = asyncio.Semaphore(LARGE_AT_ONCE)
    added_by = rt.gather(lambda feature: feature.routes)
    features = (route for routes in added_by for route in routes(rt, access))
    for route in (*api.routes(rt), *parcels.routes(rt), *features):
        for method in ("GET", "HEAD") if route.method == "GET" else (route.method,):
            added = app.router.add_route(method, route.path, route.handler, expect_handler=_not_yet)
            gates[added] = route.gate
    return app


async def _not_yet(_: web.Request) -> None:
    """Put off `100 Continue` until the request has passed its gate."""


async def run(rt: Runtime) -> None:
    """Serve until cancelled. A port that is taken is reported, and tried again."""
    while True:
        try:
            await _serve(rt)
        except RelayError as error:
            rt.health.failed(PART, error)
            await asyncio.sleep(RETRY_SECONDS)


async def _serve(rt: Runtime) -> None:
    """Serve until a token changes. Ending then also cuts off whoever came in by the old one."""
    http, loop = rt.settings.http, asyncio.get_running_loop()
    access = await runner.run(Access.of, rt.settings)
    app = web.AppRunner(await runner.run(build, rt, access), shutdown_timeout=SHUTDOWN_SECONDS)
    await app.setup()
    assert app.server is not None
    connect = partial(
        _Connection,
        app.server,
        loop=loop,
        access_log=_UNHEARD,
        logger=_UNHEARD,
        max_line_size=LONGEST_ADDRESS,
    )
    try:
        try:
            listener = await loop.create_server(connect, http.host, http.port, backlog=256)
        except (OSError, UnicodeError) as error:
            raise _cannot_listen(http.host, http.port, error) from None
        with closing(listener):
            url = _url(http.host, listener.sockets[0].getsockname()[1])
            log.info("http.listening", url=url)
            rt.health.succeeded(PART, note=url)
            while await runner.run(Access.of, rt.settings) == access:  # noqa: ASYNC110
                await asyncio.sleep(RETRY_SECONDS)
    finally:
        await app.cleanup()


def _cannot_listen(host: str, port: int, error: Exception) -> RelayError:
    code = getattr(error, "errno", None)
    if code == errno.EADDRINUSE:
        return RelayError(f"port {port} is taken. Stop what has it, or set http.port to another.")
    if code == errno.EACCES:
        return RelayError(f"this user may not listen on port {port}. Set http.port above 1023.")
    return RelayError(
        f"{host} is not an address of this machine just now. "
        "Correct http.host, or bring that network up."
    )


def _url(host: str, port: int) -> str:
    """Return where a browser on this machine finds the server."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"
