"""Keeping the tables of the exchange small."""

import asyncio

from relay.protocol.times import DAY, MINUTE
from relay.runtime import Runtime
from relay.sync import outbox

# Far longer than any message is offered, so that a repeat is still recognised.
REMEMBERED_DAYS = 90


def prune(rt: Runtime) -> None:
    now = rt.now()
    old = now - REMEMBERED_DAYS * DAY
    rt.db.execute("DELETE FROM received WHERE at < ? AND set_aside IS NULL", (old,))
    rt.db.execute("DELETE FROM calls WHERE deadline < ?", (now - DAY,))


async def run(rt: Runtime) -> None:
    """The daemon's task that empties the outbox of what no lane will carry."""
    from relay.sync.exchange import Exchange

    exchange = rt.need(Exchange)
    await asyncio.to_thread(exchange.reconsider)
    while True:
        await asyncio.to_thread(exchange.deliver_own)
        await asyncio.to_thread(outbox.drop_expired, rt.db, rt.now())
        await asyncio.sleep(MINUTE / 4)
