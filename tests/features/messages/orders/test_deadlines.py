"""A machine's clock is set hours ahead, and Telegram has not yet said so."""

import asyncio

from relay.features.messages.tasks import judge_deadlines
from relay.protocol.times import HOUR

SEND = ("send", "macbook", "wsl", "명령", "배포", "--deadline", "1h")


async def test_a_waiting_order_is_judged_by_the_corrected_time(macbook):
    order, clock = macbook.ok(*SEND), macbook.rt.clock
    readings = asyncio.Queue()

    async def read_the_peers(_):
        clock.correct(0)
        readings.put_nowait(None)
        # The error comes back, so that there is a next reading to wait for.
        asyncio.get_running_loop().call_later(0.1, setattr, clock, "offset", 6 * HOUR)

    judging = asyncio.create_task(judge_deadlines(macbook.rt, read_the_peers))
    try:
        async with asyncio.timeout(30):
            for _ in range(3):
                await readings.get()
    finally:
        judging.cancel()
    assert macbook.status_of(order) == "WAITING sent"
