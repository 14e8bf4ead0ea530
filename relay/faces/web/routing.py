"""What a route is, and who may pass its gate."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from aiohttp import web

from relay.faces.web.access import Access
from relay.faces.web.bodies import failure

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def bearer(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def needs_token(request: web.Request, option: str = "--token") -> web.Response:
    message = f"send `Authorization: Bearer TOKEN`, with what `relay web {option}` prints."
    refusal = failure(401, message, "Authorization")
    refusal.headers["WWW-Authenticate"] = "Bearer"
    return refusal


@dataclass(frozen=True)
class Gate:
    """Says whether a request may go on, and what it is told if not.

    A server on a network cannot know all its names, so an admitted request may have any Host. A
    gate `for_browsers` still checks the Host, against DNS rebinding.
    """

    admits: Callable[[web.Request, Access], bool]
    refuse: Callable[[web.Request], web.Response] = needs_token
    for_browsers: bool = False
    posts_by_get: bool = False


ANYONE = Gate(lambda request, access: True)
PRODUCERS = Gate(lambda request, access: access.may_produce(bearer(request)))
ORDERS = Gate(
    lambda request, access: access.may_order(bearer(request)),
    lambda request: needs_token(request, "--orders-token"),
)


@dataclass(frozen=True)
class HttpRoute:
    """`path` is in aiohttp's form. With no gate, not even the Host and the Origin are checked."""

    method: str
    path: str
    handler: Handler
    gate: Gate | None = PRODUCERS
