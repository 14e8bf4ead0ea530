"""Starting and quitting agents. A caller gives only names, and this device knows the rest."""

import os
import signal
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from relay.errors import RelayError
from relay.features.agents import dispatcher, screens, store, tracker
from relay.features.agents.events import Leaving, Left
from relay.features.agents.joining import installation
from relay.features.agents.model import QUITTING
from relay.features.agents.programs import ADAPTERS, PROGRAMS, program_for, program_of
from relay.features.agents.programs.base import Program
from relay.features.agents.starting import projects, worktrees
from relay.features.agents.starting.hosts import Host, Launch, TmuxSession
from relay.features.agents.starting.projects import Project
from relay.operations.steps import Sleep, Steps
from relay.protocol.addresses import nearest_agent_name
from relay.protocol.language import phrase
from relay.runtime import Runtime
from relay.settings.routing import fingerprint
from relay.store.locks import FileLock
from relay.system.processes import GRACE_SECONDS

JOIN_SECONDS = 30.0
# A program that has no adapter never joins, and counts as started once it has lasted this long.
_ALIVE_SECONDS = 2.0
# A program whose screen stands still for this long, and which has not joined, is at a prompt.
_PROMPT_SECONDS = 5.0
_LOOK_SECONDS = 0.25


class Started(NamedTuple):
    """`watch` is the command that shows it. There is none if it was running already."""

    name: str
    watch: str | None = None
    is_resumed: bool = False


@dataclass(frozen=True)
class Plan:
    """How to start an agent. With no `program`, relay does not know the one in its command."""

    name: str
    program: Program | None
    launch: Launch


class _Ended(RelayError):
    """The program ended before it joined."""


def start(
    rt: Runtime,
    name: str,
    seconds: float = JOIN_SECONDS,
    *,
    resume: bool = False,
    engine: str | None = None,
    worktree: str | None = None,
    asked_from: str | None = None,
) -> Steps[Started]:
    """Start an agent unless it runs, and wait until it joins.

    If its last conversation cannot be resumed, it begins a new one.
    """
    project = projects.find(rt, name)
    if worktree:
        project = _in_worktree(rt, project, worktree, engine)
    if is_running(rt, project.name):
        return Started(project.name)
    afresh = plan(rt, project, engine)
    if resume and (resumed := _plan_to_resume(rt, project, afresh)):
        with suppress(_Ended):
            return (yield from _carry_out(rt, resumed, seconds, asked_from))
    return (yield from _carry_out(rt, afresh, seconds, asked_from))


def plan(rt: Runtime, project: Project, engine: str | None = None) -> Plan:
    """Raise RelayError if it cannot start."""
    here, home, program = rt.settings.here, rt.paths.home, PROGRAMS.get(engine or project.engine)
    given = project.given if engine in (None, project.engine) else None
    if given:
        program = program_for(given.program, given.protocol)
    if program and program.needs_installation and not installation.is_installed(rt, program):
        raise RelayError(
            phrase(
                "{program} could not join, since `relay agent install` was not run on {device}.",
                program=program.title,
                device=here,
            )
        )
    projects.check_folder(project.name, project.folder)
    if given and given.command:
        file, *arguments = given.command
        file = str(home / file[2:]) if file.startswith("~/") else file
    elif program and (found := program.location(rt)):
        file, arguments = found, list(program.usual_arguments)
    else:
        known = ", ".join(each.engine for each in PROGRAMS.values() if each.location(rt))
        raise RelayError(
            phrase(
                "{device} has no program {program!r} on its daemon's PATH. It has {known}.",
                device=here,
                program=(engine or project.engine)[:40],
                known=known or "none that relay knows",
            )
        )
    return Plan(project.name, program, Launch([file, *arguments], project.folder))


def _in_worktree(rt: Runtime, project: Project, worktree: str, engine: str | None) -> Project:
    if nearest_agent_name(name := f"{project.name}-{worktree}") != name:
        raise RelayError(f"{name} is too long for an agent's name, or ends with '-'. Shorten it.")
    plan(rt, project, engine)  # No worktree is made for a start that must fail.
    namesake = projects.every(rt).get(name)
    taken = namesake.folder if namesake else None
    folder = worktrees.prepare(rt, project.folder, worktree, only_at=taken)
    projects.note_worktree(rt, folder, project)
    if namesake and (namesake.given or namesake.last):
        return namesake
    return replace(project, name=name, folder=folder, last=None)


