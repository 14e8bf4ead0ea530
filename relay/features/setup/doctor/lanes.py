"""A round trip with one peer on each lane, through the two daemons."""

import time
from contextlib import suppress

from relay.errors import RelayError
from relay.features.setup.doctor import mailboxes
from relay.runtime import Runtime
from relay.sync import peers, probe
from relay.sync.parcel import Presence
from relay.sync.probe import Probe
from relay.system.findings import Finding, fail, ok, skip, warn


def try_lanes(rt: Runtime, peer: str, seconds: float) -> list[Finding]:
    if not rt.daemon_is_running():
        return [skip(f"lanes {peer}", "a round trip needs this device's daemon")]
    known = peers.load(rt.db, peer)
    theirs = _presence_if_awake(rt, known)
    if theirs is None:
        return [skip(f"lanes {peer}", f"{peer}'s daemon is not running, or cannot be read")]
    left_out = {}
    if not theirs.listens:
        left_out["push"] = f"{peer} does not listen to its bot, so nothing is pushed to it"
    peers.disable_pushes(rt, peer, None)  # The owner may have just enabled bot-to-bot mode.
    pings = [Probe.new(lane) for lane in probe.LANES if lane not in left_out]
    # Only one of the two needs the other's address, so with none here the peer may yet answer.
    if not rt.settings.table.party(peer).url and known.lane != "direct":
        left_out["direct"] = f"[devices.{peer}] has no url, and {peer} does not call here"
    times = _time(rt, peer, pings, {*probe.LANES} - left_out.keys(), seconds)
    return [
        skip(f"{lane} lane {peer}", left_out[lane])
        if lane in left_out and lane not in times
        else _judge(rt, peer, lane, times, seconds)
        for lane in probe.LANES
    ]


def _presence_if_awake(rt: Runtime, peer: peers.Peer) -> Presence | None:
    # A broken mailbox makes a peer look asleep, so also go by what the other lanes brought.
    newest = peer.presence
    with suppress(RelayError):
        if (pinned := mailboxes.look(rt, peer.name)).is_mailbox:
            written = mailboxes.presence_in(rt, peer.name, pinned)
            if newest is None or written.at >= newest.at:
                return written if mailboxes.is_awake(rt, pinned, written) else None
    return newest if newest and rt.now() - newest.at < peers.STALE_SECONDS else None


def _time(
    rt: Runtime, peer: str, pings: list[Probe], awaited: set[str], seconds: float
) -> dict[str, tuple[float, str]]:
    """Return, by lane, how long its echo took and which lane brought it."""
    times: dict[str, tuple[float, str]] = {}
    with rt.db.signal("facts") as changed, probe.pinging(rt, peer, pings, seconds):
        began = time.monotonic()
        while awaited and (left := began + seconds - time.monotonic()) > 0:
            changed.block(min(left, 0.5))
            for ping in pings:
                if back := probe.came_back_by(rt, peer, ping):
                    times.setdefault(ping.lane, (time.monotonic() - began, back))
            refused = {"push"} if peers.pushes_disabled(rt, peer) else set()
            awaited = awaited - times.keys() - refused
    return times


def _judge(
    rt: Runtime, peer: str, lane: str, times: dict[str, tuple[float, str]], seconds: float
) -> Finding:
    name = f"{lane} lane {peer}"
    if lane in times:
        took, back = times[lane]
        way = "there and back" if back == lane else f"there, and back by the {back} lane"
        return ok(name, way, took)
    working = " and the ".join(other for other in probe.LANES if other in times)
    still = (
        f"Messages still travel by the {working} lane." if working else "Lines are still posted."
    )
    if lane == "push" and peers.pushes_disabled(rt, peer):
        return warn(name, f"Telegram refuses bot-to-bot messages. {still}", peers.SWITCH_ON_PUSHES)
    steps = {
        "mailbox": f"Unless {peer} has just stopped or gone to sleep, run this there too.",
        "push": f"Check with `relay status` on {peer} that nothing else polls its bot.",
        "direct": f"Check the url under [devices.{peer}], and http.host on {peer}.",
    }
    return fail(name, f"no answer within {seconds:g} s. {still}", steps[lane])
