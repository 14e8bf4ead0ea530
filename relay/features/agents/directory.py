"""What messages need to know of agents: which one calls, and which are there.

A plain send asks this too, so the rest of the feature is imported only when it is needed.
"""

from collections.abc import Mapping

from relay.features.messages.directory import MESSAGE_VARIABLE, Caller
from relay.frames import AGENT_VARIABLES
from relay.runtime import Runtime


def caller(rt: Runtime, variables: Mapping[str, str], pid: int | None) -> Caller | None:
    # A hook has an agent's variables if the daemon was started from inside that agent.
    if variables.get(MESSAGE_VARIABLE) or not any(map(variables.get, AGENT_VARIABLES)):
        return None
    from relay.features.agents import store
    from relay.features.agents.adapters import ADAPTERS

    for agent in store.running(rt):
        if ADAPTERS[agent.seat.engine].surrounds(agent.seat, variables):
            standing = agent.standing
            return Caller(
                agent.name, standing.handling or next(iter(standing.orders_in_turn), None)
            )
    return None


def presence(rt: Runtime, device: str) -> Mapping[str, bool]:
    from relay.features.agents.roster import rosters

    roster = rosters(rt).get(device)
    return {
        each.name: each.is_running or each.autostart for each in (roster.agents if roster else ())
    }
