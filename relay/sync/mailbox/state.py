"""What to do next with this device's mailbox. There is no I/O here, and time is passed in.

The writer asks `Mailbox.next_step`, makes that call to Telegram, and reports what came of it. Two
things are tracked: the document's stage, which only `TRANSITIONS` changes, and what it has told
each peer. `now` is monotonic, and `wall` is the machine's clock, for what outlives a restart.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from relay.protocol.pacing import NEVER, Bucket, Pace, backoff
from relay.protocol.times import HOUR, MINUTE
from relay.sync.news import News, ParcelContent

REFRESH_SECONDS = 15 * MINUTE
# Time for a fast lane to deliver first, and the spacing of writes for unhurried envelopes.
FAST_LANE_GRACE, UNHURRIED_SECONDS = 2.0, 15.0
# The same for envelopes that yield, and for their acknowledgements. Neither may use the writes
# that are reserved, so a result or a question never waits for the pace because of them.
YIELDING_SECONDS, YIELDING_ACK_SECONDS, RESERVED_WRITES = 10.0, MINUTE, 40


class MailboxStage(Enum):
    ABSENT = auto()
    UNPINNED = auto()
    PINNED = auto()
    MISSED = auto()  # Only once. For a moment after any unpin, Telegram shows no pin at all.


class MailboxEvent(Enum):
    POSTED = auto()
    PINNED = auto()
    SEEN = auto()  # It is the chat's newest pin.
    NOT_SEEN = auto()
    LOST = auto()  # Telegram refuses to pin or edit it.


class Step(Enum):
    CHECK = auto()
    WRITE = auto()
    PIN = auto()
    RETIRE = auto()


# Any other event leaves the stage as it is.
TRANSITIONS = {
    (MailboxStage.ABSENT, MailboxEvent.POSTED): MailboxStage.UNPINNED,
    (MailboxStage.ABSENT, MailboxEvent.SEEN): MailboxStage.PINNED,
    (MailboxStage.UNPINNED, MailboxEvent.PINNED): MailboxStage.PINNED,
    (MailboxStage.UNPINNED, MailboxEvent.SEEN): MailboxStage.PINNED,
    (MailboxStage.UNPINNED, MailboxEvent.LOST): MailboxStage.ABSENT,
    (MailboxStage.PINNED, MailboxEvent.NOT_SEEN): MailboxStage.MISSED,
    (MailboxStage.PINNED, MailboxEvent.LOST): MailboxStage.ABSENT,
    (MailboxStage.MISSED, MailboxEvent.SEEN): MailboxStage.PINNED,
    (MailboxStage.MISSED, MailboxEvent.NOT_SEEN): MailboxStage.ABSENT,
    (MailboxStage.MISSED, MailboxEvent.LOST): MailboxStage.ABSENT,
}


@dataclass(frozen=True)
class Version:
    """A mailbox's message, and the file that it held at one moment."""

    message_id: int
    file_id: str
    unique_id: str
    caption: str = ""


@dataclass
class MailboxRecord:
    """Where the mailbox is, and the last parcel made for it. This outlives the daemon."""

    message_id: int | None = None
    pinned: bool = False
    to_retire: list[int] = field(default_factory=list)
    boot: str = ""
    sequence: int = 0
    # Documents posted since one was last seen pinned, and when (by the wall) another may be.
    posts: int = 0
    next_post: float = 0


