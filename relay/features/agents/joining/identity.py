"""Which agent calls, and which agents there are.

A plain send asks this too, so the adapters are imported only when an agent is running.
"""

from collections.abc import Mapping

from relay.features.agents import store
from relay.features.agents.model import Agent
from relay.features.agents.runs import IN_TURN
from relay.operations.context import MESSAGE_VARIABLE, Caller
from relay.runtime import Runtime
from relay.system.health import ask_health
from relay.system.processes import ancestors, environment_of


def caller(rt: Runtime, variables: Mapping[str, str], pid: int | None) -> Caller | None:
    if not ((running := store.running(rt)) and (agent := _around(rt, running, variables, pid))):
        return None
    turn, runs = agent.standing.turn, store.live_runs(rt, agent.name)
    orders = (run.order for run in runs if run.stage in IN_TURN)
    return Caller(agent.name, (turn and turn.handling) or next(orders, None))


def _around(
    rt: Runtime, running: list[Agent], variables: Mapping[str, str], pid: int | None
) -> Agent | None:
    """Find the agent that is the caller's nearest ancestor, which the caller cannot fake.

    Environment variables decide only among the conversations of one server, and for a process that
    has been reparented.
    """
    from relay.features.agents.programs import program_of

    # The launcher passes on only relay's own variables.
    variables = {**environment_of(pid), **variables}
    named = [each for each in running if program_of(each.seat).is_named_in(each.seat, variables)]
    line, is_hook = ancestors(pid) if pid else [], bool(variables.get(MESSAGE_VARIABLE))
    for depth, process in enumerate(line):
        inside = [each for each in running if process == (each.seat.server or each.seat.process)]
        # A daemon that was started from inside an agent does not make its hooks that agent's.
        if inside and not (is_hook and _daemon_pid(rt) in [each.pid for each in line[:depth]]):
            return next((each for each in inside if each in named or not each.seat.server), None)
    return None if is_hook else next(iter(named), None)


def _daemon_pid(rt: Runtime) -> int | None:
    health = rt.health if rt.in_daemon else ask_health(rt.paths.state)
    return health.pid if health else None


def presence(rt: Runtime, device: str) -> Mapping[str, bool]:
    from relay.features.agents.roster import rosters

    roster = rosters(rt).get(device)
    return {
        each.name: each.is_running or each.autostart for each in (roster.agents if roster else ())
    }
