"""The routes of the operations that declare an endpoint."""

from functools import partial
from typing import Any

from aiohttp import web

from relay.errors import RelayError
from relay.faces.web import openapi
from relay.faces.web.bodies import read_fields, reply
from relay.faces.web.routing import ANYONE, ORDERS, PRODUCERS, HttpRoute
from relay.operations.context import Context, Face
from relay.operations.dispatch import serve
from relay.operations.registry import Operation, offered_to
from relay.runtime import Runtime
from relay.system import runner


def routes(rt: Runtime) -> list[HttpRoute]:
    async def healthz(_: web.Request) -> web.Response:
        return reply({"ok": True})

    async def describe(_: web.Request) -> web.Response:
        return reply(await runner.READS.run(rt.shared, openapi, partial(openapi.document, rt)))

    return [
        HttpRoute("GET", "/healthz", healthz, ANYONE),
        HttpRoute("GET", "/openapi.json", describe),
        *(
            HttpRoute(
                at.method,
                at.path,
                partial(_run, rt, each),
                PRODUCERS if at.for_producers else ORDERS,
            )
            for each in offered_to(rt, Face.HTTP)
            if (at := each.http)
        ),
    ]


async def _run(rt: Runtime, operation: Operation[Any, Any], request: web.Request) -> web.Response:
    """Run the operation on this device, even if its home is another."""
    warnings: list[str] = []
    context = Context(
        rt,
        warnings.append,
        gone=lambda: request.transport is None,
        face=Face.HTTP,
        key=_idempotency_key(request),
    )
    result = await serve(operation, context, await read_fields(request), on=rt.settings.here)
    return reply(result.model_dump(mode="json") | {"warnings": warnings} if warnings else result)


def _idempotency_key(request: web.Request) -> str | None:
    key = request.headers.get("Idempotency-Key")
    if not key:
        return None
    if len(key) > openapi.LONGEST_KEY:
        raise RelayError(
            f"Idempotency-Key: it is over {openapi.LONGEST_KEY} characters. Send a UUID.",
            field="Idempotency-Key",
        )
    return ascii(key)  # A header may hold bytes that are not text.
