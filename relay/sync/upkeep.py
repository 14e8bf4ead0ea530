"""Keeping the tables of the exchange small."""

import asyncio

from relay.protocol.times import DAY, MINUTE
from relay.runtime import Runtime
from relay.sync import outbox
from relay.system import runner

# After its sender last offered it, since a late parcel or a restored backup may bring it again.
REMEMBERED_DAYS = 90


def prune(rt: Runtime) -> None:
    """Forget the ids of envelopes that have not been offered for long."""
    offered = "SELECT name, value ->> 0 FROM peers, json_each(acks)"
    rt.db.execute(f"UPDATE received SET at = ? WHERE (peer, id) IN ({offered})", (rt.now(),))
    old = rt.now() - REMEMBERED_DAYS * DAY
    rt.db.execute("DELETE FROM received WHERE at < ? AND set_aside IS NULL", (old,))


async def run(rt: Runtime) -> None:
    """The daemon's task that empties the outbox of what no lane will carry."""
    from relay.sync.exchange import Exchange

    exchange = rt.need(Exchange)
    await runner.run(exchange.reconsider)
    while True:
        await runner.run(exchange.deliver_own)
        await runner.run(outbox.drop_expired, rt.db, rt.now())
        await asyncio.sleep(MINUTE / 4)
