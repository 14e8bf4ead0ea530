"""Checks and devices under a frozen clock. The test carries the parcels, and lets time pass."""

import time

import pytest
from freezegun import api
from hypothesis import given
from hypothesis import strategies as st

from relay.errors import RelayError
from relay.features.checks import pings
from relay.features.checks.model import Check, CheckNews, Ping, Timetable
from relay.features.checks.watcher import HANDLERS, Watcher
from relay.features.notifications.store import Filter, newest
from relay.protocol.times import DAY, HOUR, MINUTE
from relay.settings.routing import bot_of
from relay.sync import peers
from relay.sync.exchange import Exchange
from tests.clock import frozen

BACKUP = '[[checks]]\nname = "backup"\ndevice = "macmini"\nevery = "10m"\ngrace = "2m"\n'
ALWAYS_ON = "[devices.macmini]\nalways_on = true\n"
DOWN, UP = "Check backup is down", "Check backup is up again"
STEP = 25


class Fleet:
    """`awake` devices publish their parcels and look. A parcel stays readable while one sleeps."""

    def __init__(self, machines, telegram, clock):
        self.machines, self.telegram, self.clock = machines, telegram, clock
        self.mailboxes, self.error = {}, 0
        self.skip(0)

    def start(self, toml):
        for machine in self.machines:
            machine.configure(toml)
            peers.note_run(machine.rt)
        self.exchanges = {each: Exchange(each.rt, HANDLERS) for each in self.machines}
        self.watchers = {machine: self.watcher(machine) for machine in self.machines}
        self.awake = list(self.machines)
        for machine in self.machines:
            self.publish(machine)
        for machine in self.machines:
            self.read(machine)

    def watcher(self, machine):
        async def read_peers():
            try:
                machine.rt.poster.call(bot_of(machine.name, machine.rt.settings), "getMe")
            except RelayError:
                return set()
            return self.read(machine)

        return Watcher(machine.rt, read_peers)

    def publish(self, machine):
        exchange = self.exchanges[machine]
        for peer in exchange.peers:
            self.mailboxes[machine.name, peer] = exchange.pack(peer).sealed

    def read(self, machine):
        exchange = self.exchanges[machine]
        for peer in exchange.peers:
            exchange.accept(self.mailboxes[peer, machine.name], "mailbox")
        return set(exchange.peers)

    def skip(self, seconds, *, alone=False):
        """Move the machines' clock, and unless it moves `alone` Telegram's, which is not frozen."""
        self.clock.tick(seconds)
        self.error += seconds * alone
        self.telegram.clock_offset = time.time() - self.error - api.real_time()

    async def spend(self, seconds):
        for _ in range(0, int(seconds), STEP):
            self.skip(STEP)
            for machine in self.awake:
                await self.watchers[machine].look()
                self.publish(machine)

    def told(self):
        found = [each for m in self.machines for each in newest(m.rt.db, Filter(), 100)]
        return [each.title for each in sorted(found, key=lambda each: each.position)]


@pytest.fixture
def fleet(macbook, wsl, macmini, telegram):
    with frozen("2026-03-02 03:00+09:00", real_asyncio=True) as clock:
        yield Fleet([macbook, wsl, macmini], telegram, clock)


def state(machine):
    return machine.one("checks", "--json")["state"]


async def test_each_outage_is_one_alert_a_daily_reminder_and_one_recovery(fleet, macmini):
    fleet.start(BACKUP)
    fleet.awake = [macmini]
    await fleet.spend(9 * MINUTE)
    assert state(macmini) == "new"
    await fleet.spend(2 * MINUTE)
    assert (state(macmini), fleet.told()) == ("late", [])
    await fleet.spend(10 * MINUTE)
    assert (state(macmini), fleet.told()) == ("down", [DOWN])
    assert macmini.one("status", "--json")["lines"]["down"] == "backup"
    fleet.skip(DAY)
    fleet.watchers[macmini] = fleet.watcher(macmini)
    await fleet.spend(5 * MINUTE)
    for words in ((), (), ("--fail",), ("--fail",), ()):
        macmini.ok("ping", "backup", *words)
    assert fleet.told() == [DOWN, "Check backup is still down", UP, DOWN, UP]
    assert state(macmini) == "up"


