"""What this device remembers of each other device."""

import json
import math
import time
from dataclasses import dataclass, field

from relay.protocol.times import MINUTE
from relay.runtime import Runtime
from relay.store.database import Database
from relay.sync import store
from relay.sync.envelopes import Key
from relay.sync.parcel import Presence

SWITCH_ON_PUSHES = (
    "In @BotFather, switch on bot-to-bot mode for both bots to cut the polling delay."
)
# An idle daemon refreshes its presence every 15 minutes, so after this it is asleep or gone.
STALE_SECONDS = 20 * MINUTE
# The first is by the machine's clock. The second replaces it once Telegram's time is known.
_FIRST_RUN, _DATED_FIRST_RUN = "sync.first_run", "sync.first_run_dated"


@dataclass
class Peer:
    """`acks` are its envelopes that we have stored and it still offers."""

    name: str
    presence: Presence | None = None
    lane: str | None = None
    acks: set[Key] = field(default_factory=set)
    problem: str | None = None

    @property
    def heard(self) -> tuple[str, int] | None:
        """Name its latest parcel."""
        seen = self.presence
        return (seen.boot, seen.sequence) if seen else None

    def is_awake(self, now: float) -> bool:
        seen = self.presence
        return seen is not None and not seen.stopped and now - seen.at < STALE_SECONDS


def load(db: Database, name: str) -> Peer:
    row = store.peer_row(db, name)
    if row is None:
        return Peer(name)
    presence = Presence.model_validate_json(row["presence"]) if row["presence"] else None
    acks = {Key(*pair) for pair in json.loads(row["acks"])}
    return Peer(name, presence, row["lane"], acks, row["problem"])


def save(db: Database, peer: Peer) -> None:
    presence = peer.presence and peer.presence.model_dump_json()
    acks = json.dumps(sorted(peer.acks))
    store.save_peer_row(db, vars(peer) | {"presence": presence, "acks": acks})


def has_been_seen(db: Database, name: str) -> bool:
    return bool((row := store.peer_row(db, name)) and row["presence"])


def seems_asleep(rt: Runtime, name: str) -> bool:
    """Just after this daemon's first start, a peer's silence says nothing of it."""
    peer, now = load(rt.db, name), rt.now()
    is_too_early = peer.presence is None and now - first_run(rt) < MINUTE
    return not (peer.is_awake(now) or is_too_early)


def pushes_disabled(rt: Runtime, name: str) -> bool:
    """Whether Telegram has lately refused a push to this peer, for want of bot-to-bot mode."""
    return bool(rt.db.recall(f"sync.push_disabled.{name}", 0) >= rt.now())


def disable_pushes(rt: Runtime, name: str, until: float | None) -> None:
    """Give up pushing to a peer until then. None lets the next push be tried."""
    rt.db.remember(f"sync.push_disabled.{name}", until)


def first_run(rt: Runtime) -> float:
    """Return when this device's daemon first ran."""
    dated = rt.db.recall(_DATED_FIRST_RUN)
    return float(rt.db.recall(_FIRST_RUN, 0) + rt.clock.offset if dated is None else dated)


def note_run(rt: Runtime) -> None:
    """Record that the daemon runs now, unless it has run before."""
    if rt.db.recall(_FIRST_RUN) is None:
        rt.db.remember(_FIRST_RUN, time.time())


def date_first_run(rt: Runtime, earlier: float | None = None) -> None:
    """Date the first run by Telegram's time, now known, so that no change of clock moves it."""
    when = min(first_run(rt), earlier or math.inf)
    if rt.db.recall(_DATED_FIRST_RUN) != when:
        rt.db.remember(_DATED_FIRST_RUN, when)
