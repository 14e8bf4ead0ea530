"""Starting and quitting agents in tmux, by this device's own settings."""

import os
import signal
import threading
import time
from contextlib import suppress
from functools import partial

from relay.errors import RelayError, did_you_mean
from relay.features.agents import dispatcher, store, tracker
from relay.features.agents.events import Leaving, Left
from relay.features.agents.joining import installation
from relay.features.agents.programs import PROGRAMS
from relay.features.agents.settings import AgentSettings, local_agents
from relay.features.agents.tmux import Tmux
from relay.features.messages.api import report_trouble
from relay.operations.steps import Sleep, Steps, block
from relay.runtime import Runtime
from relay.system import runner
from relay.system.processes import GRACE_SECONDS
from relay.system.programs import outside_the_service

JOIN_SECONDS = 30.0
# A program that has no adapter never joins, and counts as started once it has lasted this long.
_ALIVE_SECONDS = 2.0
_LOOK_SECONDS = 0.25


def start(
    rt: Runtime, name: str, seconds: float = JOIN_SECONDS, *, resume: bool = False
) -> Steps[str]:
    """Start an agent unless it runs, wait until it joins, and say what came of it."""
    if _is_running(rt, name):
        return "is running already"
    given, session = _settings_of(rt, name), _Session(rt, name)
    program = PROGRAMS.get(given.program)
    if program and not installation.is_installed(rt, program):
        raise RelayError(
            f"{program.title} could not join. Run `relay agent install` on {rt.settings.here}."
        )
    if not session.is_alive():
        session.open(given, program.first_prompt if program else ())
    give_up = time.monotonic() + (seconds if program else _ALIVE_SECONDS)
    while not _is_running(rt, name):
        if not session.is_alive():
            raise RelayError(f"{name} ended as it started. Its screen:\n\n{session.screen()}")
        if time.monotonic() > give_up and program:
            raise RelayError(
                f"{name} has not joined after {seconds:g} s. Answer it on {rt.settings.here}, with "
                f"`{session.attach}`. Its screen:\n\n{session.screen()}"
            )
        if time.monotonic() > give_up:
            break
        yield Sleep(_LOOK_SECONDS)
    return f"has started. To watch it: {session.attach}"


def end(rt: Runtime, name: str) -> Steps[str]:
    """End an agent's program, and the tmux session if relay opened it."""
    agent, session = store.get(rt, name), _Session(rt, name)
    if not (agent and _is_running(rt, name)):
        was_open = session.is_alive()
        session.close()
        if not (agent or was_open):
            _settings_of(rt, name)
        return "has quit" if was_open else "was not running"
    if agent.seat.process == agent.seat.server:
        raise RelayError(
            f"{name} runs in a server that others share. Close it where it was opened."
        )
    process = agent.seat.process
    for number in (signal.SIGTERM, signal.SIGKILL):
        give_up = time.monotonic() + GRACE_SECONDS
        with suppress(ProcessLookupError):
            if process.is_alive():
                os.kill(process.pid, number)
        while process.is_alive() and time.monotonic() < give_up:
            yield Sleep(_LOOK_SECONDS)
    session.close()
    if agent.is_alive():
        return "has quit, but its server finishes the turn. `relay stop` ends an order"
    tracker.record(rt, agent, Left(Leaving.QUIT))
    return "has quit"


async def run(rt: Runtime) -> None:
    """Start each agent that has `autostart`, when a message for it arrives."""
    names = [name for name, given in local_agents(rt.settings).items() if given.autostart]
    with rt.db.signal("untaken") as changed:
        while names:
            for name in names:
                if message_ids := await runner.run(_reasons_to_start, rt, name):
                    await runner.start(partial(_autostart, rt, name, message_ids))
            await changed.wait()


def _reasons_to_start(rt: Runtime, name: str) -> list[str]:
    """Each message starts its agent once at most, so one that keeps dying does not loop."""
    if _is_running(rt, name):
        return []
    key = f"agents.started_for.{name}"
    if waiting := list(dispatcher.reader_for(name).waiting(rt, after=rt.db.recall(key, 0))):
        rt.db.remember(key, waiting[-1].position)
    return [found.message.id for found in waiting]


def _autostart(rt: Runtime, name: str, message_ids: list[str], _: threading.Event) -> None:
    try:
        block(start(rt, name))
    except RelayError as error:
        cause = rt.redact(str(error))
        for message_id in message_ids:
            report_trouble(rt, message_id, cause)
        rt.alert(f"{rt.settings.here}/{name} did not start", cause, source="relay:agents")


def _is_running(rt: Runtime, name: str) -> bool:
    agent = store.get(rt, name)
    return agent is not None and agent.is_running and agent.seat.process.is_alive()


def _settings_of(rt: Runtime, name: str) -> AgentSettings:
    startable = {
        known: given for known, given in local_agents(rt.settings).items() if given.command
    }
    if name not in startable:
        raise RelayError(
            f"{rt.settings.here} has no command for {name}.{did_you_mean(name, startable)} Give "
            f"[agents.{name}] a device, a command and a folder in its relay.toml."
        )
    return startable[name]


class _Session:
    """The tmux session that relay opens for an agent."""

    def __init__(self, rt: Runtime, name: str) -> None:
        self._rt, self._tmux, self._agent = rt, Tmux(rt), name
        self._name = f"relay-{name.replace('.', '_')}"
        self._target = ("-t", f"={self._name}:")
        self.attach = f"tmux attach -t {self._name}"

    def open(self, given: AgentSettings, extra: tuple[str, ...]) -> None:
        home = self._rt.paths.home
        if not (folder := given.folder or home).is_dir():
            raise RelayError(f"{folder} is not a folder. Correct agents.{self._agent}.folder.")
        file, *arguments = *(given.command or []), *extra
        file = str(home / file[2:]) if file.startswith("~/") else file
        # tmux takes a `;` that ends an argument for the end of its command.
        words = [f"{word[:-1]}\\;" if word.endswith(";") else word for word in (file, *arguments)]
        self.close()
        self._tmux.run(
            *("new-session", "-d", "-s", self._name, "-x", "120", "-y", "40"),
            *(
                "-c",
                str(folder).replace("#", "##"),
                "env",
                f"RELAY_AGENT={self._agent}",
                *words,
                ";",
            ),
            *("set-option", "-w", *self._target, "remain-on-exit", "on"),
            through=outside_the_service(self._rt.settings, self._rt.environ),
        )

    def close(self) -> None:
        with suppress(RelayError):
            self._tmux.run("kill-session", *self._target)

    def is_alive(self) -> bool:
        try:
            return "0" in self._tmux.run("list-panes", *self._target, "-F", "#{pane_dead}")
        except RelayError:
            return False

    def screen(self) -> str:
        lines = self._tmux.run("capture-pane", "-p", "-S", "-20", *self._target).splitlines()
        return "\n".join([line for line in lines if line.strip()][-30:])
