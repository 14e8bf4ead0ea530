"""The direct lane: parcels over HTTP, with the peer's parcel in the reply.

The device that has the other's `url` always keeps a request open, and the other holds it until it
has something to say. So one reachable side serves both directions.
"""

import asyncio
import errno
import sys

import aiohttp

from relay.errors import RelayError
from relay.protocol.pacing import backoff
from relay.runtime import Runtime
from relay.sync.exchange import Exchange
from relay.sync.news import News
from relay.sync.sealing import LARGEST_SEALED
from relay.system import runner
from relay.system.streams import read_at_most

ROUTE = "/parcel"
HOLD_SECONDS = 20.0
_MOST_OPEN = 4
CONTENT_TYPE = "application/octet-stream"
_TIMEOUT = aiohttp.ClientTimeout(total=120, connect=3, sock_read=HOLD_SECONDS + 8)


async def run(rt: Runtime) -> None:
    """Call each peer that has a `url`, until cancelled."""
    exchange = rt.need(Exchange)
    async with aiohttp.ClientSession(timeout=_TIMEOUT) as http, asyncio.TaskGroup() as group:
        for peer in exchange.peers:
            if url := rt.settings.table.party(peer).url:
                group.create_task(_Caller(exchange, http, peer, url).run())


def advice_for(error: Exception, peer: str, platform: str = sys.platform) -> str:
    """Return the next step after a failure to reach a peer."""
    advice = f"If {peer} is awake, check its http.host."
    # From macOS 15, a service without this permission is told that there is no route.
    if platform == "darwin" and getattr(error, "errno", None) == errno.EHOSTUNREACH:
        advice += (
            " Also allow relay's Python under System Settings > Privacy & Security > Local Network."
        )
    return advice


class _Caller:
    def __init__(
        self, exchange: Exchange, http: aiohttp.ClientSession, peer: str, url: str
    ) -> None:
        self._exchange, self._http, self._peer, self._url = exchange, http, peer, url
        self._part = f"direct lane to {peer}"
        self._failures = 0

    async def run(self) -> None:
        while True:
            try:
                await self._converse()
            except RelayError as error:
                self._failures += 1
                self._exchange.rt.health.failed(self._part, error)
                self._exchange.heard_at.pop((self._peer, "direct"), None)
                self._exchange.stir()
                await asyncio.sleep(backoff(self._failures, first=0.2))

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
                    if not requests or await runner.run(exchange.news, self._peer) - told:
                        packed = await runner.run(exchange.pack, self._peer)
                        told = packed.content.news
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
        headers = {"Content-Type": CONTENT_TYPE}
        try:
            async with self._http.post(
                self._url + ROUTE, data=sealed, headers=headers, allow_redirects=False
            ) as reply:
                body = await read_at_most(reply.content, LARGEST_SEALED) or b""
        except (aiohttp.ClientError, TimeoutError, OSError) as error:
            advice = advice_for(error, self._peer)
            raise RelayError(f"{self._url} does not answer. {advice}") from None
        if reply.status == 204:
            # 204 means that a newer request has replaced this one. If none has, do not spin.
            await asyncio.sleep(0.05)
        elif reply.status == 200:
            await runner.run(self._exchange.accept, body, "direct")
            self._failures = 0
            self._exchange.rt.health.succeeded(self._part)
        else:
            raise RelayError(
                f"{self._url} refused the parcel (HTTP {reply.status}). Check that it is "
                f"{self._peer}'s relay, with the same tokens and RELAY_SECRET."
            )
