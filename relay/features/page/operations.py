"""Getting into the HTTP server. Both results are secrets, so only the command line offers them."""

from relay.errors import RelayError
from relay.faces.web.access import PART, Access
from relay.operations.context import Context
from relay.operations.models import Nothing, Result
from relay.operations.registry import operation
from relay.system.health import ask_health


class Token(Result):
    token: str
    orders_token: str


class SignIn(Result):
    link: str


@operation("web.token")
def token(context: Context, request: Nothing) -> Token:
    """Return the HTTP API's bearer tokens."""
    access = Access.of(context.rt.settings)
    return Token(token=access.token, orders_token=access.orders_token)


@operation("web.sign_in")
def sign_in(context: Context, request: Nothing) -> SignIn:
    """Return a link that signs a browser in to the page, and lasts 10 minutes."""
    if (caller := context.caller()).is_program:
        raise caller.refusal("sign in as the owner. Ask the owner to run `relay web`.")
    access, health = Access.of(context.rt.settings), ask_health(context.rt.paths.state)
    if health is None:
        raise RelayError("the daemon serves the page. Start it with `relay service start`.")
    server = health.of(PART)
    if server.problem or not server.note:
        cause = server.problem or "it is still starting. Try again in a few seconds."
        raise RelayError(f"the daemon is not serving the page: {cause}")
    return SignIn(link=f"{server.note}/sign-in?ticket={access.ticket()}")
