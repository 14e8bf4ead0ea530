"""What every request passes first: the Host, the Origin and the credentials."""

import ipaddress
import socket
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Middleware

from relay.errors import Crashed, RelayError, StoreError, TimedOut
from relay.faces.web.access import Access
from relay.faces.web.bodies import Rejected, failure
from relay.faces.web.routing import PRODUCERS, Gate, Handler
from relay.operations.dispatch import classify
from relay.runtime import Runtime
from relay.settings.model import Settings
from relay.system.connections import RequestFailed

# A timeout is a 409, because clients would retry a 408 or a 5xx.
_STATUSES = ((Crashed, 500), (StoreError, 503), (RequestFailed, 502), (TimedOut, 409))
_REFUSALS = {
    400: "a bad request",
    401: "a wrong or missing token",
    403: "a foreign Host or Origin",
    404: "an unknown address or check",
    405: "a wrong method",
    413: "over 1 MiB",
}


def guard(
    rt: Runtime, access: Access, gates: Mapping[web.AbstractRoute, Gate | None]
) -> Middleware:
    """Return the middleware that makes the checks, and turns any failure into JSON."""
    names = _own_names(rt.settings)
    host = rt.settings.http.host
    on_loopback = host in ("localhost", "::1") or host.startswith("127.")
    refused: Counter[int] = rt.shared(guard, Counter)

    def check(request: web.Request, gate: Gate) -> web.Response | None:
        admitted = gate.admits(request, access)
        trusted = PRODUCERS.admits(request, access) if gate.for_browsers else admitted
        if (on_loopback or not trusted) and not _is_own(request.host, names):
            message = "this server is not known by that name. Add it to http.allowed_hosts."
            return failure(403, message, "Host")
        origin = request.headers.get("Origin")
        if origin is not None and origin.partition("://")[2].lower() != request.host.lower():
            return failure(403, "pages of other sites may not call this server.", "Origin")
        return None if admitted else gate.refuse(request)

    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        gate = gates.get(request.match_info.route, PRODUCERS)
        response = await answer(request, handler, gate)
        if response.status in _REFUSALS and gate and _is_post(request, gate):
            # Nobody reads what an unattended producer is told, so `relay status` says it too.
            refused[response.status] += 1
            counts = (f"{count:,} × {_REFUSALS[status]}" for status, count in refused.items())
            rt.health.succeeded("refused posts", note=", ".join(counts))
        return response

    async def answer(
        request: web.Request, handler: Handler, gate: Gate | None
    ) -> web.StreamResponse:
        try:
            refusal = None if gate is None else check(request, gate)
            return await handler(request) if refusal is None else refusal
        except web.HTTPClientError as error:
            refusal = failure(error.status, f"{error.reason}. /openapi.json lists the routes.")
            if allowed := error.headers.get("Allow"):
                refusal.headers["Allow"] = allowed
            return refusal
        except Exception as error:
            shown = classify(rt, error)
            return failure(_status_of(shown), str(shown), shown.field)

    return guarded


def _is_post(request: web.Request, gate: Gate) -> bool:
    return gate.posts_by_get or (request.method in ("POST", "PUT") and not gate.for_browsers)


def _status_of(error: RelayError) -> int:
    if isinstance(error, Rejected):
        return error.status
    return next((status for kind, status in _STATUSES if isinstance(error, kind)), 400)


def _own_names(settings: Settings) -> frozenset[str]:
    machine = socket.gethostname()
    short = machine.partition(".")[0]
    names = {"localhost", settings.http.host, machine, short, f"{short}.local"}
    if settings.here and (url := settings.table.find(settings.here).url):
        names.add(urlsplit(url).hostname or "localhost")
    return frozenset(name.lower() for name in (*names, *settings.http.allowed_hosts))


@lru_cache(maxsize=64)
def _is_own(host: str, names: frozenset[str]) -> bool:
    """Whether a Host header names this server. Any IP address does: DNS rebinding needs a name."""
    try:
        name = (urlsplit(f"//{host}").hostname or "").removesuffix(".")
        return "@" not in host and (name in names or bool(ipaddress.ip_address(name)))
    except ValueError:
        return False
