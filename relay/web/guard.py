"""What every request passes first: the Host, the Origin and the credentials."""

import ipaddress
import socket
from functools import lru_cache
from urllib.parse import urlsplit

from aiohttp import web

from relay.access import Access
from relay.errors import RelayError, StoreError
from relay.logs import log
from relay.settings.model import Settings
from relay.sync import direct
from relay.web.bodies import Rejected, failure
from relay.web.routing import Handler

_OPEN = ("/healthz", "/sign-in")
_PAGE = ("/page/", "/api/live")
_SIGNED_OUT = (
    '<!doctype html><meta name="color-scheme" content="light dark">'
    '<meta name="viewport" content="width=device-width"><title>relay</title>'
    "<h1>Not signed in</h1><p>Run <code>relay web</code> on this device for a new link."
)


def cookie_name(request: web.BaseRequest) -> str:
    """Browsers share cookies between ports, so each port's has its own name."""
    port = request.host.rpartition(":")[2]
    return f"relay{port if port.isascii() and port.isdigit() else ''}"


def signed_out() -> web.Response:
    """Return what a browser sees without a good cookie."""
    return web.Response(status=401, text=_SIGNED_OUT, content_type="text/html")


def guard(settings: Settings, access: Access, handler: Handler) -> Handler:
    """Wrap a handler in the checks, and turn any failure into JSON."""
    names = _own_names(settings)
    on_loopback = _is_loopback(settings.http.host)

    def check(request: web.BaseRequest) -> web.Response | None:
        headers, path = request.headers, request.path
        if path == direct.ROUTE:  # A parcel is sealed, and a peer may know this device by any name.
            return None
        has_token = access.accepts_header(headers.get("Authorization", ""))
        # On a network there are names that relay cannot know, and a rebound page has no token.
        any_name = not on_loopback and (has_token or path == "/healthz")
        if not any_name and not _is_own(request.host, names):
            message = "this server is not known by that name. Add it to http.allowed_hosts."
            return failure(403, message, "Host")
        origin = headers.get("Origin")
        if origin is not None and origin.partition("://")[2].lower() != request.host.lower():
            return failure(403, "pages of other sites may not call this server.", "Origin")
        if has_token or path in _OPEN:
            return None
        for_page = path == "/" or path.startswith(_PAGE)
        if for_page and access.accepts_cookie(request.cookies.get(cookie_name(request), "")):
            return None
        if path == "/" and "text/html" in headers.get("Accept", ""):
            return signed_out()
        message = "send `Authorization: Bearer TOKEN`, with what `relay web --token` prints."
        refusal = failure(401, message, "Authorization")
        refusal.headers["WWW-Authenticate"] = "Bearer"
        return refusal

    async def guarded(request: web.BaseRequest) -> web.StreamResponse:
        try:
            refusal = check(request)
            return await handler(request) if refusal is None else refusal
        except RelayError as error:
            return failure(_status_of(error), settings.redact(str(error)), error.field)
        except web.HTTPClientError as error:  # Such as a plain GET of the WebSocket.
            return failure(error.status, f"{error.reason}. /openapi.json lists the routes.")
        except Exception:
            log.exception("http.crashed", path=request.path[:100])
            return failure(500, "this is a fault in relay. Its log has the details.")

    return guarded


def _status_of(error: RelayError) -> int:
    if isinstance(error, Rejected):
        return error.status
    return 503 if isinstance(error, StoreError) else 400


def _own_names(settings: Settings) -> frozenset[str]:
    machine = socket.gethostname()
    short = machine.partition(".")[0]
    names = {"localhost", settings.http.host, machine, short, f"{short}.local"}
    if settings.here and (url := settings.table.find(settings.here).url):
        names.add(urlsplit(url).hostname or "localhost")
    return frozenset(name.lower() for name in (*names, *settings.http.allowed_hosts))


@lru_cache(maxsize=64)
def _is_own(host: str, names: frozenset[str]) -> bool:
    """Any address will do: DNS rebinding needs a name."""
    try:
        name = (urlsplit(f"//{host}").hostname or "").removesuffix(".")
        return "@" not in host and (name in names or bool(ipaddress.ip_address(name)))
    except ValueError:
        return False


def _is_loopback(host: str) -> bool:
    return host in ("localhost", "::1") or host.startswith("127.")
