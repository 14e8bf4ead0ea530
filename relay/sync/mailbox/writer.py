"""Making the calls that `state.Mailbox` asks for, to keep this device's mailbox current."""

import asyncio
import time
from contextlib import nullcontext, suppress
from dataclasses import asdict

from relay.errors import RelayError
from relay.protocol.pacing import NEVER, backoff
from relay.protocol.times import DAY, MINUTE
from relay.sync import peers
from relay.sync.exchange import Exchange
from relay.sync.intake import alert
from relay.sync.mailbox.anchors import Anchors, complete
from relay.sync.mailbox.format import caption
from relay.sync.mailbox.pin import Pin
from relay.sync.mailbox.state import Mailbox, MailboxRecord, MailboxStage, Step
from relay.sync.parcel import Parcel
from relay.sync.sealing import BadParcel
from relay.system import runner
from relay.system.logs import log
from relay.telegram import post_queue
from relay.telegram.failures import Flooded, Refused, Uncertain

PART, TWIN = "mailbox", "twin"
# Time for a few more envelopes to join a write, and how long a stop waits for a post's answer.
GATHER_SECONDS, POST_GRACE = 0.05, 3.0
# A twin is another daemon on this bot. After this many quiet checks, it has stopped.
_TWIN_CHECKS = 4
_ANCHOR_TRIES = 12


