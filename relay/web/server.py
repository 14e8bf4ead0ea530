"""The daemon's HTTP server."""

import asyncio
import errno
import logging

from aiohttp import web

from relay.access import PART, Access
from relay.errors import RelayError
from relay.logs import log
from relay.runtime import Runtime
from relay.sync import direct
from relay.web import api, page
from relay.web.bodies import LARGEST_REQUEST
from relay.web.guard import guard

RETRY_SECONDS = 3.0
# Time for a commit in flight to be answered. Held parcel requests and open pages are cut off.
SHUTDOWN_SECONDS = 0.2
# A query of Korean or emoji, percent-encoded, can be valid and still pass aiohttp's 8 KiB.
LONGEST_ADDRESS = 64 << 10

# aiohttp logs a malformed request with a traceback that quotes it, token and all.
_UNHEARD = logging.Logger("relay.web", logging.CRITICAL)


def build(rt: Runtime) -> web.Application:
    """Return the application, or raise if the settings give no usable token."""
    access = Access.of(rt.settings)
    app = web.Application(middlewares=[guard(rt.settings, access)], client_max_size=LARGEST_REQUEST)
    app.add_routes([*api.routes(rt), *page.routes(rt, access), *direct.routes(rt)])
    return app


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
    app = await asyncio.to_thread(build, rt)
    runner = web.AppRunner(
        app,
        access_log=None,
        logger=_UNHEARD,
        shutdown_timeout=SHUTDOWN_SECONDS,
        max_line_size=LONGEST_ADDRESS,
    )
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
