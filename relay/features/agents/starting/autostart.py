"""The daemon's task that starts each agent with `autostart` when a message for it arrives."""

import threading
from functools import partial

from relay.errors import RelayError
from relay.features.agents import dispatcher, store
from relay.features.agents.settings import local_agents
from relay.features.agents.starting import starter
from relay.features.messages.api import report_trouble
from relay.operations.steps import block
from relay.runtime import Runtime
from relay.system import runner


async def run(rt: Runtime) -> None:
    names = [name for name, given in local_agents(rt.settings).items() if given.autostart]
    with rt.db.signal("untaken") as changed:
        while names:
            for name in names:
                if message_ids := await runner.run(_reasons_to_start, rt, name):
                    await runner.start(partial(_start, rt, name, message_ids))
            await changed.wait()


def _reasons_to_start(rt: Runtime, name: str) -> list[str]:
    """Each message starts its agent once at most, so one that keeps dying does not loop."""
    if starter.is_running(rt, name):
        return []
    key = f"agents.started_for.{name}"
    if waiting := list(dispatcher.reader_for(name).waiting(rt, after=rt.db.recall(key, 0))):
        rt.db.remember(key, waiting[-1].position)
    return [found.message.id for found in waiting]


def _start(rt: Runtime, name: str, message_ids: list[str], _: threading.Event) -> None:
    try:
        # An order that was cut short is about to go on, and needs its conversation.
        block(starter.start(rt, name, resume=bool(store.live_runs(rt, name))))
    except RelayError as error:
        cause = rt.redact(str(error))
        for message_id in message_ids:
            report_trouble(rt, message_id, cause)
        rt.alert(
            rt.tr("{device}/{name} did not start", device=rt.settings.here, name=name),
            rt.redact(rt.tr(error.words)),
            source="relay:agents",
        )
