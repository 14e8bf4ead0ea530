"""Making parcels and taking them in. A lane moves them, and knows nothing of what they hold."""

import itertools
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from pydantic import ValidationError

from relay import __version__
from relay.protocol.ids import new_id
from relay.protocol.pacing import NEVER
from relay.protocol.times import HOUR
from relay.runtime import Runtime
from relay.settings.routing import usable_bots
from relay.store.changes import Signal
from relay.sync import drift, outbox, peers
from relay.sync.envelopes import FIRST_KINDS, Handler, Key
from relay.sync.intake import Intake
from relay.sync.parcel import Parcel, Presence, WireEnvelope, to_wire
from relay.sync.probe import PINGS, Ping, Probes
from relay.sync.sealing import Address, BadParcel, address_of, pair_key, seal, unseal
from relay.system import build

# Not a table: lanes also listen for this, which stands for a change in the state kept here.
_STIRRED = "exchange"


@dataclass(frozen=True)
class News:
    """What a parcel holds, or would hold if it were made now."""

    envelopes: frozenset[Key] = frozenset()
    acks: frozenset[Key] = frozenset()

    @classmethod
    def of(
        cls, envelopes: Iterable[Key], acks: Iterable[Key], pings: list[Ping], echoes: list[Ping]
    ) -> "News":
        # Each lane tells an acknowledgement once. Only an envelope ends a held direct request.
        urgent = [ping.key for ping in pings if ping.lane == "direct"]
        once = [ping.key for ping in (*pings, *echoes)]
        return cls(frozenset((*envelopes, *urgent)), frozenset((*acks, *once)))

    def __sub__(self, told: "News") -> "News":
        return News(self.envelopes - told.envelopes, self.acks - told.acks)

    def __bool__(self) -> bool:
        return bool(self.envelopes or self.acks)


@dataclass(frozen=True)
class Packed:
    sealed: bytes
    news: News
    presence: Presence


@dataclass(frozen=True)
class Receipt:
    """`answerable` means that the peer would learn something from a parcel in return."""

    peer: str
    answerable: bool


