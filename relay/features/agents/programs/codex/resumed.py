"""Finding a Codex whose user has resumed it by hand. It runs no callback until its first prompt."""

import asyncio
from dataclasses import replace

from relay.features.agents import dispatcher, store
from relay.features.agents.joining import names
from relay.features.agents.programs.codex import ENGINE, processes, transcript
from relay.runtime import Runtime
from relay.system import runner

_LOOK_SECONDS = 3


async def watch(rt: Runtime) -> None:
    """Listing the processes is dear, so it is done only while a message waits for one."""
    with rt.db.signal("agents", "untaken") as changed:
        while True:
            if not await runner.run(_look, rt):
                await changed.wait()
            await asyncio.sleep(_LOOK_SECONDS)


def _look(rt: Runtime) -> bool:
    """Return whether any is still missed."""
    missed = [
        agent
        for agent in store.every(rt)
        if agent.seat.engine == ENGINE and not agent.is_running
        if any(dispatcher.reader_for(agent.name).waiting(rt))
    ]
    for agent in missed:
        if found := processes.resumed(agent.seat, store.running(rt)):
            contact = agent.seat.contact | {"program": found.program}
            seat = replace(agent.seat, process=found.own, server=found.server, contact=contact)
            last_turn = {"turn": agent.notes.get("turn", "")}
            names.join(rt, seat, found.wish, notes=transcript.at_end(seat) | last_turn)
    return bool(missed)
