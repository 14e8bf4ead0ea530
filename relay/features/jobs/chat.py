"""`/jobs`."""

from relay.faces.chat.part import ChatPart, Command, Said
from relay.features.jobs.operations import list_jobs
from relay.operations.context import Context
from relay.operations.dispatch import call
from relay.protocol.language import phrase
from relay.protocol.text import excerpt

_OUTCOMES = {
    "due": phrase("due"),
    "running": phrase("running"),
    "succeeded": phrase("succeeded"),
    "failed": phrase("failed"),
    "interrupted": phrase("interrupted"),
    "skipped": phrase("skipped"),
}


def _jobs(context: Context, said: Said) -> str:
    rt, blocks = context.rt, []
    for job in call(list_jobs, context, {}).jobs:
        lines = [rt.tr("{name}: next {time}", name=job.name, time=f"{job.next_run:%m-%d %H:%M}")]
        if job.last_outcome:
            when = f" {job.last_run:%m-%d %H:%M}" if job.last_run else ""
            cause = job.last_detail if job.last_outcome != "succeeded" else None
            outcome = rt.tr(_OUTCOMES[job.last_outcome])
            lines.append(f"{outcome}{when}{f': {excerpt(cause, 100)}' if cause else ''}")
        blocks.append("\n".join(lines))
    return "\n\n".join([rt.tr("Jobs, in {zone} time:", zone=rt.settings.timezone), *blocks])


CHAT: ChatPart = ChatPart(commands=[Command("jobs", phrase("Scheduled jobs"), _jobs)])
