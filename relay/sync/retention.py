"""Keeping the tables of the exchange small."""

import asyncio

from relay.protocol.times import DAY, MINUTE
from relay.runtime import Runtime
from relay.sync import store
from relay.system import runner

# How long a received id is kept, since a late parcel or a restored backup may repeat it.
REMEMBERED_DAYS = 90


def prune(rt: Runtime) -> None:
    store.forget_received(rt.db, rt.now(), REMEMBERED_DAYS * DAY)


async def run(rt: Runtime) -> None:
    """The daemon's task that empties the outbox of what no lane will carry."""
    from relay.sync.exchange import Exchange

    exchange = rt.need(Exchange)
    await runner.run(exchange.reconsider)
    while True:
        await runner.run(exchange.deliver_own)
        await runner.run(store.drop_expired, rt.db, rt.now())
        await asyncio.sleep(MINUTE / 4)
