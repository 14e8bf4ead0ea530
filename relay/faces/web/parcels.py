"""The serving side of the direct lane. The seal is the authentication, so it needs no token."""

import time
from collections import Counter

from aiohttp import web

from relay.errors import StoreError
from relay.faces.web.bodies import failure, read_body
from relay.faces.web.routing import HttpRoute
from relay.runtime import Runtime
from relay.sync.direct import CONTENT_TYPE, HOLD_SECONDS, ROUTE
from relay.sync.exchange import Exchange
from relay.sync.sealing import LARGEST_SEALED, BadParcel
from relay.system import runner


def routes(rt: Runtime) -> list[HttpRoute]:
    requests: Counter[str] = Counter()

    async def serve(request: web.Request) -> web.Response:
        sealed = await read_body(request, LARGEST_SEALED)
        if sealed is None:
            return failure(413, "a parcel is at most 8 MiB.")
        exchange = rt.need(Exchange)
        try:
            with exchange.signal() as changed:
                accepted = await runner.run(exchange.accept, sealed, "direct")
                peer, until = accepted.peer, time.monotonic() + HOLD_SECONDS
                requests[peer] += 1
                number = requests[peer]
                exchange.stir()
                while not accepted.answerable and time.monotonic() < until:
                    if number != requests[peer]:
                        return web.Response(status=204)
                    if (await runner.run(exchange.news, peer)).envelopes:
                        break
                    await changed.wait(until - time.monotonic())
            packed = await runner.run(exchange.pack, peer)
        except BadParcel as error:
            return failure(400, f"the parcel was refused: {error}")
        except (StoreError, OSError):
            return failure(503, "this device cannot store anything just now.")
        return web.Response(body=packed.sealed, content_type=CONTENT_TYPE)

    # A peer may know this device by any name.
    return [HttpRoute("POST", ROUTE, serve, gate=None)]
