"""`/jobs`."""

from relay.faces.chat.part import ChatPart, Command, Said
from relay.features.jobs.operations import list_jobs
from relay.operations.context import Context
from relay.operations.dispatch import call
from relay.protocol.text import excerpt


def _jobs(context: Context, said: Said) -> str:
    blocks = []
    for job in call(list_jobs, context, {}).jobs:
        lines = [f"{job.name}: next {job.next_run:%m-%d %H:%M}"]
        if job.last_outcome:
            when = f" {job.last_run:%m-%d %H:%M}" if job.last_run else ""
            cause = job.last_detail if job.last_outcome != "succeeded" else None
            lines.append(f"{job.last_outcome}{when}{f': {excerpt(cause, 100)}' if cause else ''}")
        blocks.append("\n".join(lines))
    return "\n\n".join([f"Jobs, in {context.rt.settings.timezone} time:", *blocks])


CHAT: ChatPart = ChatPart(commands=[Command("jobs", "Scheduled jobs", _jobs)])
