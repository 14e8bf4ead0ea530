"""The course of a run: start, traffic under faults, calm, and the evidence."""

import itertools
import time
from collections import Counter
from contextlib import suppress
from functools import partial

from relay.errors import StoreError
from relay.sandbox.machine import eventually
from tests.faults import agents, clocks, orders
from tests.faults.callers import DEADLINES
from tests.faults.ledger import SLACK_SECONDS, Record
from tests.faults.mishaps import within
from tests.faults.owner import BY_A_TAP
from tests.faults.tracks import CALM_SECONDS, FIRST, NOT_FOR_THE_RELEASE, SELDOM, TRACKS, UPGRADE
from tests.faults.weather import FAILURES, METHODS

LANES = ("mailbox", "push", "direct")
# How long traffic may go on for the sake of a fault that has yet to strike.
OVERTIME_SECONDS = 240
SETTLE_SECONDS = 240
# No agent's turn and no daemon's patience lasts so long, so what is wrong by then stays wrong.
ORDERS_SECONDS = 120
# These are called as a daemon first starts, and then seldom or never.
_AT_THE_START = ("setMyCommands", "pinChatMessage")
_NEAR = 2 * max(seconds for seconds in DEADLINES if seconds < 60)
_EXPIRED = """
    SELECT substr(text, 1, instr(text, ' ') - 1) AS tag FROM messages
    WHERE state = 'FAILED' AND detail = 'expired'
"""
_UNFINISHED = """
    SELECT (SELECT count(*) FROM outbox WHERE kind NOT IN ('roster', 'trail', 'page'))
         + (SELECT count(*) FROM untaken JOIN messages ON id = message_id
            WHERE to_agent ISNULL)
         + (SELECT count(*) FROM unposted)
         + (SELECT count(*) FROM messages WHERE expires_at < ?)
"""


def _join(threads):
    for thread in threads:
        thread.join()


