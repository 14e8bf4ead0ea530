"""Reading one peer's mailbox."""

import asyncio
import time

from relay.errors import RelayError
from relay.protocol.pacing import backoff
from relay.protocol.times import MINUTE
from relay.settings.routing import fingerprint
from relay.sync import drift
from relay.sync.exchange import Exchange, Look
from relay.sync.intake import alert
from relay.sync.mailbox.pin import Pin
from relay.sync.sealing import BadParcel, direction_of
from relay.system import runner
from relay.telegram.failures import Flooded, Refused

BUSY_SECONDS = 1.0


class PeerMailbox:
    """Looks every few seconds, and every second for a minute after any traffic."""

    def __init__(self, exchange: Exchange, peer: str, pin: Pin) -> None:
        self._exchange, self._peer, self._pin = exchange, peer, pin
        self._seen: str | None = None
        self._part = f"mailbox of {peer}"

    async def run(self) -> None:
        rt, looks, failures = self._exchange.rt, self._exchange.looks, 0
        while True:
            began = time.monotonic()
            try:
                await self._read()
            except RelayError as error:
                failures += 1
                rt.health.failed(self._part, error)
                # A refusal will not pass soon, so nobody should wait for a better answer.
                is_final = isinstance(error, Refused)
                looks[self._peer] = Look(began if is_final else looks[self._peer].began)
                longest = rt.settings.mailbox.check_seconds if is_final else 4
                wait = error.seconds if isinstance(error, Flooded) else 0
                await asyncio.sleep(max(wait, backoff(failures, longest=longest)))
            else:
                failures, looks[self._peer] = 0, Look(began, succeeded=True)
                rt.health.succeeded(self._part)
                await self._rest(began)

    async def _rest(self, began: float) -> None:
        exchange, peer = self._exchange, self._peer
        usual = exchange.rt.settings.mailbox.read_seconds
        with exchange.stirred() as stirred:
            while True:
                busy = time.monotonic() - exchange.traffic_at[peer] < MINUTE
                eager = exchange.looks_wanted_at > began or (busy and not exchange.is_direct(peer))
                left = began + (min(usual, BUSY_SECONDS) if eager else usual) - time.monotonic()
                if left <= 0 or not await stirred.wait(left):
                    return

    async def _read(self) -> None:
        version = await self._pin.look()
        if version is not None and version.unique_id != self._seen:
            await runner.run(self._accept, await self._pin.read(version.file_id))
            self._seen = version.unique_id

    def _accept(self, parcels: list[bytes]) -> None:
        exchange, peer = self._exchange, self._peer
        here, failure = exchange.here, None
        for sealed in parcels:
            try:
                if direction_of(sealed) == (peer, here):
                    exchange.accept(sealed, "mailbox")
                    return
            except BadParcel as error:
                failure = error
        problem = drift.unreadable(peer, here, failure)
        exchange.note_problem(peer, problem)
        settings = exchange.rt.settings
        secret = settings.secret and settings.secret.get_secret_value()
        once = f"unreadable:{fingerprint(problem, secret, drift.token_marks(settings))}"
        alert(exchange.rt, f"{here} cannot get messages from {peer}", problem, once)
