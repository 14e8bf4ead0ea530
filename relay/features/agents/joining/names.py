"""Which name an agent gets when it joins."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from relay.features.agents import store, tracker
from relay.features.agents.events import Joined, Leaving, Left
from relay.features.agents.model import Agent, Seat
from relay.features.agents.settings import AgentSections, local_agents
from relay.features.messages.api import UNDELIVERED_LIFETIME, awaited_agents
from relay.protocol.addresses import nearest_agent_name
from relay.runtime import Runtime
from relay.store.files import real_path
from relay.system.processes import Process


def running_as(rt: Runtime, process: Process) -> Agent | None:
    return next((agent for agent in store.running(rt) if agent.seat.process == process), None)


def join(
    rt: Runtime, seat: Seat, wish: str | None, notes: Mapping[str, str] | None = None
) -> Agent | None:
    """Register a conversation that has begun. `wish` is the name that RELAY_AGENT asks for."""
    from relay.features.agents.programs import program_of

    for agent in store.running(rt):
        if not agent.is_alive():
            program_of(agent.seat).catch_up(rt, agent)
            tracker.record(rt, agent, Left(Leaving.VANISHED))
    seat = replace(seat, folder=str(real_path(Path(seat.folder))))
    local = local_agents(rt.settings)
    configured = {name: str(real_path(a.folder)) for name, a in local.items() if a.folder}
    with rt.db.transaction():
        known = store.every(rt)
        agent = _the_same(known, seat, wish) or _named(rt, known, configured, seat, wish)
        if agent.is_running and agent.seat == seat:
            return agent
        if agent.is_running and agent.seat.process != seat.process:
            agent = tracker.record(rt, agent, Left(Leaving.QUIT)) or agent
        store.save(rt, agent := replace(agent, seat=seat, notes=dict(notes or {})))
        return tracker.record(rt, agent, Joined())


def prune(rt: Runtime) -> None:
    """Free a name once no message that was meant for its project can still be on its way."""
    awaited = awaited_agents(rt)
    for agent in store.every(rt):
        if agent.standing.since < rt.now() - UNDELIVERED_LIFETIME and agent.name not in awaited:
            store.delete(rt, agent.name)
    store.delete_runs(rt)


def _the_same(known: Sequence[Agent], seat: Seat, wish: str | None) -> Agent | None:
    """Find the agent that was cleared in this process, or whose conversation is resumed."""
    for agent in known:
        if agent.seat.process == seat.process != seat.server:
            return agent
    for agent in known:
        if (agent.seat.conversation, agent.seat.folder) == (seat.conversation, seat.folder):
            is_renamed = wish and nearest_agent_name(wish) != agent.name
            return None if is_renamed and not agent.is_running else agent
    return None


def _named(
    rt: Runtime, known: Sequence[Agent], configured: Mapping[str, str], seat: Seat, wish: str | None
) -> Agent:
    """A name stays with its folder. Only `RELAY_AGENT` moves it to another."""
    holders = {agent.name: agent for agent in known}
    given = next((name for name, folder in configured.items() if folder == seat.folder), None)
    folders = {**configured, **{a.name: a.seat.folder for a in known if a.name != given}}
    workers = {hook.agent for hook in AgentSections.of(rt.settings).hooks}
    first = nearest_agent_name(wish or given or Path(seat.folder).name)

    def is_free(name: str) -> bool:
        if name in holders and holders[name].is_running:
            return False
        if wish and name == first:
            return True
        return name not in workers and folders.get(name, seat.folder) == seat.folder

    name = next(filter(is_free, numbered(first)))
    agent = holders.get(name) or Agent(name, seat)
    return agent if agent.seat.folder == seat.folder else Agent(name, seat, named_at=rt.now())


def numbered(name: str) -> Iterator[str]:
    yield name
    for number in count(2):
        yield f"{name[:60]}-{number}"
