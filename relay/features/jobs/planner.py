"""Turning the time that has passed into runs that are due, and choosing which may start."""

import shlex
from collections.abc import Collection, Mapping
from itertools import islice, takewhile

from relay.features.jobs import store
from relay.features.jobs.model import Job, source_of
from relay.features.jobs.store import JobRun
from relay.protocol.language import phrase
from relay.protocol.times import DAY, MINUTE
from relay.runtime import Runtime

CATCH_UP_DAYS = 3
LATE_AFTER = 2 * MINUTE
_MOST_COUNTED = 1000
_LATE_QUEUE = "(late)"


def enter_slots(rt: Runtime, jobs: Mapping[str, Job], now: float) -> None:
    """Enter each slot that has come since the last call. A job that is new has missed nothing."""
    cursors = store.cursors(rt)
    for name in cursors.keys() - jobs.keys():
        store.forget(rt, name)
    for job in jobs.values():
        timetable, reached = cursors.get(job.name, (None, now))
        if timetable != job.timetable:
            reached = now
        # A clock that was far behind has dragged the cursor back, but not the recorded runs.
        start = max(reached, store.last_slot(rt, job.name, now) or reached)
        due = _slots(job, max(start, now - CATCH_UP_DAYS * DAY), now)
        skipped = None if job.latest_only and due else _report_missed(rt, job, start, now)
        with rt.db.transaction():
            if reached > now:
                store.rewind(rt, job.name, now)
            if skipped is not None:
                store.add_skipped(rt, job.name, skipped, now)
            if job.latest_only and due:
                due = due[-1:]
                store.drop_due(rt, job.name)
            store.add_due(rt, job, due, now)


def drop_stale(rt: Runtime, job: Job, waiting: list[JobRun], now: float) -> None:
    """Give up, with one alert, on a job's runs that have waited for too long."""
    stale = [run for run in waiting if run.job == job.name and _is_stale(run, now)]
    if stale:
        _alert_skipped(rt, job, [run.slot for run in stale])
        with rt.db.transaction():
            for run in stale:
                store.end(rt, run, run.state if run.attempts else "skipped", run.detail)


def startable(
    unfinished: list[JobRun], jobs: Mapping[str, Job], launched: Collection[int], now: float
) -> list[JobRun]:
    """Return the runs that no earlier one holds up. `launched` are ids that are about to begin.

    A job never overlaps itself. Runs that are late also wait for each other, since a dump at
    03:00 and its upload at 04:00 rely on an order that the clock no longer gives them.
    """

    def queues(run: JobRun) -> set[str]:
        own = jobs[run.job].queue or run.job
        return {own, _LATE_QUEUE} if now - run.slot > LATE_AFTER else {own}

    known = [run for run in unfinished if run.job in jobs]
    active = {run.id: run for run in known if run.state == "running" or run.id in launched}
    taken, ready = {queue for run in active.values() for queue in queues(run)}, []
    for run in known:
        if run.id not in active and (run.retry_at or 0) <= now and not _is_stale(run, now):
            if taken.isdisjoint(queues(run)):
                ready.append(run)
            taken |= queues(run)
    return ready


def _is_stale(run: JobRun, now: float) -> bool:
    return run.state != "running" and now - run.slot > CATCH_UP_DAYS * DAY


def _slots(job: Job, after: float, until: float, most: int | None = None) -> list[float]:
    times = (slot.timestamp() for slot in job.slots_after(after))
    return list(islice(takewhile(lambda slot: slot <= until, times), most))


def _report_missed(rt: Runtime, job: Job, start: float, now: float) -> float | None:
    """Alert the owner to the slots that are too old to run, and return the last of them."""
    missed = _slots(job, start, now - CATCH_UP_DAYS * DAY, _MOST_COUNTED)
    if not missed:
        return None
    _alert_skipped(rt, job, missed)
    return missed[-1]


def _alert_skipped(rt: Runtime, job: Job, slots: list[float]) -> None:
    first = f"{job.local(slots[0]):%Y-%m-%d %H:%M}"
    lost = {
        1: phrase("The run of {time} could not be done within {days} days."),
        _MOST_COUNTED: phrase(
            "{count} or more runs, from {time} on, could not be done within {days} days."
        ),
    }.get(len(slots), phrase("{count} runs, from {time} on, could not be done within {days} days."))
    way_on = rt.tr("To run it now: `relay jobs run {name}`", name=shlex.quote(job.name))
    rt.alert(
        rt.tr("Job {name} was skipped", name=job.name),
        f"{rt.tr(lost, count=len(slots), time=first, days=CATCH_UP_DAYS)} {way_on}",
        source=source_of(job.name),
        once=f"job-skipped:{job.name}:{slots[0]:.0f}",
    )