def _plan_to_resume(rt: Runtime, project: Project, afresh: Plan) -> Plan | None:
    """A command that relay does not know, such as a wrapper, ran the program that last joined."""
    if project.last is None:
        return None
    seat, program = project.last.seat, program_of(project.last.seat)
    is_open = any(
        each.seat.conversation == seat.conversation
        for each in store.running(rt)
        if each.name != project.name
    )
    is_same = afresh.program == program if afresh.program or seat.protocol else True
    if is_open or not is_same:
        return None
    command = [*afresh.launch.command, *program.restraints(rt, seat, afresh.launch.command)]
    return Plan(afresh.name, program, Launch(command, project.folder, seat.conversation))


def _carry_out(rt: Runtime, plan: Plan, seconds: float, asked_from: str | None) -> Steps[Started]:
    name, program, launch = plan.name, plan.program, plan.launch
    host = program.host(rt, name) if program else TmuxSession(rt, name)
    if program:
        launch = replace(launch, command=program.command_line(launch.command, launch.conversation))
    # A tap, a message and a stuck order can each start the same agent at the same moment.
    with FileLock(rt.paths.locks / f"start-{fingerprint(name)}"):
        if not (is_running(rt, name) or host.is_alive()):
            host.open(launch)
    yield from _await_joining(rt, name, host, seconds if program else None, asked_from)
    agent = store.get(rt, name)
    is_resumed = agent is not None and agent.seat.conversation == launch.conversation
    return Started(name, host.watch, is_resumed)


def _await_joining(
    rt: Runtime, name: str, host: Host, seconds: float | None, asked_from: str | None
) -> Steps[None]:
    began = looked = time.monotonic()
    screen = None
    while not is_running(rt, name):
        if not host.is_alive():
            raise _Ended(f"{name} ended as it started. Its screen:\n\n{host.screen()}")
        now = time.monotonic()
        is_late = now - began > (seconds or _ALIVE_SECONDS)
        if is_late and seconds is None:
            return
        if is_late or now - looked > _PROMPT_SECONDS / 2:
            before, screen, looked = screen, host.screen(), now
            if host.pane and screen and (is_late or screen == before):
                screens.present(rt, name, host.pane, _order_for(rt, name), asked_from)
        if is_late:
            raise RelayError(
                phrase(
                    "{name} has not joined after {seconds:g} s, and is left open. Its screen:\n"
                    "\n"
                    "{screen}",
                    name=name,
                    seconds=seconds,
                    screen=screen,
                )
            )
        yield Sleep(_LOOK_SECONDS)


def _order_for(rt: Runtime, name: str) -> str | None:
    """Return an order that waits for the agent to start."""
    orders = [run.order for run in store.live_runs(rt, name)]
    orders += [e.message.id for e in dispatcher.reader_for(name).waiting(rt) if e.message.is_order]
    return orders[-1] if orders else None


def end(rt: Runtime, name: str) -> Steps[str]:
    """End an agent's program, and its host if relay opened one."""
    agent = store.get(rt, name)
    hosts: set[Host] = {program.host(rt, name) for program in ADAPTERS}
    if not (agent and is_running(rt, name)):
        was_open = any(host.is_alive() for host in hosts)
        for host in hosts:
            host.close()
        if not (agent or was_open):
            projects.find(rt, name)
        return phrase("has quit") if was_open else phrase("was not running")
    if agent.seat.process == agent.seat.server:
        raise RelayError(
            phrase(
                "{name} runs in a server that others share. Close it where it was opened.",
                name=name,
            )
        )
    tracker.record(rt, agent, notes={QUITTING: ""})
    process, own = agent.seat.process, program_of(agent.seat).host(rt, name)
    if not own.pane:  # Only its host can tell it that this is no shutdown, and end its children.
        own.close()
    for number in (signal.SIGTERM, signal.SIGKILL):
        give_up = time.monotonic() + GRACE_SECONDS
        with suppress(ProcessLookupError):
            if process.is_alive():
                os.kill(process.pid, number)
        while process.is_alive() and time.monotonic() < give_up:
            yield Sleep(_LOOK_SECONDS)
    for host in hosts:
        host.close()
    if agent.is_alive():
        return phrase("has quit, but its server finishes the turn unless its order is stopped")
    tracker.record(rt, agent, Left(Leaving.QUIT))
    return phrase("has quit")


def is_running(rt: Runtime, name: str) -> bool:
    agent = store.get(rt, name)
    return agent is not None and agent.is_running and agent.seat.process.is_alive()
