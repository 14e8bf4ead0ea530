"""Making parcels and taking them in. A lane moves them, and knows nothing of what they hold."""

import asyncio
import itertools
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from pydantic import ValidationError

from relay import __version__
from relay.protocol.ids import new_id
from relay.protocol.pacing import NEVER
from relay.protocol.times import HOUR, MINUTE
from relay.runtime import Runtime
from relay.settings.routing import usable_bots
from relay.store.changes import Signal
from relay.store.database import Row
from relay.sync import drift, peers, store
from relay.sync.envelopes import Handler, Key
from relay.sync.intake import Intake, alert
from relay.sync.news import Anchor, News, ParcelContent
from relay.sync.parcel import Continuation, Parcel, Presence, WireEnvelope, to_wire
from relay.sync.peers import Peer
from relay.sync.probe import PINGS, Probe, Probes
from relay.sync.sealing import BadParcel, Direction, direction_of, pair_key, seal, unseal
from relay.system import build

# The key that wakes the lanes when the exchange's state in memory changes.
_STIRRED = "exchange"


class Packed(NamedTuple):
    sealed: bytes
    content: ParcelContent
    sequence: int
    keys: list[Key]
    is_continued: bool


class Acceptance(NamedTuple):
    """`answerable` means that the peer would learn something from a parcel in return."""

    peer: str
    answerable: bool


