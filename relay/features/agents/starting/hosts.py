"""What keeps a program running once relay has started it. For most, that is a tmux session."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from relay.errors import RelayError
from relay.features.agents.tmux import Tmux
from relay.runtime import Runtime
from relay.system.programs import outside_the_service


@dataclass(frozen=True)
class Launch:
    """`command` comes from `Program.command_line`. `conversation` is the one to be resumed."""

    command: Sequence[str]
    folder: Path
    conversation: str | None = None


class Host(Protocol):
    """It runs one agent's program, and outlives the daemon. Equal hosts are the same one."""

    @property
    def pane(self) -> str | None:
        """Its target in tmux, if it has a terminal."""

    @property
    def watch(self) -> str:
        """The command that shows it at work."""

    def open(self, launch: Launch) -> None:
        """Start the program, and do not wait. One that cannot resume may simply end."""

    def is_alive(self) -> bool: ...

    def screen(self) -> str:
        """Return the last that the program has shown, also after it has ended."""

    def close(self) -> None:
        """End it, if it is open."""


@dataclass(frozen=True)
class TmuxSession:
    rt: Runtime
    agent: str

    @property
    def _name(self) -> str:
        # tmux takes a dot for the start of a pane's number.
        return f"relay-{self.agent.replace('.', '_')}"

    @property
    def pane(self) -> str:
        return f"={self._name}:"

    @property
    def watch(self) -> str:
        return f"tmux attach -t {self._name}"

    def open(self, launch: Launch) -> None:
        rt, folder = self.rt, str(launch.folder).replace("#", "##")
        given = ("-c", folder, "env", f"RELAY_AGENT={self.agent}", *launch.command)
        # tmux takes a `;` that ends an argument for the end of its command.
        words = [f"{word[:-1]}\\;" if word.endswith(";") else word for word in given]
        self.close()
        Tmux(rt).run(
            *("new-session", "-d", "-s", self._name, "-x", "120", "-y", "40", *words, ";"),
            *("set-option", "-w", "-t", self.pane, "remain-on-exit", "on", ";"),
            # tmux reads what a program printed just before it ended only if its pane is piped.
            *("pipe-pane", "-t", self.pane, "exec cat >/dev/null"),
            through=outside_the_service(rt.settings, rt.environ),
        )

    def is_alive(self) -> bool:
        try:
            return "0" in Tmux(self.rt).run("list-panes", "-t", self.pane, "-F", "#{pane_dead}")
        except RelayError:
            return False

    def screen(self) -> str:
        # Wrapped lines are joined, or a secret that was cut in two would not be masked.
        shown = Tmux(self.rt).run("capture-pane", "-p", "-J", "-S", "-20", "-t", self.pane)
        return "\n".join([line.rstrip() for line in shown.splitlines() if line.strip()][-30:])

    def close(self) -> None:
        with suppress(RelayError):
            Tmux(self.rt).run("kill-session", "-t", self.pane)
