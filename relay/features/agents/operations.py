"""Listing, starting and quitting agents, and setting their programs up."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from relay.errors import RelayError
from relay.features.agents import roster
from relay.features.agents.joining import installation
from relay.features.agents.programs import INSTALLABLE, PROGRAMS
from relay.features.agents.programs.base import Program
from relay.features.agents.starting import projects, starter
from relay.operations.context import Context
from relay.operations.models import Nothing, Request, Result
from relay.operations.registry import operation
from relay.operations.steps import Steps
from relay.protocol.addresses import Address, agent_name, parse_address
from relay.protocol.devices import fold
from relay.runtime import Runtime
from relay.settings.model import Settings


class AgentView(roster.Condition):
    """`age` is how many seconds old this news is."""

    address: str
    age: int


class Agents(Result):
    agents: list[AgentView]


class AgentRequest(Request):
    address: str = Field(description="DEVICE/AGENT, or the name of an agent of this device.")

    def resolve(self, settings: Settings) -> Address:
        if "/" in self.address:
            return parse_address(self.address, settings.table)
        return Address(settings.require_device(), agent_name(self.address))


def its_device(settings: Settings, request: AgentRequest) -> str:
    """The home of an operation on an agent."""
    return request.resolve(settings).device


def _check_worktree(spelling: str) -> str:
    if not re.fullmatch(r"\w[\w-]{0,39}", name := fold(spelling)):
        raise ValueError("it must be a name of up to 40 letters, digits, '_' and '-', such as fix")
    return name


class StartRequest(AgentRequest):
    wait: float = Field(starter.JOIN_SECONDS, gt=0, le=600)
    program: str | None = Field(None, description="By default, the one last used there.")
    worktree: Annotated[str, AfterValidator(_check_worktree)] | None = None
    resume: bool = False

    def waits(self) -> float:
        return self.wait


class AgentOutcome(Result):
    address: str
    outcome: str


class StartOutcome(AgentOutcome):
    was_running: bool = False
    is_resumed: bool = False


class DeviceRequest(Request):
    device: str | None = None


class ProjectView(Result):
    """`program` is the one that would start, and `resumable` the one with a conversation there."""

    name: str
    folder: str
    program: str
    resumable: str | None = None
    is_running: bool = False
    has_command: bool = False


class Projects(Result):
    """The last to be used come first. `programs` has each program's title under its name."""

    device: str
    projects: list[ProjectView]
    programs: dict[str, str]


class ProgramRequest(Request):
    engine: str | None = None


class Installed(Result):
    engine: str
    title: str
    changed: list[Path]
    kept: Path | None = None
    next_step: str | None = None


class Installations(Result):
    programs: list[Installed]


@operation("agents.list", read_only=True, tool="agents", chat=True, page=True)
def list_agents(context: Context, request: Nothing) -> Agents:
    """List every device's agents, with the address to send to and what each is doing."""
    rosters, now = roster.rosters(context.rt), context.rt.now()
    return Agents(
        agents=[
            AgentView(
                address=f"{device}/{entry.name}",
                age=max(0, round(now - told.at)),
                usage=entry.usage.as_of(now),
                **entry.model_dump(include=roster.Condition.model_fields.keys() - {"usage"}),
            )
            for device, told in rosters.items()
            for entry in told.agents
        ]
    )


@operation("agents.start", home=its_device, remote=True, chat=True, page=True)
def start_agent(context: Context, request: StartRequest) -> Steps[StartOutcome]:
    """Start an agent in a project of its device, or in a worktree of that project."""
    device, name = request.resolve(context.rt.settings)
    done = yield from starter.start(
        context.rt,
        str(name),
        request.wait,
        resume=request.resume,
        engine=request.program,
        worktree=request.worktree,
        asked_from=context.remote,
    )
    how = " in its last conversation" if done.is_resumed else " afresh" if request.resume else ""
    return StartOutcome(
        address=f"{device}/{done.name}",
        outcome=f"has started{how}. To watch it: {done.watch}"
        if done.watch
        else "is running already",
        was_running=done.watch is None,
        is_resumed=done.is_resumed,
    )


@operation(
    "agents.projects",
    home=lambda settings, request: request.device,
    remote=True,
    read_only=True,
    chat=True,
    page=True,
)
def list_projects(context: Context, request: DeviceRequest) -> Projects:
    """List the projects in which a device can start an agent, and the programs that it has."""
    rt = context.rt
    return Projects(
        device=rt.settings.require_device(),
        projects=[
            ProjectView(
                name=each.name,
                folder=rt.paths.abbreviate(each.folder),
                program=each.engine,
                resumable=each.last.seat.engine if each.last else None,
                is_running=bool(each.last and each.last.is_running),
                has_command=each.given is not None,
            )
            for each in projects.every(rt).values()
            if each.folder.is_dir()
        ],
        programs={e: each.title for e, each in PROGRAMS.items() if each.location(rt)},
    )


@operation("agents.quit", home=its_device, remote=True, chat=True, page=True)
def quit_agent(context: Context, request: AgentRequest) -> Steps[AgentOutcome]:
    """End an agent's program."""
    address = request.resolve(context.rt.settings)
    outcome = yield from starter.end(context.rt, str(address.agent))
    return AgentOutcome(address=str(address), outcome=outcome)


@operation("agents.check_free", home=its_device, remote=True, read_only=True)
def check_free(context: Context, request: AgentRequest) -> AgentOutcome:
    """Fail, saying why, unless an agent can be handed another's order."""
    rt, address = context.rt, request.resolve(context.rt.settings)
    entry = roster.own(rt).find(address.agent)
    if why := entry.obstacle(rt.now()) if entry else "there is no such agent. See `relay agents`.":
        raise RelayError(f"{address} cannot take it: {why}")
    if entry and not entry.is_running:
        starter.plan(rt, projects.find(rt, entry.name))
    return AgentOutcome(address=str(address), outcome="can take it")


@operation("agents.roster", remote=True, read_only=True)
def own_roster(context: Context, request: Nothing) -> roster.Roster:
    """Say how this device's agents stand at this moment."""
    return roster.own(context.rt)


@operation("agents.install")
def install(context: Context, request: ProgramRequest) -> Installations:
    """Add relay's callbacks, MCP server and skill to each agent program's settings."""
    rt = context.rt
    if not (programs := _chosen(rt, request)):
        raise RelayError(
            f"neither {' nor '.join(INSTALLABLE)} is on PATH. Install one, or name it, as in "
            "`relay agent install claude`."
        )
    for program in programs:  # A file that cannot be used is found before any other is changed.
        installation.missing(rt, program)
    return Installations(
        programs=[
            Installed(
                engine=program.engine,
                title=program.title,
                **installation.install(rt, program, context.warn)._asdict(),
                next_step=program.next_step,
            )
            for program in programs
        ]
    )


@operation("agents.uninstall")
def uninstall(context: Context, request: ProgramRequest) -> Installations:
    """Take out what `install` added."""
    rt = context.rt
    return Installations(
        programs=[
            Installed(
                engine=each.engine, title=each.title, **installation.uninstall(rt, each)._asdict()
            )
            for each in _chosen(rt, request)
        ]
    )


def _chosen(rt: Runtime, request: ProgramRequest) -> list[Program]:
    return [INSTALLABLE[request.engine]] if request.engine else installation.found(rt)
