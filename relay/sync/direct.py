"""The direct lane: parcels over HTTP, with the peer's parcel in the reply.

The device that has the other's `url` always keeps a request open, and the other holds it until it
has something to say. So one reachable side serves both directions.
"""

import asyncio
import time
from collections import Counter

import aiohttp
from aiohttp import web

from relay.errors import RelayError, StoreError
from relay.protocol.pacing import backoff
from relay.runtime import Runtime
from relay.sync.exchange import Exchange, News
from relay.sync.sealing import LARGEST_SEALED, BadParcel
from relay.telegram.streams import read_at_most

ROUTE = "/parcel"
HOLD_SECONDS = 20.0
_MOST_OPEN = 4
_CONTENT_TYPE = "application/octet-stream"
_TIMEOUT = aiohttp.ClientTimeout(total=120, connect=3, sock_read=HOLD_SECONDS + 8)


def routes(rt: Runtime) -> list[web.RouteDef]:
    """The serving side. The seal is the authentication, so it needs no bearer token."""
    requests: Counter[str] = Counter()

    async def serve(request: web.Request) -> web.Response:
        exchange = rt.need(Exchange)
        sealed = await read_at_most(request.content, LARGEST_SEALED)
        if sealed is None:
            return _refusal(413, "a parcel is at most 8 MiB.")
        try:
            with exchange.signal() as changed:
                receipt = await asyncio.to_thread(exchange.accept, sealed, "direct")
                peer, until = receipt.peer, time.monotonic() + HOLD_SECONDS
                requests[peer] += 1
                number = requests[peer]
                exchange.stir()
                while not receipt.answerable and time.monotonic() < until:
                    if number != requests[peer]:
                        return web.Response(status=204)
                    if (await asyncio.to_thread(exchange.news, peer)).envelopes:
                        break
                    await changed.wait(until - time.monotonic())
            packed = await asyncio.to_thread(exchange.pack, peer)
        except BadParcel as error:
            return _refusal(400, f"the parcel was refused: {error}")
        except (StoreError, OSError):
            return _refusal(503, "this device cannot store anything just now.")
        return web.Response(body=packed.sealed, content_type=_CONTENT_TYPE)

    return [web.post(ROUTE, serve)]


def _refusal(status: int, text: str) -> web.Response:
    return web.json_response({"ok": False, "error": text, "field": None}, status=status)


async def run(rt: Runtime) -> None:
    """The daemon's task for the calling side."""
    exchange = rt.need(Exchange)
    async with aiohttp.ClientSession(timeout=_TIMEOUT) as http, asyncio.TaskGroup() as group:
        for peer in exchange.peers:
            if url := rt.settings.table.party(peer).url:
                group.create_task(_Caller(exchange, http, peer, url).run())


class _Caller:
    def __init__(
        self, exchange: Exchange, http: aiohttp.ClientSession, peer: str, url: str
    ) -> None:
        self._exchange, self._http, self._peer, self._url = exchange, http, peer, url
        self._part = f"direct lane to {peer}"

    async def run(self) -> None:
        failures = 0
        while True:
            try:
                await self._converse()
            except RelayError as error:
                health = self._exchange.rt.health
                failures = 1 if health.of(self._part).problem is None else failures + 1
                health.failed(self._part, error)
                self._exchange.heard_at.pop((self._peer, "direct"), None)
                self._exchange.stir()
                await asyncio.sleep(backoff(failures, first=0.2))

    async def _converse(self) -> None:
        """Keep one request open, and add another whenever there is news. Ends only by failing."""
        exchange, told = self._exchange, News()
        requests: list[asyncio.Task[None]] = []
        try:
            with exchange.signal() as changed:
                while True:
                    for finished in [task for task in requests if task.done()]:
                        requests.remove(finished)
                        finished.result()
                    if not requests or await asyncio.to_thread(exchange.news, self._peer) - told:
                        packed = await asyncio.to_thread(exchange.pack, self._peer)
                        told = packed.news
                        requests.append(asyncio.create_task(self._post(packed.sealed)))
                        requests[-1].add_done_callback(lambda _: changed.set())
                    if len(requests) >= _MOST_OPEN:
                        await asyncio.wait(requests, return_when=asyncio.FIRST_COMPLETED)
                    await changed.wait()
        finally:
            for task in requests:
                task.cancel()
            await asyncio.gather(*requests, return_exceptions=True)

    async def _post(self, sealed: bytes) -> None:
        headers = {"Content-Type": _CONTENT_TYPE}
        try:
            async with self._http.post(
                self._url + ROUTE, data=sealed, headers=headers, allow_redirects=False
            ) as reply:
                body = await read_at_most(reply.content, LARGEST_SEALED) or b""
        except (aiohttp.ClientError, TimeoutError, OSError):
            raise RelayError(
                f"{self._url} does not answer. If {self._peer} is awake, check its http.host."
            ) from None
        if reply.status == 204:
            # Only a newer request of ours should release one, but this must never spin.
            await asyncio.sleep(0.05)
        elif reply.status == 200:
            await asyncio.to_thread(self._exchange.accept, body, "direct")
            self._exchange.rt.health.succeeded(self._part)
        else:
            raise RelayError(
                f"{self._url} refused the parcel (HTTP {reply.status}). Check that it is "
                f"{self._peer}'s relay, with the same tokens and RELAY_SECRET."
            )
