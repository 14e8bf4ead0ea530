"""The daemon's task, which raises an alert when a check or a device falls silent.

Silence proves nothing unless the watcher could have heard. So it judges only while Telegram answers
and the peers have been read. Sleep, a stopped daemon and a lost network all show as an *absence*: a
long gap between two such moments. After one, jobs and peers get extra time.

Every peer notices a device's outage, but only one should alert. So they take turns, half a minute
apart, and the one that alerts tells the others first.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from functools import partial

from relay.errors import RelayError
from relay.features.checks import catalogue, model, pings, store, wording
from relay.features.checks.model import Check, CheckNews, Outage, Ping, Timetable
from relay.features.notifications.api import record_notifications
from relay.protocol.ids import new_id
from relay.protocol.times import MINUTE
from relay.runtime import Runtime
from relay.settings.routing import bot_of
from relay.sync import outbox, peers
from relay.sync.envelopes import Envelope, Handler
from relay.sync.exchange import Exchange
from relay.system import runner
from relay.tasks import Task

LOOK_SECONDS = 5.0
READ_SECONDS = 20.0
ABSENCE = MINUTE
TURN_SECONDS = 30.0
# After an absence a check gets its grace again, up to this. A job that slept may need it to run.
LONGEST_RESPITE = 5 * MINUTE
# How long a check waits for a peer whose mailbox cannot be read, and may hold its ping.
PATIENCE = 10 * MINUTE


class Watcher:
    """`read_peers` has the mailboxes read afresh, and returns the peers for which that worked."""

    def __init__(self, rt: Runtime, read_peers: Callable[[], Awaitable[Collection[str]]]) -> None:
        self._rt, self._read_peers = rt, read_peers
        self._checks = catalogue.watched_here(rt.settings)
        self._devices = catalogue.always_on(rt.settings)
        self._looked_at = self._saved_at = store.last_look(rt.db)
        self._back_at = 0.0
        # When this watcher first noticed that a device was down, or up again.
        self._noticed: dict[tuple[str, CheckNews], float] = {}
        store.keep_only(rt.db, self._checks, self._devices)

    @property
    def is_needed(self) -> bool:
        return bool(self._checks or self._devices)

    async def look(self) -> None:
        rt, now = self._rt, self._rt.now()
        read: Collection[str] = ()
        if abs(now - self._looked_at) > ABSENCE or await runner.run(self._is_in_doubt, now):
            read = await self._read_peers()
            if not read and not await runner.run(self._is_online):
                return
            # Telegram's answers have corrected the time, if the machine's clock had been set.
            if abs(rt.now() - now) > READ_SECONDS * 2:
                return
        await runner.run(self._judge, min(now, rt.now()), read)

    def _is_in_doubt(self, now: float) -> bool:
        for name, timetable in self._checks.items():
            check = self._check(name, now)
            is_late = check.down_since is None and now > check.due(timetable)
            if is_late or check.judged(timetable, now)[1]:
                return True
        return any(self._news_of(device, now) for device in self._devices)

    def _is_online(self) -> bool:
        settings = self._rt.settings
        try:
            self._rt.poster.call(bot_of(settings.require_device(), settings), "getMe", timeout=8)
        except RelayError:
            return False
        return True

    def _judge(self, now: float, read: Collection[str]) -> None:
        rt, left = self._rt, self._looked_at
        if was_absent := abs(now - left) > ABSENCE:
            self._back_at, self._noticed = now, {}
        all_read = all(name in read for name in self._others() if self._last_seen(name))
        with rt.db.transaction():
            for name, timetable in self._checks.items():
                check = self._check(name, now).under_clock(now)
                check = check.excused(timetable, left, now) if was_absent else check
                self._judge_check(check, timetable, now, all_read=all_read)
            self._judge_devices(now, read)
        if abs(now - self._saved_at) >= ABSENCE / 4:
            store.save_last_look(rt.db, now)
            self._saved_at = now
        self._looked_at = now

    def _judge_check(self, check: Check, times: Timetable, now: float, *, all_read: bool) -> None:
        rt = self._rt
        if now >= self._back_at + min(times.grace, LONGEST_RESPITE):
            judged, news = check.judged(times, now)
            waited = now - max(self._back_at, check.due(times) + times.grace)
            if news and (all_read or waited > PATIENCE):
                check = judged
                record_notifications(rt, [wording.of_check(rt, check, times, news)])
        if check != store.check(rt.db, check.name):
            store.save_check(rt.db, check)

    def _judge_devices(self, now: float, read: Collection[str]) -> None:
        self._noticed = {
            (device, news): self._noticed.get((device, news), now)
            for device in self._devices
            if (news := self._news_of(device, now)) and device in read
        }
        for (device, news), noticed_at in self._noticed.items():
            ahead = [name for name in self._others() if name != device and self._goes_first(name)]
            if now >= noticed_at + (1 + len(ahead)) * TURN_SECONDS:
                self._tell(self._outage(device, now).told(news, self._last_seen(device), now), news)

    def _tell(self, outage: Outage, news: CheckNews) -> None:
        rt = self._rt
        store.save_outage(rt.db, outage)
        record_notifications(rt, [wording.of_device(rt, outage, news)])
        for peer in self._others():
            if peer != outage.device and peers.has_been_seen(rt.db, peer):
                outbox.enqueue(
                    rt.db, Envelope(peer, model.OUTAGE_KIND, new_id(), outage.model_dump())
                )

    def _news_of(self, device: str, now: float) -> CheckNews | None:
        return self._outage(device, now).news(self._last_seen(device), now)

    def _check(self, name: str, now: float) -> Check:
        return store.check(self._rt.db, name) or Check(name, counts_from=now)

    def _outage(self, device: str, now: float) -> Outage:
        if (outage := store.outage(self._rt.db, device)) is None:
            store.save_outage(self._rt.db, outage := Outage(device=device, silent_since=now))
        return outage

    def _last_seen(self, device: str) -> float | None:
        presence = peers.load(self._rt.db, device).presence
        return presence.at if presence else None

    def _goes_first(self, peer: str) -> bool:
        return peer < self._rt.settings.require_device()

    def _others(self) -> list[str]:
        settings = self._rt.settings
        return [device.name for device in settings.table if device.name != settings.here]


async def run(rt: Runtime) -> None:
    watcher = await runner.run(Watcher, rt, partial(rt.need(Exchange).read_peers, READ_SECONDS))
    while watcher.is_needed:
        await watcher.look()
        await asyncio.sleep(min(LOOK_SECONDS, rt.settings.mailbox.read_seconds))


TASKS: tuple[Task, ...] = (Task("checks", run),)


def _receive_ping(rt: Runtime, envelope: Envelope) -> None:
    pings.take(rt, Ping.model_validate(envelope.body))


def _receive_outage(rt: Runtime, envelope: Envelope) -> None:
    store.save_outage(rt.db, model.Outage.model_validate(envelope.body))


HANDLERS: dict[str, Handler] = {
    pings.KIND: Handler(_receive_ping),
    model.OUTAGE_KIND: Handler(_receive_outage),
}