class Look(NamedTuple):
    """The last look at a peer's mailbox that came to a conclusion, and when it began."""

    began: float = NEVER
    succeeded: bool = False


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
        self.looks: dict[str, Look] = defaultdict(Look)
        self.looks_wanted_at = NEVER
        self.is_stopping = False
        self.probes = Probes(rt)
        self._listening = False
        self._intake = Intake(rt, handlers)
        self._ordered = {kind for kind, handler in handlers.items() if handler.ordered}
        self._unhurried = {kind for kind, handler in handlers.items() if handler.unhurried}
        self._yielding = {kind for kind, handler in handlers.items() if handler.yields}
        # By peer: the envelopes of those kinds that its latest parcel offered.
        self._yielding_acks: dict[str, frozenset[Key]] = defaultdict(frozenset)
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

    async def read_peers(self, timeout: float) -> set[str]:
        """Have every peer's mailbox read afresh, and return the peers for which that worked."""
        asked = self.looks_wanted_at = time.monotonic()
        self.stir()
        while any(self.looks[peer].began < asked for peer in self.peers):
            if time.monotonic() - asked > timeout:
                break
            await asyncio.sleep(0.2)
        return {peer for peer, look in self.looks.items() if look.succeeded and look.began >= asked}

    def news(self, peer: str) -> News:
        """Return what the peer's parcel would hold if it were made now."""
        known = peers.load(self.rt.db, peer)
        kinds = {Key(row["id"], row["attempt"]): row["kind"] for row in self._window(known)}
        return self._news(kinds, known, self.probes.pings(peer), self.probes.echoes(peer))

    def contents(self) -> dict[str, ParcelContent]:
        device = self._description(), self.rt.settings.secret
        return {
            peer: ParcelContent(self.news(peer), device, peers.load(self.rt.db, peer).heard)
            for peer in self.peers
        }

    def pack(self, peer: str, anchor: Anchor | None = None) -> Packed:
        """Seal the present state for a peer, leaving out what an `anchor` holds if that fits."""
        rt, direction = self.rt, Direction(self.here, peer)
        # A higher sequence number must never describe an older state.
        with self._packing:
            known = peers.load(rt.db, peer)
            envelopes = store.offer(rt.db, partial(self._window, known))
            sequence, description = next(self._sequence), self._description()
        pings, echoes = self.probes.pings(peer), self.probes.echoes(peer)
        presence = Presence(
            boot=self.boot,
            sequence=sequence,
            at=round(rt.now(), 3),
            first_run=round(peers.first_run(rt), 3),
            readers=sum(map(self.is_in_conversation, self.peers)),
            **description,
        )
        keys, wire, continued = [each.key for each in envelopes], [*map(to_wire, envelopes)], None
        if anchor and anchor.fits(keys, known.heard):
            later, wire = wire[len(anchor.keys) :], []
            continued = Continuation(
                file_id=anchor.file_id, sequence=anchor.sequence, envelopes=later
            )
        parcel = Parcel.model_construct(
            presence=presence,
            envelopes=wire,
            continued=continued,
            acks=[(key.id, key.attempt) for key in known.acks],
            pings=[*pings],
            echoes=[*echoes],
        )
        news = self._news({each.key: each.kind for each in envelopes}, known, pings, echoes)
        content = ParcelContent(news, (description, rt.settings.secret), known.heard)
        sealed = seal(parcel, direction, pair_key(direction, rt.settings))
        return Packed(sealed, content, sequence, keys, continued is not None)

    def open(self, sealed: bytes, *, own: bool = False) -> tuple[str, Parcel]:
        """Return the peer and the content of a parcel for this device, or of its `own`."""
        direction = direction_of(sealed).renamed(self.rt.settings.table)
        us, peer = direction if own else direction[::-1]
        if us != self.here or peer not in self.peers:
            raise BadParcel(f"it is from {direction.sender} to {direction.recipient}.")
        return peer, unseal(sealed, pair_key(direction, self.rt.settings))

    def accept(self, sealed: bytes, lane: str) -> Acceptance:
        return self.take_in(*self.open(sealed), lane)

    def take_in(self, name: str, parcel: Parcel, lane: str) -> Acceptance:
        """Commit all that a peer's parcel holds. Only then will a parcel acknowledge any of it."""
        db = self.rt.db
        self.heard_at[name, lane] = time.monotonic()
        if parcel.envelopes:
            self.offered_at[name, lane] = time.monotonic()
        if pinged := self.probes.hear(name, lane, parcel, listening=self._listening):
            self.stir()
        with db.transaction():
            peer, theirs = peers.load(db, name), parcel.presence
            same_boot = peer.presence is not None and peer.presence.boot == theirs.boot
            if same_boot and peer.presence and theirs.sequence <= peer.presence.sequence:
                return Acceptance(name, answerable=pinged)
            if theirs.language and theirs.language != (peer.presence and peer.presence.language):
                self.rt.learn_language(theirs.language, is_heard=False)
            settled = store.settle(db, name, (Key(*ack) for ack in parcel.acks))
            for envelope in settled:
                self._intake.acknowledged(envelope)
            taken = {key: raw for raw in parcel.envelopes if (key := self._intake.take(name, raw))}
            stored = set(taken)
            self._yielding_acks[name] = frozenset(
                key for key, raw in taken.items() if str(raw.get("kind")) in self._yielding
            )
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
        return Acceptance(name, answerable=bool(stored or settled or pinged or not same_boot))

    def is_in_conversation(self, peer: str) -> bool:
        return time.monotonic() - self.traffic_at[peer] < MINUTE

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
            for envelope in store.restore(db, envelopes):
                self._intake.restored(envelope)
            peer = peers.load(db, name)
            for key in map(Key._make, own.acks):
                if store.note_received(db, name, key, self.rt.now()):
                    peer.acks.add(key)
            peers.save(db, peer)
            peers.date_first_run(self.rt, own.presence.first_run)

    def reconsider(self) -> None:
        """Read again the envelopes that were set aside."""
        with self.rt.db.transaction():
            self._intake.reconsider()

    def deliver_own(self) -> None:
        """Deliver what was addressed to this device by a command that did not know its name."""
        db, look = self.rt.db, partial(store.window, self.rt.db, self.here, self._ordered)
        while look():
            with db.transaction():
                envelopes = store.offer(db, look)
                for envelope in envelopes:
                    self._intake.take(self.here, to_wire(envelope))
                store.settle(db, self.here, [envelope.key for envelope in envelopes])

    def _window(self, peer: Peer) -> list[Row]:
        return store.window(self.rt.db, peer.name, self._ordered)

    def _news(
        self, kinds: Mapping[Key, str], peer: Peer, pings: list[Probe], echoes: list[Probe]
    ) -> News:
        # A ping or an echo is sent like an acknowledgement: once, with no repeats. But a held
        # direct request is answered early only for an envelope, so its ping counts as one.
        direct = [ping.key for ping in pings if ping.lane == "direct"]
        acks = frozenset((*peer.acks, *(ping.key for ping in (*pings, *echoes))))
        unhurried = frozenset(key for key, kind in kinds.items() if kind in self._unhurried)
        yielding = self._yielding_acks[peer.name].union(
            key for key, kind in kinds.items() if kind in self._yielding
        )
        return News(frozenset((*kinds, *direct)), acks, unhurried, yielding)

    def _description(self) -> dict[str, Any]:
        """Return the fields of the presence that peers must be told of as soon as they change."""
        return {
            "version": __version__,
            "commit": build.commit(),
            "listens": self._listening,
            "stopped": self.is_stopping,
            "chat_bot": self.rt.settings.chat_token is not None,
            "language": self.rt.language_for_peers,
            "devices": drift.device_mark(self.rt.settings),
            "tokens": drift.token_marks(self.rt.settings),
        }

    def _report_drift(self, name: str, theirs: Presence) -> None:
        # Both ends see a difference, and only one should alert.
        if self.here < name:
            for difference in drift.differences(name, theirs, self.rt.settings, self.rt.tr):
                if difference.kind != "commit":
                    alert(self.rt, difference.text, difference.fix, f"drift:{difference.key}")
