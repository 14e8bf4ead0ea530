"""The daemon's task for the mailbox lane."""

import asyncio
import time

from relay.errors import RelayError
from relay.runtime import Runtime
from relay.settings.routing import owner_route
from relay.sync.exchange import Exchange
from relay.sync.mailbox.pin import Pin
from relay.sync.mailbox.reader import Reader
from relay.sync.mailbox.writer import Writer
from relay.system.logs import log
from relay.telegram.client import Client

FLUSH_SECONDS = 5.0


class MailboxLane:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._writer = Writer(exchange)
        self._readers: list[Reader] | None = None

    async def run(self, rt: Runtime) -> None:
        async with Client(rt.settings, rt.clock) as client, asyncio.TaskGroup() as group:
            group.create_task(self._writer.run(Pin(client, owner_route(rt.settings))))
            self._readers = [
                Reader(self._exchange, peer, Pin(client, owner_route(rt.settings, peer)))
                for peer in self._exchange.peers
            ]
            # After a wipe, our own acknowledgements say which of their envelopes are not new.
            await self._writer.imported.wait()
            for reader in self._readers:
                group.create_task(reader.run())

    async def catch_up(self, timeout: float) -> None:
        """Return once every peer's mailbox has been read afresh, or after `timeout`."""
        asked = time.monotonic()
        while time.monotonic() - asked < timeout:
            readers = self._readers
            if readers is not None and all(reader.read_at >= asked for reader in readers):
                return
            for reader in readers or ():
                reader.asked_at = asked
            self._exchange.stir()
            await asyncio.sleep(0.2)

    async def flush(self, rt: Runtime) -> None:
        """Publish what is left, as the daemon stops. What cannot be published stays on disk."""
        try:
            async with asyncio.timeout(FLUSH_SECONDS), Client(rt.settings, rt.clock) as client:
                await self._writer.flush(Pin(client, owner_route(rt.settings)))
        except (RelayError, TimeoutError) as error:
            log.warning("mailbox.not_flushed", problem=str(error))
