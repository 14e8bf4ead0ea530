"""What relay needs of a program whose agents join by name."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from relay.features.agents.joining.additions import Addition
from relay.features.agents.model import Agent, Seat
from relay.features.agents.starting.hosts import Host, TmuxSession
from relay.runtime import Runtime
from relay.settings.paths import locating_variables
from relay.system.build import own_command

# The tools of relay that an agent may use unasked.
TOOLS = ("send", "reply", "update", "receive", "wait", "agents", "ask")


def mcp_server(rt: Runtime) -> dict[str, Any]:
    """Return the entry of relay's MCP server, as programs' settings have it."""
    relay, variables = own_command(rt.environ), locating_variables(rt.environ)
    server = {"command": relay[0], "args": [*relay[1:], "mcp", "--tools", ",".join(TOOLS)]}
    return server | ({"env": variables} if variables else {})


@dataclass(frozen=True)
class Callback:
    """One run of `relay hook`, which a program starts by its own settings."""

    event: str
    payload: bytes
    parent_pid: int
    variables: Mapping[str, str]


@dataclass(frozen=True)
class Equipment:
    """What an installation can give a program."""

    # The command line of `relay hook`, which lacks only the name of an event.
    callback: str
    server: dict[str, Any]
    tools: Sequence[str]
    skill: str

    def callbacks_in(self, file: Path, timeouts: Mapping[str, int]) -> list[Addition]:
        """Claude Code and Codex share this format."""
        # Exit 2 would block the prompt, and a relay that was removed or downgraded gives it.
        entries = {
            event: {"type": "command", "command": f"{self.callback} {event} || true", "timeout": s}
            for event, s in timeouts.items()
        }
        return [
            Addition(file, ("hooks", event), {"hooks": [entry]}, is_item=True)
            for event, entry in entries.items()
        ]


class Program(ABC):
    engine: str
    title: str
    # What follows `engine` in its command, for a project that has no command of its own.
    usual_arguments: tuple[str, ...] = ()
    # Whether it joins only after `relay agent install`.
    needs_installation = True
    # What its user must do after an installation.
    next_step = ""

    def location(self, rt: Runtime) -> str | None:
        """Return its full path, since a tmux server that was running before has its own PATH."""
        return shutil.which(self.engine, path=rt.environ.get("PATH", ""))

    def additions(self, rt: Runtime, equipment: Equipment) -> list[Addition]:
        """Return what joining needs in the user's files."""
        return []

    def mod_folder(self, rt: Runtime) -> Path | None:
        """Return the folder whose files are all relay's, if an installation makes one."""
        return None

    def obstacles(self, rt: Runtime, folders: Sequence[str]) -> list[str]:
        """Say which of the user's own settings keep its agents from joining, and what to do."""
        return []

    def respond(self, rt: Runtime, callback: Callback) -> dict[str, Any] | None:
        """Act on a callback, and return what the program is to be told, if anything."""
        return None

    @abstractmethod
    def is_named_in(self, seat: Seat, variables: Mapping[str, str]) -> bool:
        """Whether this is the environment that the agent gives its commands and tools."""

    @abstractmethod
    async def attend(self, rt: Runtime, agent: Agent) -> None:
        """Record one conversation's events, and serve its requests, until cancelled."""

    def command_line(self, command: Sequence[str], conversation: str | None) -> list[str]:
        """Add to a user's command what makes it join at once, in this conversation or a new one."""
        return list(command)

    def restraints(self, rt: Runtime, seat: Seat, command: Sequence[str]) -> list[str]:
        """Return options that keep a resumed conversation within its user's usual permissions."""
        return []

    def host(self, rt: Runtime, name: str) -> Host:
        """Return what runs the agent `name` when relay starts it."""
        return TmuxSession(rt, name)

    def follow(self, rt: Runtime, name: str) -> Iterator[str] | None:
        """Return the lines of an agent's conversation as they come, if it has no terminal."""
        return None

    def is_permission_prompt(self, screen: str) -> bool:
        """Whether the end of a terminal's screen, put on one line, asks to allow a call."""
        return False

    async def listen(self, rt: Runtime) -> None:  # noqa: B027 (most programs need nothing)
        """Keep open whatever its running copies connect to."""

    def catch_up(self, rt: Runtime, agent: Agent) -> None:  # noqa: B027
        """Record what a program that has ended left behind unread."""
