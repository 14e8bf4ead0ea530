"""Which jobs this device has, and what each of them does."""

from collections.abc import Iterator
from functools import partial

from relay.features.jobs.cleanup import clean_up
from relay.features.jobs.model import Firing, Job
from relay.features.jobs.settings import GC, JobSections, JobSettings, SendSettings
from relay.features.messages.api import Draft, send_draft
from relay.protocol.addresses import parse_address
from relay.runtime import Runtime
from relay.system.programs import ProgramFailed, end_orphan, run_program


def jobs_here(rt: Runtime) -> dict[str, Job]:
    """Return the jobs that the settings give this device, by name."""
    return {job.name: job for job in _jobs(rt)}


def _jobs(rt: Runtime) -> Iterator[Job]:
    settings, zone = rt.settings, rt.settings.zone
    for of_feature in rt.gather(lambda feature: feature.jobs):
        yield from of_feature(rt.settings)
    yield Job(GC, "40 3 * * *", zone, clean_up, retries=True, latest_only=True)
    for own in JobSections.of(settings).jobs:
        yield Job(
            own.name,
            own.cron,
            zone,
            partial(_send, own.send) if own.send else partial(_run_command, own),
            pushes_output=own.send is None,
            latest_only=own.catch_up == "latest",
        )


def _run_command(job: JobSettings, firing: Firing) -> str:
    assert job.command is not None
    pid_file = firing.rt.paths.state / f"job-{job.name}.pid"
    end_orphan(pid_file)  # A run that outlived a crashed daemon must not overlap this one.
    done = run_program(
        firing.rt.settings,
        firing.rt.environ,
        job.command,
        timeout=job.timeout,
        extra_env={
            "RELAY_JOB": job.name,
            "RELAY_SLOT": firing.slot.isoformat(),
            "RELAY_AS_OF": firing.as_of,
        },
        stop=firing.stop,
        pid_file=pid_file,
    )
    if done.code != 0:
        raise ProgramFailed(f"{job.command[0]} {done.problem()}", done.output)
    return done.output


def _send(send: SendSettings, firing: Firing) -> str:
    table = firing.rt.settings.table
    source, target = (parse_address(each, table) for each in (send.sender, send.to))
    draft = Draft(
        source.device,
        target.device,
        send.type,
        send.text.replace("{as_of}", firing.as_of),
        from_agent=source.agent,
        to_agent=target.agent,
        queue=True,
        silent=send.silent,
        key=firing.key,
    )
    return f"queued {send_draft(firing.rt, draft).id}"