class Exchange:
    """One for the life of a daemon. Its methods block, and any thread may call them."""

    def __init__(self, rt: Runtime, handlers: Mapping[str, Handler]) -> None:
        self.rt = rt
        self.boot = new_id()
        # Monotonic times. By peer: the last new envelope or acknowledgement, either way. By peer
        # and lane: the last parcel from it, and the last that offered an envelope.
        self.traffic_at: dict[str, float] = defaultdict(lambda: NEVER)
        self.heard_at: dict[tuple[str, str], float] = defaultdict(lambda: NEVER)
        self.offered_at: dict[tuple[str, str], float] = defaultdict(lambda: NEVER)
        self.probes = Probes(rt)
        self._listening = False
        self._intake = Intake(rt, handlers, self.alert)
        self._later_kinds = frozenset(handlers) - FIRST_KINDS
        self._sequence = itertools.count(1)
        self._packing = threading.Lock()

    @property
    def here(self) -> str:
        return self.rt.settings.require_device()

    @property
    def peers(self) -> list[str]:
        """The other devices that this one has a key for."""
        bots = usable_bots(self.rt.settings)
        return [name for name in bots if name != self.here and self.here in bots]

    @property
    def listening(self) -> bool:
        """Whether this daemon polls its own bot, so that peers may push to it."""
        return self._listening

    @listening.setter
    def listening(self, listening: bool) -> None:
        if listening != self._listening:
            self._listening = listening
            self.stir()

    def signal(self) -> Signal:
        """Wakes when there may be news for a peer."""
        return self.rt.db.signal("outbox", "peers", PINGS, _STIRRED)

    def stirred(self) -> Signal:
        """Wakes when the state that is kept in memory here has changed."""
        return self.rt.db.signal(_STIRRED)

    def stir(self) -> None:
        self.rt.db.changes.wake([_STIRRED])

    def news(self, peer: str) -> News:
        known = peers.load(self.rt.db, peer)
        window = outbox.window(self.rt.db, peer, self._later_kinds - known.kinds)
        offered = (Key(row["id"], row["attempt"]) for row in window)
        return News.of(offered, known.acks, self.probes.pings(peer), self.probes.echoes(peer))

    def pack(self, peer: str) -> Packed:
        """Seal the present state for a peer."""
        rt, address = self.rt, Address(self.here, peer)
        # A higher sequence number must never describe an older state.
        with self._packing:
            known = peers.load(rt.db, peer)
            envelopes, acks = outbox.offer(rt.db, peer, self._later_kinds - known.kinds), known.acks
            presence = self._presence()
        pings, echoes = self.probes.pings(peer), self.probes.echoes(peer)
        parcel = Parcel.model_construct(
            presence=presence,
            envelopes=[*map(to_wire, envelopes)],
            acks=[(key.id, key.attempt) for key in acks],
            pings=[*pings],
            echoes=[*echoes],
        )
        news = News.of((envelope.key for envelope in envelopes), acks, pings, echoes)
        return Packed(seal(parcel, address, pair_key(address, rt.settings)), news, presence)

    def open(self, sealed: bytes, *, own: bool = False) -> tuple[str, Parcel]:
        """Return the peer and the content of a parcel for this device, or of its `own`."""
        address = address_of(sealed)
        us, peer = address if own else address[::-1]
        if us != self.here or peer not in self.peers:
            raise BadParcel(f"it is from {address.sender} to {address.recipient}.")
        return peer, unseal(sealed, pair_key(address, self.rt.settings))

    def accept(self, sealed: bytes, lane: str) -> Receipt:
        """Commit all that a peer's parcel holds. Only then will a parcel acknowledge any of it."""
        db = self.rt.db
        name, parcel = self.open(sealed)
        self.heard_at[name, lane] = time.monotonic()
        if parcel.envelopes:
            self.offered_at[name, lane] = time.monotonic()
        if pinged := self.probes.hear(name, lane, parcel, listening=self._listening):
            self.stir()
        with db.transaction():
            peer, theirs = peers.load(db, name), parcel.presence
            same_boot = peer.presence is not None and peer.presence.boot == theirs.boot
            if same_boot and peer.presence and theirs.sequence <= peer.presence.sequence:
                return Receipt(name, answerable=pinged)
            settled = outbox.settle(db, name, (Key(*ack) for ack in parcel.acks))
            for envelope in settled:
                self._intake.acknowledged(envelope)
            stored = {key for raw in parcel.envelopes if (key := self._intake.store(name, raw))}
            if is_news := bool(settled or stored - peer.acks):
                self.traffic_at[name] = time.monotonic()
            # Parcels of two boots have no order, so the older may be the one that came second.
            peer.acks = stored if same_boot else stored | peer.acks
            # A mailbox that brings nothing new has not taken over from a fast lane.
            if lane != "mailbox" or is_news or not self.has_fast_lane(name):
                peer.lane = lane
            peer.presence, peer.problem = theirs, None
            peers.save(db, peer)
        if not same_boot or lane == "mailbox":
            self._report_drift(name, theirs)
        return Receipt(name, answerable=bool(stored or settled or pinged or not same_boot))

    def is_direct(self, peer: str) -> bool:
        """Whether the direct lane is up. It carries a parcel every 20 s, even when idle."""
        return time.monotonic() - self.heard_at[peer, "direct"] < 30

    def has_fast_lane(self, peer: str) -> bool:
        """Whether the direct lane is up, or a push has lately come from this peer."""
        return self.is_direct(peer) or time.monotonic() - self.heard_at[peer, "push"] < HOUR

    def note_problem(self, name: str, problem: str | None) -> None:
        """Record why a peer's mailbox is of no use, for `status` and `doctor`."""
        if peers.load(self.rt.db, name).problem != problem:
            with self.rt.db.transaction():
                peer = peers.load(self.rt.db, name)
                peer.problem = problem
                peers.save(self.rt.db, peer)

    def restore(self, name: str, own: Parcel) -> None:
        """Import what an earlier run published, and a wiped or restored database has lost."""
        db, envelopes = self.rt.db, []
        for raw in own.envelopes:
            try:
                envelopes.append(WireEnvelope.model_validate(raw).opened(name))
            except ValidationError:
                continue
        with db.transaction():
            for envelope in outbox.restore(db, envelopes):
                self._intake.restored(envelope)
            peer = peers.load(db, name)
            for key in map(Key._make, own.acks):
                row = {"peer": name, **key._asdict(), "at": self.rt.now()}
                if db.insert("received", row, on_conflict="IGNORE"):
                    peer.acks.add(key)
            peers.save(db, peer)
            peers.date_first_run(self.rt, own.presence.first_run)

    def reconsider(self) -> None:
        """Read again the envelopes that were set aside."""
        with self.rt.db.transaction():
            self._intake.reconsider()

    def deliver_own(self) -> None:
        """Deliver what was addressed to this device by a command that did not know its name."""
        db = self.rt.db
        while outbox.window(db, self.here):
            with db.transaction():
                envelopes = outbox.offer(db, self.here)
                for envelope in envelopes:
                    self._intake.store(self.here, to_wire(envelope))
                outbox.settle(db, self.here, [envelope.key for envelope in envelopes])

    def _presence(self) -> Presence:
        return Presence(
            boot=self.boot,
            sequence=next(self._sequence),
            at=round(self.rt.now(), 3),
            first_run=round(peers.first_run(self.rt), 3),
            version=__version__,
            commit=build.commit(),
            listens=self._listening,
            devices=drift.device_mark(self.rt.settings),
            tokens=drift.token_marks(self.rt.settings),
            kinds=sorted(self._later_kinds),
        )

    def alert(self, title: str, body: str, once: str) -> None:
        self.rt.alert(title, body, source="relay:sync", once=once)

    def _report_drift(self, name: str, theirs: Presence) -> None:
        # Both ends see a difference, and the owner should hear of it from one.
        if self.here < name:
            for difference in drift.differences(name, theirs, self.rt.settings):
                if difference.kind != "commit":
                    self.alert(difference.text, difference.fix, f"drift:{difference.key}")
