"""Talking to a tmux server."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from relay.errors import RelayError
from relay.runtime import Runtime
from relay.system.programs import run_program

_SECONDS = 10.0


class NotReady(RelayError):
    """The pane is in use. Nothing was pasted, and the message can wait."""


@dataclass(frozen=True)
class Tmux:
    rt: Runtime
    socket: Path | None = None

    def run(self, *arguments: str, stdin: str = "", through: Sequence[str] = ()) -> str:
        """Return what tmux printed, or raise RelayError with its complaint."""
        socket = ("-S", str(self.socket)) if self.socket else ()
        command = [*through, "tmux", "-u", *socket, *arguments]
        done = run_program(
            self.rt.settings, self.rt.environ, command, stdin=stdin.encode(), timeout=_SECONDS
        )
        if done.code != 0:
            raise RelayError(f"tmux {done.problem()}.")
        return done.stdout.decode(errors="replace").removesuffix("\n")


def exactly(target: str) -> str:
    """Rewrite a target so that `agent` cannot also mean `agent-prod`, as a session or a window."""
    if ":" not in target and "." not in target and not target.startswith(("%", "@")):
        target += ":"
    return re.sub(r"(^|:)(?=[^=:.%@$!^+{~-])", r"\1=", target)
