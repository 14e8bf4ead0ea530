"""The daemon's HTTP server."""

import asyncio
import errno
import logging

from aiohttp import web

from relay.access import PART, Access
from relay.errors import RelayError
from relay.logs import log
from relay.runtime import Runtime
from relay.web import api, page, parcels
from relay.web.bodies import failure
from relay.web.guard import guard
from relay.web.routing import Handler, router

RETRY_SECONDS = 3.0
# Time for a commit in flight to be answered. Held parcel requests and open pages are cut off.
SHUTDOWN_SECONDS = 0.2
# A query of Korean or emoji, percent-encoded, can be valid and still pass aiohttp's 8 KiB.
LONGEST_ADDRESS = 64 << 10

# aiohttp logs a malformed request with a traceback that quotes it, token and all.
_UNHEARD = logging.Logger("relay.web", logging.CRITICAL)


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


class _Server(web.Server):
    def __call__(self) -> web.RequestHandler:
        loop = asyncio.get_running_loop()
        return _Connection(
            self, loop=loop, access_log=_UNHEARD, logger=_UNHEARD, max_line_size=LONGEST_ADDRESS
        )


def build(rt: Runtime) -> Handler:
    """Return the handler of every request, or raise if the settings give no usable token."""
    access = Access.of(rt.settings)
    routes = {**api.routes(rt), **page.routes(rt, access), **parcels.routes(rt)}
    return guard(rt.settings, access, router(routes))


async def run(rt: Runtime) -> None:
    """Serve until cancelled. A port that is taken is reported, and tried again."""
    while True:
        try:
            await _serve(rt)
        except RelayError as error:
            rt.health.failed(PART, error)
        await asyncio.sleep(RETRY_SECONDS)


async def _serve(rt: Runtime) -> None:
    http = rt.settings.http
    server = _Server(await asyncio.to_thread(build, rt))
    runner = web.ServerRunner(server, shutdown_timeout=SHUTDOWN_SECONDS)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, http.host, http.port).start()
        except (OSError, UnicodeError) as error:
            raise _cannot_listen(http.host, http.port, error) from None
        url = _url(http.host, runner.addresses[0][1])
        log.info("http.listening", url=url)
        rt.health.succeeded(PART, note=url)
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()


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
