"""`relay jobs`: what is scheduled."""

import click

from relay.faces.cli.session import Session, json_option, pass_session
from relay.features.jobs.operations import JobView, list_jobs, run_job
from relay.protocol.text import excerpt


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def jobs(ctx: click.Context, as_json: bool) -> None:
    """List the scheduled jobs, or run one now."""
    if ctx.invoked_subcommand is not None:
        return
    session: Session = ctx.obj
    found = session.run(list_jobs).jobs
    if as_json:
        for job in found:
            session.console.json(job)
    else:
        rows = [(job.name, job.cron, f"{job.next_run:%a %F %R %z}", _last(job)) for job in found]
        session.console.table(("JOB", "CRON", "NEXT RUN", "LAST RUN"), rows)


@jobs.command()
@click.argument("name")
@json_option
@pass_session
def run(session: Session, name: str, as_json: bool) -> None:
    """Run a job now, and print its output."""
    ran = session.run(run_job, name=name)
    if as_json:
        session.console.json(ran)
    else:
        session.console.out(ran.output or f"{ran.name} succeeded")


def _last(job: JobView) -> str:
    if job.last_run is None:
        return "never"
    again = f", again at {job.retry_at:%R}" if job.retry_at else ""
    detail = f": {excerpt(job.last_detail)}" if job.last_detail else ""
    return f"{job.last_outcome} {job.last_run:%F %R}{again}{detail}"
