"""Keeping this device's mailbox pinned and current, with as few writes as will do."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import datetime
from zoneinfo import ZoneInfo

from relay import __version__
from relay.errors import RelayError
from relay.protocol.pacing import NEVER, Bucket, Pace, backoff
from relay.protocol.times import DAY, HOUR, MINUTE
from relay.sync import drift, peers
from relay.sync.exchange import Exchange, News, Packed
from relay.sync.mailbox.format import STOPPED
from relay.sync.mailbox.pin import Pin, Version
from relay.sync.sealing import BadParcel
from relay.system import runner
from relay.system.logs import log
from relay.telegram.failures import Flooded, Refused, Uncertain

PART = "mailbox"
REFRESH_SECONDS = 15 * MINUTE
# Time for a fast lane to deliver first, or else for a few more envelopes to join the write.
FAST_LANE_GRACE, USUAL_GRACE = 2.0, 0.05
# How long a stop or a restart waits for the answer to a post.
POST_GRACE = 3.0
_OUTDATED = object()


@dataclass
class Place:
    """Where the mailbox is, and the last parcel made for it. This outlives the daemon."""

    message_id: int | None = None
    pinned: bool = False
    to_retire: list[int] = field(default_factory=list)
    boot: str = ""
    sequence: int = 0
    # Documents posted since one was last seen pinned, and when (by the wall) another may be.
    posts: int = 0
    next_post: float = 0


class Writer:
    """Lives as long as the daemon, so that restarting its task resets no limit."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange, self._rt = exchange, exchange.rt
        self._pace = Pace(Bucket(1, 1), Bucket(5, 3), Bucket(60, 15))
        self._started = time.monotonic()
        self._fact = ""
        self._place = Place()
        # Set once the mailbox of the last run has been read, or cannot be.
        self.imported = asyncio.Event()
        self._forget()

    def _forget(self) -> None:
        self._has_read = False
        self._written: Version | None = None
        self._told: dict[str, News] = {}
        self._untold: dict[str, tuple[News, float]] = {}
        self._identity: object = None
        self._written_at = self._check_at = NEVER
        self._misses = self._failed_edits = 0
        # A mailbox that refused its edits. `getChat` can show a deleted pin for another minute.
        self._unwritable: int | None = None

    def _recall_place(self, pin: Pin) -> None:
        if (fact := f"sync.mailbox.{pin.route.bot.id}.{pin.route.chat_id}") != self._fact:
            self._fact, self._place = fact, Place(**self._rt.db.recall(fact, {}))
            self._forget()

    async def run(self, pin: Pin) -> None:
        self._recall_place(pin)
        self._check_at, failures = NEVER, 0
        with self._exchange.signal() as changed:
            while True:
                try:
                    pause = await self._step(pin)
                except RelayError as error:
                    failures += 1
                    await asyncio.sleep(self._after(error, failures))
                    continue
                failures = 0
                if await changed.wait(pause):
                    await asyncio.sleep(max(USUAL_GRACE, self._pace.wait(time.monotonic())))

    async def flush(self, pin: Pin) -> None:
        """Write what is still untold, as the daemon stops."""
        self._recall_place(pin)
        exchange, place = self._exchange, self._place
        # Peers must stop pushing: whoever polls this bot next may not be relay.
        exchange.listening = False
        changed = self._identity not in (None, self._present_identity())
        untold = any(exchange.news(peer) - self._told.get(peer, News()) for peer in exchange.peers)
        if not (changed or untold):
            return
        if not self._has_read:
            await self._check(pin)
        if place.message_id is not None or place.next_post < time.time():
            await asyncio.sleep(min(1.0, self._pace.wait(time.monotonic())))
            await self._write(pin, stopping=True)
        if place.message_id is not None and not place.pinned:
            await self._pin(pin, place.message_id)

    async def _step(self, pin: Pin) -> float:
        """Do what is due, and return the seconds until something else will be."""
        if time.monotonic() >= self._check_at:
            await self._check(pin)
        place = self._place
        wait = max(await runner.run(self._write_due), self._pace.wait(time.monotonic()))
        if place.message_id is None and 0 < place.next_post - time.time() <= HOUR:
            self._rt.health.failed(
                PART, "the last new mailbox did not stay; waiting to post again."
            )
            return min(place.next_post - time.time(), MINUTE)
        if wait <= 0:
            await self._write(pin)
        if place.message_id is not None and not place.pinned:
            await self._pin(pin, place.message_id)
        while place.pinned and place.to_retire:
            await pin.retire(place.to_retire[0])
            del place.to_retire[0]
            await self._save()
        if place.pinned and self._written and not self._misses:
            self._rt.health.succeeded(PART)
        return max(0.0, min(wait, self._check_at - time.monotonic()))

    def _after(self, error: RelayError, failures: int) -> float:
        """Report a failure, and return how long to pause."""
        self._rt.health.failed(PART, error)
        if isinstance(error, Flooded):
            self._pace.hold(time.monotonic() + error.seconds)
            return min(error.seconds, MINUTE)
        if isinstance(error, Refused):
            self.imported.set()
            return backoff(failures, first=1, longest=self._check_seconds)
        return backoff(failures)

    @property
    def _check_seconds(self) -> float:
        return self._rt.settings.mailbox.check_seconds

    def _check_soon(self) -> None:
        self._check_at = min(self._check_at, time.monotonic() + self._check_seconds / 6)

    def _write_due(self) -> float:
        """Return the seconds until there is a reason to write."""
        now, exchange = time.monotonic(), self._exchange
        age = time.time() - self._written_at
        if self._written is None or self._identity != self._present_identity() or age < 0:
            return 0
        due = [REFRESH_SECONDS - age]
        for peer in exchange.peers:
            untold = exchange.news(peer) - self._told.get(peer, News())
            earlier, since = self._untold.pop(peer, (News(), now))
            if not untold:
                continue
            # The wait starts again only if a fast lane has dealt with all that it was for.
            still_untold = earlier - (earlier - untold)
            self._untold[peer] = (earlier, since) if still_untold else (untold, now)
            fast = exchange.has_fast_lane(peer)
            due.append(self._untold[peer][1] + FAST_LANE_GRACE * fast - now)
        return min(due)

    def _present_identity(self) -> tuple[object, bool]:
        settings = self._rt.settings
        marks = drift.device_mark(settings), drift.token_marks(settings), settings.secret
        return marks, self._exchange.listening

    async def _write(self, pin: Pin, *, stopping: bool = False) -> None:
        place, identity = self._place, self._present_identity()
        packed = await runner.run(self._pack)
        # Listening can change during the packing, and change back unseen by `_write_due`.
        if any(parcel.presence.listens != identity[1] for parcel in packed.values()):
            identity = _OUTDATED, identity[1]
        parcels, caption = [p.sealed for p in packed.values()], self._caption(packed, stopping)
        self._pace.spend(time.monotonic())
        self._written = None
        try:
            if place.message_id is None:
                self._written = await _see_through(self._post(pin, parcels, caption))
            else:
                self._written = await pin.edit(place.message_id, parcels, caption)
        except Uncertain:
            self._check_soon()  # It may yet land, on top of a newer one.
            raise
        except Refused as refusal:
            # Telegram also says "not found" by mistake, so once proves nothing.
            self._failed_edits += refusal.code == 400
            if self._failed_edits >= 3:
                self._unwritable = place.message_id
                await self._abandon()
            raise
        for peer, parcel in packed.items():
            if parcel.news - self._told.get(peer, News()):
                self._exchange.traffic_at[peer] = time.monotonic()
                self._exchange.stir()
        self._told = {peer: parcel.news for peer, parcel in packed.items()}
        self._untold, self._failed_edits = {}, 0
        self._identity, self._written_at = identity, time.time()
        log.debug("mailbox.written", bytes=sum(map(len, parcels)))

    def _pack(self) -> dict[str, Packed]:
        packed = {peer: self._exchange.pack(peer) for peer in self._exchange.peers}
        self._place.boot = self._exchange.boot
        self._place.sequence = max((p.presence.sequence for p in packed.values()), default=0)
        self._rt.db.remember(self._fact, asdict(self._place))
        return packed

    def _caption(self, packed: dict[str, Packed], stopping: bool) -> str:
        settings = self._rt.settings
        device = settings.table.party(self._exchange.here)
        when = datetime.fromtimestamp(self._rt.now(), ZoneInfo(settings.timezone))
        waiting = [
            f"{len(p.news.envelopes)} for {n}" for n, p in packed.items() if p.news.envelopes
        ]
        state = f"{STOPPED if stopping else 'up'} {when:%m-%d %H:%M}"
        return (
            f"📬 {device.emoji} {device.name} · {state} · {', '.join(waiting) or 'nothing waiting'}"
            f"\nrelay {__version__} carries messages in this file. Please keep it pinned."
        )

    async def _post(self, pin: Pin, parcels: list[bytes], caption: str) -> Version:
        """Post a new mailbox. One whose answer is lost is litter, so each try costs time."""
        place, before = self._place, (self._place.posts, self._place.next_post)
        place.posts += 1
        pause = backoff(place.posts, first=4 * self._check_seconds, longest=HOUR)
        place.next_post = time.time() + pause
        await self._save()
        try:
            version = await pin.post(parcels, caption)
        except RelayError as error:
            if not isinstance(error, Uncertain):
                place.posts, place.next_post = before
                await self._save()
            raise
        place.message_id, place.pinned = version.message_id, False
        await self._save()
        log.info("mailbox.posted", message_id=version.message_id)
        return version

    async def _pin(self, pin: Pin, message_id: int) -> None:
        try:
            await pin.pin(message_id)
        except Refused as refusal:
            if "not found" in refusal.description:
                await self._abandon()
            raise
        self._place.pinned = True
        await self._save()
        self._check_at = min(self._check_at, time.monotonic() + min(2, self._check_seconds))

    async def _check(self, pin: Pin) -> None:
        """Compare what peers see with what was last written."""
        seen, place = await pin.look(), self._place
        if not self._has_read:
            await runner.run(peers.date_first_run, self._rt)
        expected = self._written and self._written.unique_id
        if seen and seen.unique_id != expected:
            await runner.run(self._learn_from, await pin.read(seen))
        if seen and seen.message_id > max(place.message_id or 0, self._unwritable or 0):
            place.to_retire = [old for old in place.to_retire if old != seen.message_id]
            place.to_retire += [place.message_id] if place.message_id else []
            place.message_id, place.pinned = seen.message_id, True
            await self._save()
        self._has_read = True
        self.imported.set()
        self._check_at = time.monotonic() + self._check_seconds
        if seen and seen.message_id == place.message_id:
            self._misses = 0
            self._written = self._written if seen.unique_id == expected else None
            if place.posts:
                place.posts, place.next_post = 0, 0
                await self._save()
        elif place.pinned:
            # For a moment after any unpin, Telegram shows no pin at all.
            self._misses += 1
            self._check_soon()
            self._rt.health.failed(PART, "it is no longer the newest pin, and will be replaced.")
            if self._misses >= 2:
                await self._abandon()

    def _learn_from(self, parcels: list[bytes]) -> None:
        """Look into a version of the mailbox that this run does not know to be its own."""
        exchange, place = self._exchange, self._place
        began = self._rt.now() - (time.monotonic() - self._started)
        for sealed in parcels:
            with suppress(BadParcel):
                peer, own = exchange.open(sealed, own=True)
                wrote = own.presence
                known = wrote.boot == place.boot and wrote.sequence <= place.sequence
                if not self._has_read and not known:
                    exchange.restore(peer, own)
                elif self._has_read and wrote.boot != exchange.boot and wrote.at > began + 5:
                    self._rt.health.failed("twin", f"another daemon also runs as {exchange.here}.")
                    exchange.alert(
                        f"Two daemons are running as {exchange.here}",
                        "They overwrite one mailbox. Stop one, or correct its RELAY_DEVICE.",
                        f"twin:{self._rt.now() // DAY}",
                    )

    async def _abandon(self) -> None:
        place = self._place
        place.to_retire += [place.message_id] if place.message_id else []
        place.message_id, place.pinned = None, False
        self._written, self._misses, self._failed_edits = None, 0, 0
        await self._save()

    async def _save(self) -> None:
        await runner.run(self._rt.db.remember, self._fact, asdict(self._place))


async def _see_through(post: Awaitable[Version]) -> Version:
    """Let a post finish first if cancelled. Dropping it would hold the next back for minutes."""
    task = asyncio.ensure_future(post)
    try:
        await asyncio.wait([task])
    except asyncio.CancelledError:
        with suppress(RelayError, TimeoutError):
            await asyncio.wait_for(task, POST_GRACE)
        raise
    return task.result()
