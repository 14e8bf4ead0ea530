"""Reading one peer's mailbox."""

import asyncio
import time

from relay.errors import RelayError
from relay.protocol.language import phrase
from relay.protocol.pacing import NEVER, backoff
from relay.protocol.times import MINUTE
from relay.settings.routing import fingerprint
from relay.sync import drift
from relay.sync.exchange import Exchange, Look
from relay.sync.intake import alert
from relay.sync.mailbox.anchors import complete
from relay.sync.mailbox.format import FEW_PEERS, find_mark
from relay.sync.mailbox.pin import Pin
from relay.sync.parcel import Parcel
from relay.sync.sealing import BadParcel, direction_of
from relay.system import runner
from relay.telegram.failures import Flooded, Refused

BUSY_SECONDS = 1.0
# A version that has no news for this device is fetched this late, for the sake of its presence.
PRESENCE_SECONDS = 2 * MINUTE


class PeerMailbox:
    """Looks every few seconds, and every second for a minute after any traffic.

    A bot's readers share those rates once they are more than two, so its load stays the same.
    """

    def __init__(self, exchange: Exchange, peer: str, pin: Pin) -> None:
        self._exchange, self._peer, self._pin = exchange, peer, pin
        self._seen: str | None = None
        self._mark: str | None = None
        self._fetched_at, self._readers = NEVER, 0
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
        usual = exchange.rt.settings.mailbox.read_seconds * max(1, len(exchange.peers) / FEW_PEERS)
        with exchange.stirred() as stirred:
            while True:
                pause = usual
                if exchange.looks_wanted_at > began:
                    pause = BUSY_SECONDS
                elif exchange.is_in_conversation(peer) and not exchange.is_direct(peer):
                    pause = BUSY_SECONDS * max(1, self._readers / FEW_PEERS)
                left = began + min(usual, pause) - time.monotonic()
                if left <= 0 or not await stirred.wait(left):
                    return

    async def _read(self) -> None:
        exchange, version = self._exchange, await self._pin.look()
        if version is None or version.unique_id == self._seen:
            return
        mark, now = find_mark(version.caption, self._peer, exchange.here), time.monotonic()
        is_fresh = self._fetched_at > max(exchange.looks_wanted_at, now - PRESENCE_SECONDS)
        if mark and mark == self._mark and is_fresh:
            return
        if parcel := await runner.run(self._open, await self._pin.read(version.file_id)):
            parcel = await complete(exchange, self._pin, parcel)
            await runner.run(exchange.take_in, self._peer, parcel, "mailbox")
            self._readers = parcel.presence.readers
        self._seen, self._mark, self._fetched_at = version.unique_id, mark, now

    def _open(self, parcels: list[bytes]) -> Parcel | None:
        """Return the parcel for this device, or report why there is none."""
        exchange, peer = self._exchange, self._peer
        here, failure = exchange.here, None
        for sealed in parcels:
            try:
                if direction_of(sealed).renamed(exchange.rt.settings.table) == (peer, here):
                    return exchange.open(sealed)[1]
            except BadParcel as error:
                failure = error
        problem = drift.unreadable(peer, here, failure)
        exchange.note_problem(peer, problem)
        settings = exchange.rt.settings
        secret = settings.secret and settings.secret.get_secret_value()
        once = f"unreadable:{fingerprint(problem, secret, drift.token_marks(settings))}"
        alert(
            exchange.rt,
            phrase("{here} cannot get messages from {peer}", here=here, peer=peer),
            problem,
            once,
        )
        return None