class Writer:
    """Lives as long as the daemon, so that restarting its task resets no limit."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange, self._rt = exchange, exchange.rt
        self._started, self._twin_seen_at = time.monotonic(), NEVER
        self._fact, self._has_read, self._anchor_failures = "", False, 0
        # Set once the mailbox of the last run has been read, or cannot be.
        self.imported = asyncio.Event()

    async def run(self, pin: Pin) -> None:
        self._use(pin)
        failures, exchange = 0, self._exchange
        with exchange.signal() as changed:
            while True:
                wanted = await runner.run(exchange.contents)
                if self._anchors.are_doubtful(wanted):
                    self._mailbox.written = None
                fast = [*filter(exchange.has_fast_lane, wanted)]
                step = self._mailbox.next_step(wanted, fast, time.monotonic(), time.time())
                if isinstance(step, Step):
                    try:
                        await self._take(step)
                    except RelayError as error:
                        failures += 1
                        await asyncio.sleep(self._after(error, failures))
                    continue
                failures = 0
                self._report()
                if await changed.wait(step):
                    await asyncio.sleep(max(GATHER_SECONDS, self._pause()))

    async def flush(self, pin: Pin) -> None:
        """Write what is still untold, as the daemon stops."""
        self._use(pin)
        # Peers must stop pushing: whoever polls this bot next may not be relay.
        self._exchange.listening, self._exchange.is_stopping = False, True
        if self._mailbox.is_behind(self._exchange.contents()):
            if not self._has_read:
                await self._take(Step.CHECK)
            if not self._mailbox.held(time.time()):
                await asyncio.sleep(min(1.0, self._pause()))
                await self._take(Step.WRITE)
        if self._mailbox.stage is MailboxStage.UNPINNED:
            await self._take(Step.PIN)

    def _use(self, pin: Pin) -> None:
        self._pin, seconds = pin, self._rt.settings.mailbox.check_seconds
        if (fact := f"sync.mailbox.{pin.route.bot.id}.{pin.route.chat_id}") != self._fact:
            self._fact, self._has_read, self._saved = fact, False, self._rt.db.recall(fact, {})
            self._anchors = Anchors(self._exchange)
            self._mailbox = Mailbox(MailboxRecord(**self._rt.db.recall(fact, {})), seconds)
        self._mailbox.check_seconds, self._mailbox.check_at = seconds, NEVER

    async def _take(self, step: Step) -> None:
        record = self._mailbox.record
        try:
            match step:
                case Step.CHECK:
                    await self._check()
                case Step.WRITE:
                    await self._write()
                case Step.PIN:
                    await self._pin_it(record.message_id or 0)
                case Step.RETIRE:
                    await self._pin.retire(record.to_retire[0])
                    del record.to_retire[0]
        finally:
            await self._save()

    def _pause(self) -> float:
        return self._mailbox.pace.wait(time.monotonic())

    def _report(self) -> None:
        mailbox, health = self._mailbox, self._rt.health
        if mailbox.held(time.time()):
            health.failed(PART, "the last new mailbox did not stay; waiting to post again.")
        elif mailbox.stage is MailboxStage.MISSED:
            health.failed(PART, "it is no longer the newest pin, and will be replaced.")
        elif mailbox.written:
            health.succeeded(PART)
        if time.monotonic() - self._twin_seen_at < _TWIN_CHECKS * mailbox.check_seconds:
            health.failed(TWIN, f"another daemon also runs as {self._exchange.here}.")
        else:
            health.parts.pop(TWIN, None)

    def _after(self, error: RelayError, failures: int) -> float:
        """Report a failure, and return how long to pause."""
        self._rt.health.failed(PART, error)
        if isinstance(error, Flooded):
            self._mailbox.pace.hold(time.monotonic() + error.seconds)
            return min(error.seconds, MINUTE)
        if isinstance(error, Refused):
            self.imported.set()
            return backoff(failures, first=1, longest=self._mailbox.check_seconds)
        return backoff(failures)

    async def _write(self) -> None:
        exchange, mailbox, record = self._exchange, self._mailbox, self._mailbox.record
        packed = await runner.run(self._anchors.pack)
        parcels, told = (
            [p.sealed for p in packed.values()],
            {n: p.content for n, p in packed.items()},
        )
        card = caption(self._rt, told, self._rt.now(), stopping=exchange.is_stopping)
        record.boot = exchange.boot
        record.sequence = max((parcel.sequence for parcel in packed.values()), default=0)
        mailbox.writing(time.monotonic(), time.time())
        post_queue.budget(self._rt, self._pin.route).spend(time.monotonic())

        async def send() -> None:
            try:
                await self._save()
                version = await self._pin.write(record.message_id, parcels, card)
            except Uncertain:
                mailbox.check_soon(time.monotonic())  # The write may still land, over a newer one.
                raise
            except RelayError as error:
                mailbox.not_written(is_bad_request=isinstance(error, Refused) and error.code == 400)
                raise
            self._anchors.wrote(version.file_id, packed)
            for peer in mailbox.wrote(version, told, time.time()):
                exchange.traffic_at[peer] = time.monotonic()
                exchange.stir()
            log.debug("mailbox.written", bytes=sum(map(len, parcels)))

        sending = asyncio.create_task(send())
        try:
            await asyncio.shield(sending)
        except asyncio.CancelledError:
            # Let a new post finish: a lost answer would delay the next for minutes.
            with suppress(RelayError, TimeoutError):
                await asyncio.wait_for(sending, POST_GRACE * (mailbox.stage is MailboxStage.ABSENT))
            raise

    async def _pin_it(self, message_id: int) -> None:
        try:
            await self._pin.pin(message_id)
        except Refused as refusal:
            if "not found" in refusal.description:
                self._mailbox.lost()
            raise
        self._mailbox.pinned(time.monotonic())
        log.info("mailbox.posted", message_id=message_id)

    async def _check(self) -> None:
        """Compare what peers see with what was last written."""
        seen, written = await self._pin.look(), self._mailbox.written
        if not self._has_read:
            await runner.run(peers.date_first_run, self._rt)
        if seen and not (written and seen.unique_id == written.unique_id):
            # After the first reading this only looks for a twin, which must not hold up a write.
            with suppress(RelayError) if self._has_read else nullcontext():
                await self._learn_from(await self._pin.read(seen.file_id))
        self._mailbox.checked(seen, time.monotonic())
        self._has_read = True
        self.imported.set()

    async def _learn_from(self, parcels: list[bytes]) -> None:
        """Look into a version of the mailbox that this run does not know to be its own."""
        exchange, record = self._exchange, self._mailbox.record
        began = self._rt.now() - (time.monotonic() - self._started)
        for sealed in parcels:
            with suppress(BadParcel):
                peer, own = await runner.run(exchange.open, sealed, own=True)
                wrote = own.presence
                known = wrote.boot == record.boot and wrote.sequence <= record.sequence
                if not self._has_read and not known:
                    await runner.run(exchange.restore, peer, await self._completed(own))
                elif self._has_read and wrote.boot != exchange.boot and wrote.at > began + 5:
                    self._twin_seen_at = time.monotonic()
                    title = f"Two daemons are running as {exchange.here}"
                    advice = "They overwrite one mailbox. Stop one, or correct its RELAY_DEVICE."
                    await runner.run(
                        alert, self._rt, title, advice, f"twin:{self._rt.now() // DAY}"
                    )

    async def _completed(self, own: Parcel) -> Parcel:
        """An anchor that is gone for good must not keep this device from ever writing again."""
        try:
            return await complete(self._exchange, self._pin, own, own=True)
        except RelayError:
            self._anchor_failures += 1
            if self._anchor_failures < _ANCHOR_TRIES:
                raise
            log.warning("mailbox.anchor_lost")
            return own

    async def _save(self) -> None:
        if (record := asdict(self._mailbox.record)) != self._saved:
            await runner.run(self._rt.db.remember, self._fact, record)
            self._saved = record
