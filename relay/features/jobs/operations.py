"""Scheduled jobs: listing them, and running one now."""

from datetime import datetime

from pydantic import Field

from relay.errors import RelayError, did_you_mean
from relay.features.jobs import execution, store
from relay.features.jobs.catalogue import jobs_here
from relay.features.jobs.model import Job, wall_clock
from relay.features.jobs.settings import BUILT_IN_JOBS
from relay.operations.context import Context
from relay.operations.models import Nothing, Request, Result
from relay.operations.registry import operation
from relay.protocol.text import composed
from relay.runtime import Runtime


class RunRequest(Request):
    name: str = Field(description="The job's name.")


class JobView(Result):
    """A job and its last run. Times are in the `timezone` setting's zone."""

    name: str
    cron: str
    next_run: datetime
    last_outcome: str | None = Field(
        None, description="running, succeeded, failed, interrupted or skipped."
    )
    last_run: datetime | None = None
    last_slot: datetime | None = None
    last_detail: str | None = None
    retry_at: datetime | None = None


class JobList(Result):
    jobs: list[JobView]


class JobOutput(Result):
    name: str
    output: str


@operation("jobs.list_jobs", remote=True, read_only=True, command="jobs", chat=True)
def list_jobs(context: Context, request: Nothing) -> JobList:
    """See this device's scheduled jobs, soonest first, with how each one's last run went."""
    if not context.rt.daemon_is_running():
        context.warn("no daemon is running, so no job will. Start it with `relay service start`.")
    return JobList(jobs=views(context.rt))


@operation("jobs.run_job")
def run_job(context: Context, request: RunRequest) -> JobOutput:
    """Run a job now, and wait for it. Its next slot still runs."""
    jobs, name = jobs_here(context.rt), composed(request.name)
    if name not in jobs:
        hint = did_you_mean(name, jobs)
        if name in BUILT_IN_JOBS:
            hint = " It runs only where its agent lives and its settings are made."
        raise RelayError(
            f"this device has no job {name[:60]!r}.{hint} Known: {', '.join(jobs)}.", field="name"
        )
    return JobOutput(name=name, output=execution.run_now(context.rt, jobs[name]))


def views(rt: Runtime) -> list[JobView]:
    now = wall_clock()
    return sorted((_view(rt, job, now) for job in jobs_here(rt).values()), key=lambda v: v.next_run)


def _view(rt: Runtime, job: Job, now: float) -> JobView:
    view = JobView(name=job.name, cron=job.cron, next_run=next(job.slots_after(now)))
    if last := store.latest(rt, job.name):
        died = last.state == "running" and not execution.is_running(rt, job)
        if died:  # It may instead have ended between the two looks.
            last = store.latest(rt, job.name) or last
        view.last_outcome = "interrupted" if died and last.state == "running" else last.state
        view.last_slot, view.last_detail = job.local(last.slot), last.detail
        view.last_run = job.local(last.changed_at) if last.changed_at else None
        view.retry_at = job.local(last.retry_at) if last.retry_at else None
    return view