async def test_a_ping_that_waited_counts_from_when_it_was_made(fleet, wsl, macmini):
    fleet.start(BACKUP)
    await fleet.spend(STEP)
    fleet.skip(HOUR)
    assert "once the daemon runs" in wsl.run("ping", "backup").stderr
    fleet.publish(wsl)
    fleet.skip(5 * MINUTE)
    fleet.awake = [macmini]
    await fleet.spend(6 * MINUTE)
    assert fleet.told() == []
    assert macmini.one("checks", "--json")["last_ping"] == "2026-03-01T19:00:25Z"
    await fleet.spend(90)
    assert fleet.told() == [DOWN]


async def test_a_watcher_s_own_absence_or_clock_step_is_no_outage(fleet, macmini, telegram):
    fleet.start(BACKUP)
    fleet.awake = [macmini]
    pings.deliver(macmini.rt, Ping(name="backup", at=macmini.rt.now(), by_http=True))
    await fleet.spend(STEP)

    for step in (DAY, -DAY):
        fleet.skip(step, alone=True)
        await fleet.spend(3 * STEP)
    assert (state(macmini), fleet.told()) == ("up", [])

    with telegram.offline():
        await fleet.spend(15 * MINUTE)
    await fleet.spend(4 * MINUTE)
    fleet.skip(HOUR)
    await fleet.spend(11 * MINUTE)
    assert fleet.told() == []
    await fleet.spend(2 * MINUTE)
    assert fleet.told() == [DOWN]


async def test_the_fleet_tells_of_an_always_on_device_once(fleet, macbook, wsl, macmini):
    fleet.start(ALWAYS_ON)
    fleet.skip(8 * HOUR)  # All of them slept, and macmini is the last to come back.
    fleet.awake = [macbook, wsl]
    await fleet.spend(STEP)
    fleet.awake = [macbook, wsl, macmini]
    await fleet.spend(3 * MINUTE)
    assert (state(wsl), fleet.told()) == ("up", [])

    fleet.awake = [wsl, macbook]
    fleet.skip(40 * MINUTE)
    await fleet.spend(4 * MINUTE)
    assert (state(wsl), fleet.told()) == ("late", [])
    await fleet.spend(5 * MINUTE)
    assert (state(wsl), fleet.told()) == ("down", ["Device macmini is down"])

    fleet.awake = [wsl]
    fleet.skip(DAY)
    await fleet.spend(3 * MINUTE)
    fleet.awake = [macmini, wsl, macbook]
    await fleet.spend(4 * MINUTE)
    assert fleet.told()[1:] == ["Device macmini is still down", "Device macmini is up again"]


async def test_a_cron_check_is_due_at_its_slot_and_forgives_a_fast_clock(fleet, macmini):
    fleet.start('[[checks]]\nname = "backup"\ncron = "30 3 * * *"\n')
    fleet.skip(30 * MINUTE - 2)
    macmini.ok("ping", "backup")
    assert macmini.one("checks", "--json")["due"] == "2026-03-02T18:30:00Z"


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ('[[checks]]\nname = "a"', "either a period"),
        ('[[checks]]\nname = "a/b"\nevery = 5', "checks.1.name"),
        ('[[checks]]\nname = "a"\nevery = "daily"', "a duration"),
        (BACKUP.replace("macmini", "macmin"), "Did you mean macmini?"),
        (BACKUP * 2, "two checks are named"),
        (BACKUP, "has no check 'bakup'. Did you mean backup?"),
    ],
)
def test_a_mistake_is_named(macmini, toml, words):
    macmini.configure(toml)
    assert words in macmini.fails("ping", "bakup")


OUTCOMES = st.sampled_from(["success", "failure", "start", "log", None])


@given(st.lists(st.tuples(st.integers(0, 900), st.integers(0, 900), OUTCOMES), max_size=30))
def test_alerts_and_recoveries_alternate_whatever_comes_in_whatever_order(events):
    timetable, check, now, told = Timetable(600, None, 60, None), Check("a", 1000), 1000, []
    for passed, age, outcome in events:
        now += passed
        if outcome:
            check, news = check.pinged(
                Ping(name="a", at=now - age, outcome=outcome), timetable, now
            )
        else:
            check, news = check.judged(timetable, now)
            assert (check.state(timetable, now) == "down") >= check.is_missed(timetable, now)
        told += filter(None, [news])
    assert told == [
        (CheckNews.DOWN, CheckNews.RECOVERED)[number % 2] for number in range(len(told))
    ]
