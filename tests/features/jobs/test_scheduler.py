"""The daemon's task under a frozen wall clock. Moving it fires no timer, just as in sleep."""

import asyncio
import json
import os
import time
from contextlib import asynccontextmanager, suppress

import pytest

from relay.app import FEATURES
from relay.features.jobs import scheduler, store
from relay.features.jobs.catalogue import jobs_here
from relay.features.jobs.planner import enter_slots
from relay.runtime import Runtime
from tests.clock import frozen
from tests.features.jobs.reports import job, listed, notices, ran, titles

DAILY = job("daily", "0 9 * * *")
BOOKS = '[ledger]\n[balance]\ncommand = ["sh", "broker"]\n'


class Timeline:
    """A machine's scheduler, and its wall clock, which is set in Seoul time."""

    def __init__(self, machine, clock):
        self.machine, self._clock, self._task = machine, clock, None

    def set(self, moment):
        self._clock.move_to(f"2026-{moment}+09:00")

    @asynccontextmanager
    async def running(self, since, *, settle=True):
        self.set(since)
        self.machine.rt.adopt(Runtime(FEATURES, self.machine.env).settings)
        self._task = asyncio.create_task(scheduler.run(self.machine.rt, check_seconds=0.005))
        try:
            await (self.settle() if settle else self.passes())
            yield
        finally:
            self._task.cancel()
            with suppress(asyncio.CancelledError):
                await self._task

    async def reach(self, moment):
        self.set(moment)
        await self.settle()

    async def until(self, condition):
        async with asyncio.timeout(60):
            while not condition():
                assert not self._task.done(), self._task.result()
                await asyncio.sleep(0.002)

    async def passes(self):
        """Let the task go round often enough to wake APScheduler, hear it, and act."""
        health = self.machine.rt.health.of("jobs")
        for _ in range(4):
            health.succeeded_at = None
            await self.until(lambda: health.succeeded_at)

    async def settle(self):
        await self.passes()
        await self.until(
            lambda: all(
                (run.retry_at or 0) > time.time() for run in store.unfinished(self.machine.rt)
            )
        )


@pytest.fixture
def day(macmini):
    with frozen("2026-01-01", real_asyncio=True) as clock:
        yield Timeline(macmini, clock)


@pytest.fixture
def new_york():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "America/New_York")
        time.tzset()
        yield
    time.tzset()


def broker(machine, before=""):
    accounts = [{"label": "일반", "deposit": 0, "eval_amount": 31_000_000}]
    (machine.home / "broker").write_text(f"{before}\necho '{json.dumps(accounts)}'\n")


@pytest.mark.usefixtures("new_york")
async def test_a_slot_runs_once_at_seoul_time_whatever_the_machine_s_zone(macmini, day):
    macmini.configure(DAILY)
    async with day.running("03-02 08:00"):
        await day.reach("03-02 08:59:59")
        assert ran(macmini) == []
        await day.reach("03-02 09:00")
        assert (macmini.home / "ran").read_text() == "daily 2026-03-02T09:00:00+09:00\n"
        await day.reach("03-02 23:00:01")
    assert ran(macmini) == ["daily 03-02T09:00"]


async def test_a_first_start_catches_up_nothing(macmini, day):
    macmini.configure(DAILY)
    async with day.running("03-02 09:00:01"):
        assert ran(macmini) == titles(macmini, "daily") == []


async def test_restarts_across_a_slot_run_it_once(macmini, day):
    macmini.configure(DAILY)
    for moment in ("03-02 08:59", "03-02 09:01", "03-02 09:02"):
        async with day.running(moment):
            pass
    assert ran(macmini) == ["daily 03-02T09:00"]


async def test_slots_missed_in_sleep_run_in_order_across_jobs(macmini, day):
    slow = 'sleep 0.05; echo "$RELAY_JOB $RELAY_SLOT" >> ran'
    macmini.configure(job("upload", "0 4 * * *") + job("dump", "0 3 * * *", slow))
    async with day.running("03-01 12:00"):
        await day.reach("03-03 12:00")
    assert ran(macmini) == [
        *("dump 03-02T03:00", "upload 03-02T04:00"),
        *("dump 03-03T03:00", "upload 03-03T04:00"),
    ]


