"""Every device's checks, jobs and inboxes."""

from datetime import datetime

from relay.faces.web import markdown
from relay.features.checks.api import CheckView, checks_here, watchers
from relay.features.inbox.api import InboxView, inbox_views
from relay.features.jobs.api import GC, JobView, job_views
from relay.features.page import store
from relay.operations.context import Context
from relay.operations.models import Request, Result
from relay.operations.registry import operation
from relay.protocol.times import moment
from relay.runtime import Runtime

_TROUBLE = ("failed", "interrupted", "skipped")
_LONGEST_CAUSE = 1000


class Machinery(Result):
    checks: list[CheckView] = []
    jobs: list[JobView] = []
    inboxes: list[InboxView] = []

    def gist(self) -> object:
        """Leave out the times of what goes well, which would be news at every ping and run."""
        checks = [(c.name, c.state, c.expected, c.detail) for c in self.checks]
        jobs = [
            (job.name, job.cron, job.last_outcome in _TROUBLE and (job.last_run, job.last_detail))
            for job in sorted(self.jobs, key=lambda job: job.name)
        ]
        has_own_jobs = any(name != GC or trouble for name, _, trouble in jobs)
        return (checks, jobs, self.inboxes) if checks or has_own_jobs or self.inboxes else None


class DeviceMachinery(Machinery):
    """`told_at` is when another device sent this. `unheard` names its checks that it has not."""

    device: str | None
    told_at: datetime | None = None
    unheard: list[str] = []


class Overview(Result):
    devices: list[DeviceMachinery]


class OverviewRequest(Request):
    only_checks: bool = False


@operation("page.overview", read_only=True, page=True)
def overview(context: Context, request: OverviewRequest) -> Overview:
    rt = context.rt
    here = own(rt, only_checks=request.only_checks)
    devices = {rt.settings.here: DeviceMachinery(device=rt.settings.here, **dict(here))}
    for news in store.heard(rt, store.MACHINERY):
        told = dict(Machinery.model_validate_json(news.body))
        devices[news.device] = DeviceMachinery(device=news.device, told_at=moment(news.at), **told)
    for name, watcher in watchers(rt.settings).items():
        shown = devices.setdefault(watcher, DeviceMachinery(device=watcher))
        if all(check.name != name for check in shown.checks):
            shown.unheard.append(name)
    order = [rt.settings.here, *rt.settings.peers]
    return Overview(devices=[devices[name] for name in order if name in devices])


def own(rt: Runtime, *, only_checks: bool = False) -> Machinery:
    """Only trouble comes with its cause."""
    found = Machinery(checks=checks_here(rt))
    for check in found.checks:
        cause = check.detail if check.state == "down" else None
        check.detail = cause and markdown.plain(cause).strip()[-_LONGEST_CAUSE:]
    if not only_checks:
        found.jobs, found.inboxes = job_views(rt), inbox_views(rt)
    for job in found.jobs:
        cause = job.last_detail if job.last_outcome in _TROUBLE else None
        job.last_detail = cause and cause[:_LONGEST_CAUSE]
    return found


def for_a_peer(rt: Runtime) -> Machinery:
    """Each device judges for itself whether another is up."""
    found = own(rt)
    found.checks = [check for check in found.checks if check.kind == "check"]
    return found
