"""Who is at the browser. The owner may do everything, and the orders token look at some things."""

from html import escape

from aiohttp import web

from relay.faces.web import markdown
from relay.faces.web.access import Access
from relay.faces.web.routing import ORDERS, Gate, HttpRoute
from relay.protocol.times import DAY
from relay.runtime import Runtime

COOKIE_SECONDS = 365 * DAY


def is_owner(request: web.Request, access: Access) -> bool:
    return access.accepts_cookie(_cookie(request))


def is_viewer(request: web.Request, access: Access) -> bool:
    return is_owner(request, access) or ORDERS.admits(request, access)


class Door:
    """The gates of the page's routes, and the route by which a browser signs in."""

    def __init__(self, rt: Runtime, access: Access) -> None:
        self._rt, self._access = rt, access
        self.viewers = Gate(is_viewer, self._signed_out, for_browsers=True)
        self.owner = Gate(is_owner, self._signed_out, for_browsers=True)
        # An old link, opened in a browser that is signed in, just leads to the page.
        either = Gate(
            lambda request, _: self._has_ticket(request) or is_viewer(request, access),
            self._signed_out,
            for_browsers=True,
        )
        self.route = HttpRoute("GET", "/sign-in", self._enter, either)

    def _has_ticket(self, request: web.Request) -> bool:
        return self._access.accepts_ticket(request.query.get("ticket", ""))

    async def _enter(self, request: web.Request) -> web.Response:
        response = web.Response(status=303, headers={"Location": "/", "Cache-Control": "no-store"})
        if self._has_ticket(request):
            name, value = _cookie_name(request), self._access.cookie()
            response.set_cookie(name, value, max_age=COOKIE_SECONDS, httponly=True, samesite="Lax")
        return response

    def _signed_out(self, request: web.Request) -> web.Response:
        if request.path != "/sign-in" and "text/html" not in request.headers.get("Accept", ""):
            return ORDERS.refuse(request)
        rt = self._rt
        advice = rt.tr(
            "Run `relay web` on {device} for a new link, which lasts 10 minutes. "
            "With `--no-open` it prints one for your phone.",
            device=rt.settings.here or "localhost",
        )
        page = (
            '<!doctype html><meta name="color-scheme" content="light dark">'
            '<meta name="viewport" content="width=device-width"><title>relay</title>'
            f"<h1>{escape(rt.tr('Not signed in'))}</h1>{markdown.render(advice)}"
        )
        return web.Response(status=401, text=page, content_type="text/html")


def _cookie(request: web.Request) -> str:
    return request.cookies.get(_cookie_name(request), "")


def _cookie_name(request: web.Request) -> str:
    """Browsers share cookies between ports, so each port's has its own name."""
    port = request.host.rpartition(":")[2]
    return f"relay{port if port.isascii() and port.isdigit() else ''}"