async def test_slots_older_than_three_days_are_skipped_with_one_alert(macmini, day):
    macmini.configure(DAILY + job("monthly", "0 0 2 * *"))
    async with day.running("03-01 12:00"):
        await day.reach("03-07 08:59")
    async with day.running("03-07 08:59:30"):
        assert ran(macmini) == [f"daily 03-0{n}T09:00" for n in (4, 5, 6)]
    [alert] = notices(macmini, "daily")
    assert (alert.severity, alert.title) == ("alert", "Job daily was skipped")
    assert alert.body.startswith("2 runs, from 2026-03-02 09:00 on,")
    assert listed(macmini)["monthly"]["last_outcome"] == "skipped"
    assert titles(macmini, "gc") == []


async def test_a_job_may_ask_for_only_its_latest_slot(macmini, day):
    macmini.configure(job("poll", "*/5 * * * *", more='catch_up = "latest"'))
    async with day.running("03-01 12:01"):
        await day.reach("03-09 12:07")
    assert (ran(macmini), titles(macmini, "poll")) == (["poll 03-09T12:05"], [])


async def test_a_clock_set_back_repeats_nothing(macmini, day):
    macmini.configure(DAILY)
    async with day.running("03-02 08:00"):
        for moment in ("03-02 09:00", "03-02 08:30", "03-02 09:30", "03-03 09:00"):
            await day.reach(moment)
    assert ran(macmini) == ["daily 03-02T09:00", "daily 03-03T09:00"]


async def test_a_clock_that_was_far_ahead_does_not_cost_the_real_slot(macmini, day):
    macmini.configure(job("monthly", "0 9 5 * *"))
    async with day.running("03-02 08:00"):
        for moment in ("03-20 00:00", "03-02 08:01", "03-05 09:00"):
            await day.reach(moment)
    assert ran(macmini) == ["monthly 03-05T09:00"]


async def test_a_clock_that_was_far_behind_neither_repeats_nor_alerts(macmini, day):
    macmini.configure(DAILY)
    async with day.running("03-02 08:00"):
        for moment in ("03-02 09:00", "01-01 00:00", "03-02 10:00"):
            await day.reach(moment)
    assert (ran(macmini), titles(macmini, "daily")) == (["daily 03-02T09:00"], [])


async def test_a_job_that_is_changed_or_put_back_has_missed_nothing(macmini, day):
    for moment, toml in (
        ("03-02 08:00", job("daily", "0 23 * * *")),
        ("03-02 10:00", DAILY),
        ("03-02 11:00", ""),
        ("03-03 10:00", DAILY),
    ):
        macmini.configure(toml)
        async with day.running(moment):
            assert ran(macmini) == []


async def test_a_long_run_outlives_a_reload_and_holds_up_only_its_own_job(macmini, day):
    os.mkfifo(macmini.home / "gate")
    script = 'echo "$RELAY_JOB $RELAY_SLOT" >> ran; [ -e open ] || cat gate'
    macmini.configure(job("long", "0,1 9 * * *", script) + job("short", "1 9 * * *"))
    async with day.running("03-02 08:59"):
        day.set("03-02 09:00")
        await day.until(lambda: ran(macmini))
    async with day.running("03-02 09:01", settle=False):
        await day.until(lambda: len(ran(macmini)) == 2)
        await day.passes()
        assert ran(macmini) == ["long 03-02T09:00", "short 03-02T09:01"]
        (macmini.home / "open").touch()
        await asyncio.to_thread((macmini.home / "gate").write_text, "finished")
        await day.settle()
    assert ran(macmini)[2:] == ["long 03-02T09:01"]
    assert [notice.body for notice in notices(macmini, "long")] == ["finished"]


async def test_a_user_s_job_that_fails_is_reported_and_not_repeated(macmini, day):
    macmini.configure(job("bad", "0 9 * * *", "echo x >> tries; echo no disk >&2; exit 3"))
    async with day.running("03-02 08:00"):
        await day.reach("03-02 09:00")
        await day.reach("03-02 20:00")
    [alert] = notices(macmini, "bad")
    assert "exited 3: no disk" in alert.body
    assert (macmini.home / "tries").read_text() == "x\n"


