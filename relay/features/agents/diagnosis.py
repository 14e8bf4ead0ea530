"""What keeps this device's agents from their orders, for `status` and `doctor`."""

from collections.abc import Iterator

from relay.errors import RelayError, StoreError
from relay.features.agents import store
from relay.features.agents.joining import installation
from relay.features.agents.model import Agent
from relay.features.agents.programs import ADAPTERS, unreadable
from relay.features.agents.programs.base import Program
from relay.runtime import Runtime
from relay.system.findings import Finding, fail, ok, skip, warn

# A project's settings can switch callbacks off. Those of this many recent agents are read.
_MOST_FOLDERS = 20


def _of_program(rt: Runtime, program: Program, agents: list[Agent]) -> list[str]:
    """Return what is wrong with an installed program, each with what to do."""
    known = [agent for agent in agents if agent.seat.engine == program.engine]
    return [
        *program.obstacles(rt, [agent.seat.folder for agent in known[:_MOST_FOLDERS]]),
        *unreadable.problems(rt, program.engine),
        *(f"{each.name}: {each.standing.problem}" for each in known if each.standing.problem),
    ]


def problems(rt: Runtime) -> dict[str, str]:
    """Return the problems of each program that has any, by its title."""
    found, agents = {}, store.every(rt)
    for program in ADAPTERS:
        try:
            is_outdated = installation.is_outdated(rt, program)
        except RelayError as error:
            found[program.title] = str(error)
            continue
        outdated = ["it was set up for another version of relay. Run `relay agent install`."]
        if said := outdated * is_outdated + _of_program(rt, program, agents):
            found[program.title] = " ".join(said)
    return found


def check_programs(rt: Runtime) -> Iterator[Finding]:
    try:
        agents = store.every(rt)
    except StoreError:
        yield skip("agent programs", "they were not checked, because the database cannot be read")
        return
    for adapter in installation.found(rt):
        name, install = adapter.title, f"`relay agent install {adapter.engine}`"
        try:
            wrong = _of_program(rt, adapter, agents)
            if not installation.is_installed(rt, adapter):
                yield skip(name, f"its agents do not join. {install} lets them.")
            elif missing := installation.missing(rt, adapter):
                files = ", ".join(map(str, missing))
                yield warn(
                    name,
                    f"relay's entries in {files} are missing or out of date.",
                    f"Run {install}.",
                )
            elif not wrong:
                yield ok(name, "is set up for relay")
            for problem in wrong:
                yield fail(name, problem)
        except RelayError as error:
            yield fail(name, error)
