"""What keeps this device's agents from their orders, for `status` and `doctor`."""

from relay.errors import RelayError
from relay.features.agents import store
from relay.features.agents.joining import installation
from relay.features.agents.programs import PROGRAMS, unreadable
from relay.features.agents.programs.base import Program
from relay.runtime import Runtime

# A project's own settings can switch hooks off. Those of this many recent agents are read.
_MOST_FOLDERS = 20


def of_program(rt: Runtime, program: Program) -> list[str]:
    """Return what is wrong with an installed program, each with what to do."""
    known = [agent for agent in store.every(rt) if agent.seat.engine == program.engine]
    return [
        *program.obstacles(rt, [agent.seat.folder for agent in known[:_MOST_FOLDERS]]),
        *unreadable.problems(rt, program.engine),
        *(f"{each.name}: {each.standing.problem}" for each in known if each.standing.problem),
    ]


def problems(rt: Runtime) -> dict[str, str]:
    """Return the problems of each program that has any, by its title."""
    found = {}
    for program in PROGRAMS.values():
        try:
            is_outdated = installation.is_outdated(rt, program)
        except RelayError as error:
            found[program.title] = str(error)
            continue
        outdated = ["it was set up for another version of relay. Run `relay agent install`."]
        if said := outdated * is_outdated + of_program(rt, program):
            found[program.title] = " ".join(said)
    return found