async def test_a_send_job_queues_one_message_for_each_slot(macmini, day):
    macmini.configure(
        '[[jobs]]\nname = "ask"\ncron = "@daily"\n'
        'send = { from = "macbook", to = "macmini", type = "알림", text = "{as_of} 보고 {x}" }'
    )
    async with day.running("03-01 12:00"):
        await day.reach("03-03 12:00")
    messages = macmini.rows("recv", "--all", "--json")
    assert [message["text"] for message in messages] == [f"2026-03-0{n} 보고 {{x}}" for n in (2, 3)]
    assert titles(macmini, "ask") == []


async def test_the_settlement_waits_for_the_balance_and_both_keep_the_slot_s_date(macmini, day):
    macmini.configure(BOOKS)
    broker(macmini, "sleep 0.2")
    macmini.ok("ledger", "open", "증권", 30_000_000, "--date", "2026-01-01")
    async with day.running("02-28 12:00"):
        await day.reach("03-03 12:00")
    jobs = listed(macmini)
    assert jobs["balance-send"]["last_detail"].endswith("as of 2026-03-01")
    assert "self journaled" in jobs["settlement"]["last_detail"]
    assert macmini.one("ledger", "show", "--json")["증권"] == 31_000_000


async def test_a_built_in_job_tries_again_after_one_alert(macmini, day):
    macmini.configure(BOOKS)
    broker(macmini, "echo x >> tries; [ -e mended ] || exit 1")
    async with day.running("03-01 04:00"):
        for moment in ("04:30", "04:34", "04:35"):
            await day.reach(f"03-01 {moment}")
        assert listed(macmini)["balance-send"]["retry_at"] == "2026-03-01T04:45:00+09:00"
        (macmini.home / "mended").touch()
        await day.reach("03-01 04:45")
    assert (macmini.home / "tries").read_text() == "x\n" * 3
    assert titles(macmini, "balance-send") == ["Job balance-send failed"]
    assert listed(macmini)["balance-send"]["last_outcome"] == "succeeded"


async def test_a_built_in_job_gives_up_after_three_days(macmini, day):
    macmini.configure('[balance]\ncommand = ["false"]\n')
    async with day.running("03-01 04:00"):
        await day.reach("03-01 04:30")
        await day.reach("03-04 04:31")
    assert titles(macmini, "balance-send")[1:] == ["Job balance-send was skipped"]
    assert listed(macmini)["balance-send"]["retry_at"] is None


async def test_a_built_in_job_that_a_crash_cut_short_runs_again(macmini, day):
    async with day.running("03-02 03:00"):
        pass
    day.set("03-02 03:40")
    enter_slots(macmini.rt, jobs_here(macmini.rt), time.time())
    store.begin(macmini.rt, *store.unfinished(macmini.rt))
    async with day.running("03-02 03:41"):
        assert titles(macmini, "gc") == ["Job gc was cut short"]
        assert listed(macmini)["gc"]["last_outcome"] == "succeeded"


@pytest.mark.usefixtures("new_york")
async def test_the_monthly_slots_run_once_through_restarts_and_clock_steps(macmini, day):
    macmini.configure(BOOKS)
    broker(macmini, "echo $BALANCE_AS_OF >> asked")
    macmini.ok("ledger", "open", "증권", 30_000_000, "--date", "2026-01-01")

    def state():
        booked = macmini.one("ledger", "show", "--json")["증권"] - 30_000_000
        return (macmini.home / "asked").exists(), booked

    async with day.running("03-01 04:29:59"):
        assert state() == (False, 0)
        await day.reach("03-01 04:30")
    async with day.running("03-01 04:59:59"):
        assert state() == (True, 0)
        await day.reach("03-01 05:00")
        assert state() == (True, 1_000_000)
        await day.reach("03-01 04:00")
    async with day.running("03-01 19:00:01"):  # 05:00 has now passed in New York too.
        assert state() == (True, 1_000_000)
    assert (macmini.home / "asked").read_text() == "2026-03-01\n"
    attempts = "SELECT sum(attempts) FROM job_runs WHERE job = 'settlement'"
    assert macmini.rt.db.value(attempts) == 1


async def test_a_built_in_job_that_failed_under_a_fast_clock_runs_at_its_real_slot(macmini, day):
    macmini.configure('[balance]\ncommand = ["sh", "broker"]\n')
    async with day.running("02-27 12:00"):
        await day.reach("03-03 12:00")
        broker(macmini)
        for moment in ("02-27 12:01", "03-01 04:30"):
            await day.reach(moment)
    assert listed(macmini)["balance-send"]["last_outcome"] == "succeeded"
