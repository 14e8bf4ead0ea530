"""Pings that only one lane can deliver, by which `relay doctor --live` times each lane.

An envelope would not do: the fastest lane settles it. A ping rides in every parcel, and counts only
when it arrives by the lane that it names. The same goes for its echo.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Self

from relay.protocol.ids import new_id
from relay.runtime import Runtime
from relay.sync import peers
from relay.sync.envelopes import Key
from relay.sync.parcel import Parcel

LANES = ("mailbox", "push", "direct")
ECHO_SECONDS = 120
# Touched when there are new pings to offer.
PINGS = "sync.pings"


class Probe(NamedTuple):
    id: str
    lane: str

    @classmethod
    def new(cls, lane: str) -> Self:
        return cls(new_id(), lane)

    @property
    def key(self) -> Key:
        """How it counts among a parcel's news. No envelope has attempt 0."""
        return Key(self.id, 0)


@contextmanager
def pinging(rt: Runtime, peer: str, pings: Sequence[Probe], seconds: float) -> Iterator[None]:
    """Have the daemon offer these pings. They lapse by themselves if this process is killed."""
    rt.db.remember(f"sync.pings.{peer}", {"pings": pings, "until": rt.now() + seconds})
    rt.db.touch(PINGS)
    try:
        yield
    finally:
        rt.db.remember(f"sync.pings.{peer}", None)


def came_back_by(rt: Runtime, peer: str, ping: Probe) -> str | None:
    """Return the lane that brought a ping's echo, once one has."""
    ping_id, lane = rt.db.recall(f"sync.echo.{peer}.{ping.lane}", (None, None))
    return str(lane) if ping_id == ping.id else None


class Probes:
    """The daemon's side."""

    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        # By peer and lane: the last ping heard, and when (monotonic).
        self._heard: dict[tuple[str, str], tuple[str, float]] = {}

    def pings(self, peer: str) -> list[Probe]:
        asked = self._rt.db.recall(f"sync.pings.{peer}")
        if asked is None or asked["until"] < self._rt.now():
            return []
        pings = map(Probe._make, asked["pings"])
        return [ping for ping in pings if not came_back_by(self._rt, peer, ping)]

    def echoes(self, peer: str) -> list[Probe]:
        since = time.monotonic() - ECHO_SECONDS
        heard = ((lane, self._heard.get((peer, lane))) for lane in LANES)
        return [Probe(last[0], lane) for lane, last in heard if last and last[1] > since]

    def need(self, peer: str, lane: str) -> bool:
        """Whether a ping or an echo waits for this lane."""
        return any(ping.lane == lane for ping in (*self.pings(peer), *self.echoes(peer)))

    def hear(self, peer: str, lane: str, parcel: Parcel, *, listening: bool) -> bool:
        """Note a parcel's pings and echoes, however old it is. Return whether a ping was new."""
        rt, is_new = self._rt, False
        for ping in self.pings(peer) if parcel.echoes else ():
            # Nothing can be pushed to a daemon that does not listen, so any way back will do.
            if ping in parcel.echoes and (
                ping.lane == lane or (ping.lane == "push" and not listening)
            ):
                rt.db.remember(f"sync.echo.{peer}.{ping.lane}", (ping.id, lane))
        for ping_id, its_lane in parcel.pings:
            if its_lane == lane and self._heard.get((peer, lane), ("",))[0] != ping_id:
                self._heard[peer, lane], is_new = (ping_id, time.monotonic()), True
                if lane == "push":  # It came, so the mode is on for both bots.
                    peers.disable_pushes(rt, peer, None)
        return is_new
