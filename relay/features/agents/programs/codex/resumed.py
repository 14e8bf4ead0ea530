"""Finding a Codex whose user has resumed it by hand. It runs no callback until its first prompt."""

import asyncio
from dataclasses import replace

from relay.features.agents import dispatcher, store
from relay.features.agents.joining import names
from relay.features.agents.programs.codex import ENGINE, processes, transcript
from relay.runtime import Runtime
from relay.system import runner

_REST_SECONDS, _AGAIN_SECONDS = 3, 12


async def watch(rt: Runtime) -> None:
    """Listing the processes is dear, so it is done only while a message waits for one.

    That may last for days, so only a change in the queue brings the next look forward.
    """
    with rt.db.signal("agents", "untaken") as changed, rt.db.signal("untaken") as queued:
        while True:
            is_missed = await runner.run(_look, rt)
            await (queued.wait(_AGAIN_SECONDS) if is_missed else changed.wait())
            await asyncio.sleep(_REST_SECONDS)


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