class Run:
    def __init__(self, world):
        self.world, self.options = world, world.options
        self.tried, self.struck, self.lanes = Counter(), Counter(), Counter()
        self.timeline = []
        self.ambushes = self._plan_ambushes()
        self._began = time.monotonic()
        self._stormy = self._answering = self._reading = True

    @property
    def seconds(self):
        return time.monotonic() - self._began

    def perform(self):
        """Return the true time at which the stores were read."""
        world = self.world
        try:
            self._start()
            tracks = [world.spawn(partial(self._inflict, track)) for track in TRACKS]
            senders = self._spawn(self._send_in_volume) + self._spawn(self._send_plainly)
            readers = self._spawn(self._read)
            lead = world.spawn(self._give_orders)
            readers.append(world.spawn(self._attend))
            for device in world.upgraded:
                world.spawn(world.agents[device.name].live)
            with suppress(KeyboardInterrupt):  # What has been sent so far is still judged.
                self._watch()
            self._stormy = False
            _join([*tracks, lead])
            self._note("the faults end")
            world.telegram.heal()
            within(ORDERS_SECONDS, lambda: all(map(orders.has_ended, world.orders.all())))
            self._note("the orders have ended")
            self._settle(looks=1)
            self._answering = False
            _join(senders)
            # The stores are read one after another, so one calm look could miss an envelope.
            self._settle(looks=5)
            self._note("settled")
        finally:
            self._stormy = self._answering = self._reading = False
        _join(readers)
        return self._collect()

    def missing(self):
        """Name what should have happened, and has not."""
        strikes = self.world.telegram.strikes()
        excused = BY_A_TAP if self.options.short else ()
        return [
            *(name for faults in TRACKS.values() for name in faults if not self.struck[name]),
            *(f"{kind} on {method}" for method, kind in self.ambushes if not strikes[method, kind]),
            *(what for what in agents.TRIED if not (self.world.seen[what] or what in excused)),
            *(f"traffic on the {lane} lane" for lane in LANES if not self.lanes[lane]),
        ]

    def _spawn(self, loop):
        return [self.world.spawn(partial(loop, each)) for each in self.world.callers.values()]

    def _plan_ambushes(self):
        """Every failure on every method. The short form has time for one on each."""
        if not self.options.short:
            return list(itertools.product(METHODS, FAILURES))
        failures = self.world.dice("ambushes").sample(sorted(FAILURES), len(FAILURES))
        return list(zip(METHODS, itertools.cycle(failures)))

    def _start(self):
        world, devices = self.world, self.world.devices.values()
        for method, failure in self.ambushes:
            if method in _AT_THE_START:
                world.telegram.ambush(method, failure)
        for device in devices:
            device.launch()
        eventually(lambda: all(device.health() for device in devices), 120)
        # Sooner than this, a message could fairly be marked as older than its destination.
        time.sleep(SLACK_SECONDS)
        pairs = list(itertools.permutations(devices, 2))
        eventually(lambda: all(a.knows_the_time() and a.lane_from(b.name) for a, b in pairs), 120)
        for method, failure in self.ambushes:
            if method not in _AT_THE_START:
                world.telegram.ambush(method, failure)
        world.telegram.start_drizzle()
        self._traffic_began = self.seconds
        self._note("traffic begins")

    def _watch(self):
        """Return once enough has been sent and every fault has struck."""
        world, enough_at, told_at, accepted = self.world, None, 0, []
        while not world.troubles:
            time.sleep(0.5)
            for device in world.devices.values():
                self._look_into(device)
            if self.seconds > told_at + 60:
                told_at = self.seconds
                accepted.append(self._accepted())
                left = ", ".join(self.missing()[:8]) or "nothing"
                print(f"{told_at:4.0f} s: {accepted[-1]:,} accepted; unseen: {left}", flush=True)
                if accepted[-3:] == accepted[-1:] * 3:
                    world.troubles.append("no send has been accepted for two minutes")
            if self._has_enough():
                enough_at = enough_at or self.seconds
                if not self.missing() or self.seconds > enough_at + OVERTIME_SECONDS:
                    return

    def _look_into(self, device):
        with suppress(StoreError):
            self.lanes.update(row["lane"] for row in device.query("SELECT lane FROM peers"))
            for row in device.query(_EXPIRED):
                self.world.ledger.seen_expired.setdefault(row["tag"], clocks.true_time())

    def _inflict(self, track):
        world, faults, dice = self.world, TRACKS[track], self.world.dice(track)
        for turn in itertools.count():
            names = sorted(faults.keys() - {UPGRADE})
            names = sorted(dice.sample(names, len(names)), key=lambda n: n not in FIRST)
            for name in names:
                if UPGRADE in faults and not self.struck[UPGRADE] and self._is_half_over():
                    self._strike(
                        UPGRADE, faults[UPGRADE], world.devices[world.released], world.dice(UPGRADE)
                    )
                own = world.dice(f"{track} {turn} {name}")
                calm = own.uniform(0.2, 1) * CALM_SECONDS[track] / (3 if self.options.short else 1)
                is_done = bool(self.struck[name]) and self._is_winding_down(track)
                if within(0.1 if is_done else calm, lambda: not self._stormy):
                    return
                if is_done or (self.struck[name] and turn % SELDOM.get(name, 1)):
                    continue
                everyone = [*world.devices.values()]
                victims = world.upgraded if name in NOT_FOR_THE_RELEASE else everyone
                self._strike(name, faults[name], own.choice(victims), own)

    def _strike(self, name, fault, device, dice):
        self._note(f"{name} ({device.name}) begins")
        struck = fault(self.world, device, dice)
        self._note(f"{name} ({device.name}) {'struck' if struck else 'missed'}")
        self.tried[name] += 1
        self.struck[name] += struck

    def _is_half_over(self):
        is_half_struck = len(+self.struck) >= sum(map(len, TRACKS.values())) / 2
        return is_half_struck and self._accepted() >= self.options.messages / 2

    def _is_winding_down(self, track):
        """Whether to repeat only the faults that have yet to strike."""
        return self._has_enough() or (self.options.short and track in ("telegram", "cables"))

    def _has_enough(self):
        return self._accepted() >= self.options.messages

    def _accepted(self):
        return sum(sent.code == 0 for sent in self.world.ledger.sent)

    def _send_in_volume(self, callers):
        dice, other_dice = callers.dice("volume"), callers.dice("follow-ups")
        while self._answering:
            allowed = (self.seconds - self._traffic_began) * self.options.rate
            if callers.owes_work():
                callers.follow_up(other_dice)
                time.sleep(0.02)
            elif self._stormy and len(self.world.ledger.sent) < allowed:
                callers.send_queued(dice)
                time.sleep(1 / self.options.rate)
            else:
                time.sleep(0.1)

    def _send_plainly(self, callers):
        dice, other_dice = callers.dice("plain"), callers.dice("plain replies")
        while self._stormy:
            callers.follow_up(other_dice, queued=False)
            callers.send_plain(dice)
            time.sleep(dice.uniform(0, 2))

    def _read(self, callers):
        dice = callers.dice("reading")
        while self._reading:
            callers.read(dice)
            time.sleep(dice.uniform(0.2, 1))

    def _give_orders(self):
        while self._stormy:
            self.world.orders.give()
            time.sleep(0.5)

    def _attend(self):
        while self._reading:
            self.world.orders.read_stores()
            self.world.owner.look()
            time.sleep(0.5)

    def _settle(self, *, looks):
        """Wait until nothing is on its way and no deadline is near, so many times running."""
        world, calm_looks = self.world, 0

        def has_settled():
            nonlocal calm_looks
            soon = clocks.true_time() + _NEAR
            busy = any(
                (self._answering and callers.owes_work())
                or callers.device.peek(_UNFINISHED, soon) != 0
                for callers in world.callers.values()
            )
            calm_looks = 0 if busy else calm_looks + 1
            return calm_looks >= looks or world.troubles

        if not within(SETTLE_SECONDS, has_settled):
            world.troubles.append(f"traffic had not settled {SETTLE_SECONDS} s after the faults")

    def _collect(self):
        world, now = self.world, clocks.true_time()
        for name, device in world.devices.items():
            for row in device.query("SELECT * FROM messages"):
                tag, status = row["text"].partition(" ")[0], f"{row['state']} {row['detail']}"
                acknowledged = row["delivered_at"] is not None
                slow_files = "is still trying to fetch its files" in row["history"]
                world.ledger.records.append(
                    Record(tag, name, status, acknowledged, row["result_id"], slow_files)
                )
            if not device.is_running():
                world.troubles.append(f"{name}'s daemon ended by itself")
            if crashes := device.daemon_output.read_text(errors="replace").count("Traceback"):
                world.troubles.append(f"{name}'s daemon logged {crashes} tracebacks")
            crashed = [error for error in world.callers[name].errors if "Traceback" in error]
            world.troubles += [f"a command crashed on {name}: {error}" for error in crashed[:3]]
        if not self._has_enough():
            world.troubles.append(f"only {self._accepted():,} sends were accepted")
        answered, due = orders.finished(world.orders.all())
        if answered < orders.MUST_FINISH * due:
            world.troubles.append(f"only {answered} of {due} orders ended with a result")
        world.troubles += [f"never seen: {name}" for name in self.missing()]
        return now

    def _note(self, event):
        self.timeline.append({"at": clocks.true_time(), "second": self.seconds, "event": event})