class Mailbox:
    def __init__(self, record: MailboxRecord, check_seconds: float) -> None:
        self.record, self.check_seconds = record, check_seconds
        posted = MailboxStage.PINNED if record.pinned else MailboxStage.UNPINNED
        self.stage = MailboxStage.ABSENT if record.message_id is None else posted
        self._hourly = Bucket(60, 15)
        self.pace = Pace(Bucket(1, 1), Bucket(5, 3), self._hourly)
        self.check_at = NEVER
        # The version that peers should see, or None if that is unknown or out of date.
        self.written: Version | None = None
        self.told: Mapping[str, ParcelContent] = {}
        self._written_at = NEVER
        # By peer: news that waits for a fast lane, and since when.
        self._deferred: dict[str, tuple[News, float]] = {}
        self._refused_edits = 0
        # A mailbox that refused its edits. `getChat` can show a deleted pin for another minute.
        self._unwritable = 0

    def next_step(
        self, wanted: Mapping[str, ParcelContent], fast: Collection[str], now: float, wall: float
    ) -> Step | float:
        """Return a step, or the seconds until one is due. `fast` peers have another lane."""
        wait = max(self._write_due(wanted, fast, now, wall), self.pace.wait(now), self.held(wall))
        if now >= self.check_at:
            return Step.CHECK
        if self.stage is MailboxStage.UNPINNED:
            return Step.PIN
        if wait <= 0:
            return Step.WRITE
        if self.record.pinned and self.record.to_retire:
            return Step.RETIRE
        return min(wait, self.check_at - now)

    def held(self, wall: float) -> float:
        """Return the seconds until a missing mailbox may be posted."""
        left = self.record.next_post - wall
        return left if self.stage is MailboxStage.ABSENT and 0 < left <= HOUR else 0

    def is_behind(self, wanted: Mapping[str, ParcelContent]) -> bool:
        return any(
            content.news - self._told_news(peer)
            or self.told.get(peer, content).device != content.device
            for peer, content in wanted.items()
        )

    def checked(self, seen: Version | None, now: float) -> None:
        record, self.check_at = self.record, now + self.check_seconds
        if seen and seen.message_id > max(record.message_id or 0, self._unwritable):
            self._move_to(seen.message_id)  # An earlier run posted it, and its record is lost.
        if seen and seen.message_id == record.message_id:
            self._apply(MailboxEvent.SEEN)
            record.posts, record.next_post = 0, 0
            if self.written and self.written.unique_id != seen.unique_id:
                self.written = None
        elif record.pinned:
            self._apply(MailboxEvent.NOT_SEEN)
            self.check_soon(now)

    def check_soon(self, now: float) -> None:
        self.check_at = min(self.check_at, now + self.check_seconds / 6)

    def writing(self, now: float, wall: float) -> None:
        """Back off after each new post, since one whose answer is lost leaves a stray document."""
        self.pace.spend(now)
        self.written = None
        if self.stage is MailboxStage.ABSENT:
            self.record.posts += 1
            pause = backoff(self.record.posts, first=4 * self.check_seconds, longest=HOUR)
            self.record.next_post = wall + pause

    def wrote(self, version: Version, told: Mapping[str, ParcelContent], wall: float) -> list[str]:
        """Return the peers for which this version has news."""
        if self.stage is MailboxStage.ABSENT:
            self._move_to(version.message_id)
            self._apply(MailboxEvent.POSTED)
        peers = [peer for peer, content in told.items() if content.news - self._told_news(peer)]
        self.written, self.told, self._written_at = version, told, wall
        self._deferred, self._refused_edits = {}, 0
        return peers

    def not_written(self, *, is_bad_request: bool) -> None:
        """The write is known not to have happened."""
        if self.stage is MailboxStage.ABSENT:
            self.record.posts, self.record.next_post = self.record.posts - 1, 0
        elif is_bad_request:
            # Telegram also says "not found" by mistake, so once proves nothing.
            self._refused_edits += 1
            if self._refused_edits >= 3:
                self.lost()

    def pinned(self, now: float) -> None:
        self._apply(MailboxEvent.PINNED)
        self.check_at = min(self.check_at, now + min(2, self.check_seconds))

    def lost(self) -> None:
        self._unwritable = self.record.message_id or 0
        self._apply(MailboxEvent.LOST)

    def _apply(self, event: MailboxEvent) -> None:
        self.stage = TRANSITIONS.get((self.stage, event), self.stage)
        self.record.pinned = self.stage in (MailboxStage.PINNED, MailboxStage.MISSED)
        if self.stage is MailboxStage.ABSENT:
            self._move_to(None)

    def _move_to(self, message_id: int | None) -> None:
        old = [*self.record.to_retire, self.record.message_id]
        self.record.to_retire = [each for each in old if each and each != message_id]
        self.record.message_id, self.written, self._refused_edits = message_id, None, 0

    def _told_news(self, peer: str) -> News:
        return self.told[peer].news if peer in self.told else News()

    def _write_due(
        self, wanted: Mapping[str, ParcelContent], fast: Collection[str], now: float, wall: float
    ) -> float:
        """Return the seconds until there is a reason to write."""
        age = wall - self._written_at
        if self.written is None or age < 0:
            return 0
        due = [REFRESH_SECONDS - age]
        for peer, content in wanted.items():
            if peer not in self.told or self.told[peer].device != content.device:
                return 0
            untold = content.news - self._told_news(peer)
            deferred, since = self._deferred.pop(peer, (News(), now))
            if untold:
                # The wait starts again only if a fast lane has dealt with all that it was for.
                self._deferred[peer] = (deferred, since) if deferred & untold else (untold, now)
                grace = self._deferred[peer][1] + FAST_LANE_GRACE * (peer in fast) - now
                due.append(max(grace, self._patience(untold, age, now)))
        return min(due)

    def _patience(self, untold: News, age: float, now: float) -> float:
        """Return how long news may still wait, `age` seconds after the last write."""
        if untold.is_urgent:
            return 0
        spacing = YIELDING_SECONDS if untold.envelopes & untold.yielding else YIELDING_ACK_SECONDS
        spare = max(spacing - age, self._hourly.free_at(RESERVED_WRITES) - now)
        return min(spare, UNHURRIED_SECONDS - age) if untold.envelopes - untold.yielding else spare
