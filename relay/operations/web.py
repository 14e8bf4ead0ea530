"""Getting into the HTTP server. Both results are secrets, so only the command line offers them."""

from relay.access import PART, Access
from relay.errors import RelayError
from relay.health import ask_health
from relay.operations.base import Context, Nothing, Result, operation


class Token(Result):
    token: str


class SignIn(Result):
    link: str


@operation()
def token(context: Context, request: Nothing) -> Token:
    """Return the HTTP API's bearer token."""
    return Token(token=Access.of(context.rt.settings).token)


@operation()
def sign_in(context: Context, request: Nothing) -> SignIn:
    """Return a link that signs a browser in to the page, and lasts 10 minutes."""
    access, health = Access.of(context.rt.settings), ask_health(context.rt.paths.state)
    if health is None:
        raise RelayError("the daemon serves the page. Start it with `relay service start`.")
    server = health.of(PART)
    if server.problem or not server.note:
        cause = server.problem or "it is still starting. Try again in a few seconds."
        raise RelayError(f"the daemon is not serving the page: {cause}")
    return SignIn(link=f"{server.note}/sign-in?ticket={access.ticket()}")
