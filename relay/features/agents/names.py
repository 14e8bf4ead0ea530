"""Which agent a hook speaks for, and which name a new one gets."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from relay.features.agents import driver, store
from relay.features.agents.adapters.base import Adapter, Arrival, Caller
from relay.features.agents.model import Agent, HookInput, Seat
from relay.features.agents.turns import Left, Opened
from relay.features.messages import store as messages
from relay.features.messages.model import UNDELIVERED_LIFETIME
from relay.protocol.addresses import nearest_agent_name
from relay.runtime import Runtime
from relay.store.files import real_path


def speaking(rt: Runtime, adapter: Adapter, said: HookInput) -> Agent | None:
    """Return the running agent whose conversation this is."""
    wanted = adapter.engine, said.session_id
    return next(
        (a for a in store.running(rt) if (a.seat.engine, a.seat.conversation) == wanted), None
    )


def join(rt: Runtime, adapter: Adapter, said: HookInput, caller: Caller) -> Agent | None:
    """Register a conversation that has begun. Return None for a headless one."""
    for agent in store.running(rt):
        if not agent.seat.process.is_alive():
            driver.drive(rt, agent.name, Left())
    arrival = adapter.locate(said, caller, [agent.seat for agent in store.running(rt)])
    if arrival is None:
        return None
    seat = replace(
        arrival.seat,
        folder=str(real_path(Path(arrival.seat.folder))),
        conversation=said.session_id,
        transcript=said.transcript_path or "",
    )
    with rt.db.transaction():
        known = store.every(rt)
        agent = _the_same(known, arrival._replace(seat=seat)) or _named(
            rt, known, seat, arrival.wish
        )
        if agent.is_running:  # What the old conversation held is lost.
            driver.drive(rt, agent.name, Left() if agent.seat.process != seat.process else Opened())
        store.save(
            rt, replace(store.get(rt, agent.name) or agent, seat=seat, named_at=agent.named_at)
        )
        driver.drive(rt, agent.name, Opened())
        return store.get(rt, agent.name)


def prune(rt: Runtime) -> None:
    """Free a name once no message that was meant for its project can still be on its way."""
    awaited = messages.awaited_agents(rt)
    for agent in store.every(rt):
        if agent.standing.since < rt.now() - UNDELIVERED_LIFETIME and agent.name not in awaited:
            store.delete(rt, agent.name)


def _the_same(known: Sequence[Agent], arrival: Arrival) -> Agent | None:
    """Find the agent that was cleared in this process, or whose conversation is resumed."""
    seat = arrival.seat
    for agent in known:
        if agent.seat.process == seat.process and not seat.is_shared:
            return agent
    for agent in known:
        if (agent.seat.conversation, agent.seat.folder) == (seat.conversation, seat.folder):
            is_renamed = arrival.wish and nearest_agent_name(arrival.wish) != agent.name
            return None if is_renamed and not agent.is_running else agent
    return None


def _named(rt: Runtime, known: Sequence[Agent], seat: Seat, wish: str | None) -> Agent:
    """A name stays with its folder. Only `RELAY_AGENT` moves it to another."""
    holders = {agent.name: agent for agent in known}
    folders = {
        name: str(real_path(a.folder)) for name, a in rt.settings.local_agents.items() if a.folder
    }
    configured = next((name for name, folder in folders.items() if folder == seat.folder), None)
    folders |= {agent.name: agent.seat.folder for agent in known if agent.name != configured}
    workers = {hook.agent for hook in rt.settings.hooks}
    first = nearest_agent_name(wish or configured or Path(seat.folder).name)

    def is_free(name: str) -> bool:
        if name in holders and holders[name].is_running:
            return False
        if wish and name == first:
            return True
        return name not in workers and folders.get(name, seat.folder) == seat.folder

    name = next(filter(is_free, _numbered(first)))
    agent = holders.get(name) or Agent(name, seat)
    return agent if agent.seat.folder == seat.folder else replace(agent, named_at=rt.now())


def _numbered(name: str) -> Iterator[str]:
    yield name
    for number in count(2):
        yield f"{name[:60]}-{number}"
