"""Finding a request's handler.

A table of exact paths is all that relay needs, and aiohttp's router and middlewares would add
about a tenth to the cost of a create.
"""

from collections.abc import Awaitable, Callable, Mapping

from aiohttp import web

from relay.web.bodies import failure

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]
# By method and path.
Routes = Mapping[tuple[str, str], Handler]


def router(routes: Routes) -> Handler:
    """Return the handler that passes each request on. What takes GET takes HEAD too."""
    heads = {("HEAD", path): each for (method, path), each in routes.items() if method == "GET"}
    table = {**routes, **heads}

    async def unknown(request: web.BaseRequest) -> web.Response:
        allowed = sorted(method for method, path in table if path == request.path)
        if not allowed:
            return failure(404, "there is no such route. /openapi.json lists the routes.")
        refusal = failure(405, f"this route takes only {' and '.join(allowed)}.")
        refusal.headers["Allow"] = ",".join(allowed)
        return refusal

    return lambda request: table.get((request.method, request.path), unknown)(request)
