"""The daemon's task: APScheduler says when a slot has come, and the runs that are due start."""

import asyncio
import threading
from collections.abc import Collection, Mapping
from contextlib import closing
from datetime import UTC, datetime, timedelta, tzinfo
from functools import partial
from typing import Any

from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.cron import CronTrigger

from relay.features.jobs import execution, planner, store
from relay.features.jobs.catalogue import jobs_here
from relay.features.jobs.model import Job, wall_clock
from relay.features.jobs.store import JobRun
from relay.protocol.cron import trigger_fields
from relay.runtime import Runtime
from relay.store.changes import Signal
from relay.system import runner
from relay.system.logs import log
from relay.tasks import Task

# APScheduler's timer stops while the lid is shut, so it is made to look at the wall clock.
CHECK_SECONDS = 15.0


class SlotTrigger(CronTrigger):  # type: ignore[misc]
    """Fires at each slot of a cron line, and once only for all that a sleep has passed over."""

    def __init__(self, cron: str, zone: tzinfo) -> None:
        super().__init__(timezone=zone, **trigger_fields(cron))

    def get_next_fire_time(self, _: datetime | None, now: datetime) -> Any:
        return super().get_next_fire_time(None, now + timedelta(microseconds=1))


class _Alarm:
    """Rings when a slot has come, when the clock has been set back, and at the start."""

    def __init__(self, jobs: Mapping[str, Job], signal: Signal) -> None:
        self._jobs, self._signal = jobs, signal
        self._scheduler = AsyncIOScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
        self._scheduler.start()
        self._rang, self._last_look = False, float("inf")

    def has_rung(self) -> bool:
        now = wall_clock()
        if now < self._last_look:
            self._arm()
        rang, self._rang, self._last_look = self._rang, False, now
        self._scheduler.wakeup()
        return rang

    def close(self) -> None:
        self._scheduler.shutdown(wait=False)

    def _arm(self) -> None:
        self._scheduler.remove_all_jobs()
        for job in self._jobs.values():
            self._scheduler.add_job(self._ring, SlotTrigger(job.cron, job.zone))
        # cron runs a slot that summer time skips as that hour ends, and APScheduler does not.
        self._scheduler.add_job(self._ring, SlotTrigger("0 * * * *", UTC))
        self._rang = True

    async def _ring(self) -> None:
        self._rang = True
        self._signal.set()


async def run(rt: Runtime, check_seconds: float = CHECK_SECONDS) -> None:
    """Run this device's jobs until cancelled."""
    jobs = await runner.run(jobs_here, rt)
    launched: dict[int, asyncio.Future[None]] = {}
    with rt.db.signal("job_runs") as changed, closing(_Alarm(jobs, changed)) as alarm:
        while True:
            if alarm.has_rung():
                await runner.run(planner.enter_slots, rt, jobs, wall_clock())
            launched = {key: work for key, work in launched.items() if not work.done()}
            for due in await runner.run(_choose, rt, jobs, set(launched)):
                launched[due.id] = runner.start(partial(_attend, rt, jobs[due.job], due))
                launched[due.id].add_done_callback(lambda _: changed.set())
            rt.health.succeeded("jobs")
            await changed.wait(check_seconds)


def _choose(rt: Runtime, jobs: Mapping[str, Job], launched: Collection[int]) -> list[JobRun]:
    now, unfinished = wall_clock(), store.unfinished(rt)
    for job in jobs.values():
        if any(run.job == job.name and run.state == "running" for run in unfinished):
            execution.recover(rt, job)
        planner.drop_stale(rt, job, [run for run in unfinished if run.id not in launched], now)
    return planner.startable(unfinished, jobs, launched, now)


def _attend(rt: Runtime, job: Job, due: JobRun, stop: threading.Event) -> None:
    try:
        execution.run_slot(rt, job, due, stop)
    except Exception:
        log.exception("job.unrecorded", job=job.name)
        stop.wait(CHECK_SECONDS)  # A full disk must not become a busy loop.


TASKS: tuple[Task, ...] = (Task("jobs", run),)
