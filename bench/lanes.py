"""From starting `relay send` to the other device's `relay recv --follow` printing the message."""

import random
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from bench.harness import QUICK, RELAY, fleet, ms, start, table, timed
from relay.sandbox.machine import Machine, eventually
from relay.sandbox.telegram import Fault, Simulator
from tests.cable import Cable

ROUND_TRIP = 0.25
# The line is one. Then the parcel arrives; or the push arrives, and the poll is answered; or the
# edit arrives, and getChat, getFile and the download are answered.
FLOORS = {"direct": 1.5, "push": 2, "mailbox, idle": 4.5, "mailbox, in conversation": 4.5}
QUIET_SECONDS = 65
# The first of the samples is a warm-up.
SAMPLES, IDLE_ROUNDS = (4, 1) if QUICK else (12, 3)


class Link:
    """Two machines, and a reader on the second."""

    def __init__(self, stack: ExitStack, sender: Machine, recipient: Machine) -> None:
        self._sender, self._names = sender, (sender.name, recipient.name)
        self._reader = stack.enter_context(recipient.spawn("recv", "--follow", "--json"))
        stack.callback(self._reader.kill)

    def sample(self, pause: float) -> float:
        time.sleep(pause)
        text, began = str(random.random()), time.perf_counter()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(timed, self._sender, RELAY, "send", *self._names, "알림", text)
            assert text.encode() in self._reader.stdout.readline()
            return time.perf_counter() - began


@contextmanager
def ring(lane: str, round_trip: float) -> Iterator[list[Link]]:
    """Link each machine to the next. A fast lane has two machines, and the mailbox three."""
    telegram = Simulator()
    with fleet(telegram) as machines, ExitStack() as stack:
        machines = machines if lane == "mailbox" else machines[:2]
        for machine in machines:
            telegram.bots[machine.name].bot_to_bot = lane == "push"
            machine.set(RELAY_LISTEN=lane == "push")
        if lane == "direct":
            cable = stack.enter_context(Cable(machines[1].port, round_trip))
            machines[0].set(RELAY_DEVICES__WSL__URL=cable.url if round_trip else machines[1].url)
        start(*machines)
        telegram.round_trip = round_trip
        if lane == "push":
            eventually(lambda: machines[0].one("status", "--json")["peers"][0]["listens"])
        if lane != "mailbox":  # So that it cannot stand in unnoticed.
            telegram.fail(Fault.refuse(400, "Bad Request: no mailbox"), "getChat")
        yield [Link(stack, *pair) for pair in zip(machines, machines[1:] + machines, strict=False)]


def fast_lane(lane: str, round_trip: float) -> float:
    # A message and its acknowledgements are about two pushes, which are paced at one in 2 s.
    pause = 4 if lane == "push" else 1
    with ring(lane, round_trip) as links:
        return statistics.median([links[0].sample(pause) for _ in range(SAMPLES)][1:])


def mailbox(round_trip: float) -> tuple[float, float]:
    idle = []
    with ring("mailbox", round_trip) as links:
        for number in range(IDLE_ROUNDS):
            time.sleep(QUIET_SECONDS if number else 0)
            idle += [link.sample(pause=random.uniform(0, 5)) for link in links]
        busy = [links[0].sample(pause=random.uniform(3, 4)) for _ in range(SAMPLES)][1:]
    return statistics.median(idle), statistics.median(busy)


def main() -> None:
    delays = (0, ROUND_TRIP)
    found = [tuple(fast_lane(lane, delay) for delay in delays) for lane in ("direct", "push")]
    with ThreadPoolExecutor() as pool:  # They only wait, so they do not disturb each other.
        found += zip(*pool.map(mailbox, delays), strict=True)
    rows = [
        (lane, ms(near), ms(far), f"{far / ROUND_TRIP:.1f}", floor)
        for (lane, floor), (near, far) in zip(FLOORS.items(), found, strict=True)
    ]
    table(("Lane", "No delay", "250 ms round trip", "In round trips", "Floor"), rows)
