"""The daemon's task for the mailbox lane."""

import asyncio

from relay.errors import RelayError
from relay.runtime import Runtime
from relay.settings.routing import owner_route
from relay.sync.exchange import Exchange
from relay.sync.mailbox.pin import Pin
from relay.sync.mailbox.reader import PeerMailbox
from relay.sync.mailbox.writer import Writer
from relay.system.logs import log
from relay.telegram.client import BotClient

FLUSH_SECONDS = 5.0


class MailboxLane:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._writer = Writer(exchange)

    async def run(self, rt: Runtime) -> None:
        async with BotClient(rt.settings, rt.clock) as client, asyncio.TaskGroup() as group:
            group.create_task(self._writer.run(Pin(client, owner_route(rt.settings))))
            # After a wipe, our own acknowledgements say which of their envelopes are not new.
            await self._writer.imported.wait()
            for peer in self._exchange.peers:
                pin = Pin(client, owner_route(rt.settings, peer))
                group.create_task(PeerMailbox(self._exchange, peer, pin).run())

    async def flush(self, rt: Runtime) -> None:
        """Publish what is left, as the daemon stops. What cannot be published stays on disk."""
        try:
            async with asyncio.timeout(FLUSH_SECONDS), BotClient(rt.settings, rt.clock) as client:
                await self._writer.flush(Pin(client, owner_route(rt.settings)))
        except (RelayError, TimeoutError) as error:
            log.warning("mailbox.not_flushed", problem=str(error))
