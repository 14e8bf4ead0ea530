"""Starting a program under a holder, and ending both."""

import json
import os
import secrets
import signal
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from relay.errors import RelayError
from relay.features.agents import store
from relay.features.agents.programs.acp import conversation, holder, journal, recorder
from relay.features.agents.programs.acp.known import KNOWN, PASSWORD_VARIABLE, Traits
from relay.features.agents.programs.acp.state import State
from relay.features.agents.programs.base import TOOLS, mcp_server
from relay.features.agents.starting.hosts import Launch
from relay.operations.context import AGENT_VARIABLE
from relay.protocol.times import DAY
from relay.runtime import Runtime
from relay.system.processes import Process, end_marked
from relay.system.programs import HOLDER_VARIABLE, outside_the_service, run_program

# The key of `db.signal` that wakes when a holder has started.
OPENED = "agents.holders"
_START_SECONDS = 30


@dataclass(frozen=True)
class HeldProgram:
    rt: Runtime
    agent: str
    engine: str = field(compare=False)
    pane = None

    @property
    def watch(self) -> str:
        return f"relay agent watch {self.agent}"

    def open(self, launch: Launch) -> None:
        rt, server = self.rt, mcp_server(self.rt)
        self.close()
        for earlier in journal.folders(rt, self.agent):
            journal.remove(earlier)
        variables = [{"name": k, "value": v} for k, v in server.get("env", {}).items()]
        state = State(
            name=self.agent,
            engine=self.engine,
            folder=str(launch.folder),
            servers=[{"name": "relay", **server, "env": variables}],
            tools=list(TOOLS),
            session=launch.conversation or "",
        )
        command = list(launch.command)
        if options := KNOWN.get(self.engine, Traits()).mcp_options:
            listed = {"mcpServers": {"relay": {"type": "local", **server, "tools": ["*"]}}}
            command += [options[0], json.dumps(listed), *options[1:]]
            state.servers = []
        folder = journal.create(rt, state)
        keeper = [sys.executable, "-I", "-S", holder.__file__, str(folder), journal.address(folder)]
        done = run_program(
            rt.settings,
            rt.environ,
            [*outside_the_service(rt.settings, rt.environ), *keeper, *command],
            timeout=_START_SECONDS,
            cwd=launch.folder,
            extra_env={
                AGENT_VARIABLE: self.agent,
                HOLDER_VARIABLE: str(folder),
                PASSWORD_VARIABLE: secrets.token_urlsafe(),
                "PWD": str(launch.folder),
            },
        )
        if done.code != 0:
            raise RelayError(f"the process that holds {self.engine} {done.problem()}.")
        journal.note_holder(folder, Process.find(int(done.text)))
        rt.db.touch(OPENED)

    def is_alive(self) -> bool:
        return any(map(journal.live_holder, journal.folders(self.rt, self.agent)))

    def screen(self) -> str:
        return "\n".join(self.rt.redact(_standing(f)) for f in journal.folders(self.rt, self.agent))

    def close(self) -> None:
        for folder in journal.folders(self.rt, self.agent):
            if process := journal.live_holder(folder):
                with suppress(ProcessLookupError):
                    os.kill(process.pid, signal.SIGINT)
            end_marked(HOLDER_VARIABLE, str(folder))
        if (agent := store.get(self.rt, self.agent)) and agent.is_running and agent.seat.protocol:
            recorder.catch_up(self.rt, agent)


def prune(rt: Runtime) -> None:
    """A journal holds a conversation, and is kept for a day after its program has ended."""
    in_use = {each.seat.contact.get("journal") for each in store.running(rt)}
    for folder in journal.folders(rt):
        if folder.name in in_use or journal.live_holder(folder):
            continue
        if all(each.stat().st_mtime < rt.now() - DAY for each in folder.iterdir()):
            journal.remove(folder)


def _standing(folder: Path) -> str:
    """Say how far a program has come that has not joined."""
    reader = journal.Journal(folder)
    state = reader.state
    while lines := reader.lines():
        for line in lines:
            conversation.read(state, *line)
    if state.ended is not None:
        return state.with_noise(state.fault or f"{state.engine} has ended ({state.ended}).")
    if not state.sent:
        return "It joins once relay's daemon runs. See `relay status`."
    return state.with_noise(f"{state.engine} has not answered yet. It may be waiting for a login.")
