"""Talking to a tmux server."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from relay.errors import RelayError
from relay.protocol.ids import new_id
from relay.runtime import Runtime
from relay.system.programs import run_program

_SECONDS = 10.0
# What must not change between a look at a pane and the input that relies on it.
_STATE = "#{pane_in_mode}/#{cursor_x}/#{cursor_y}/#{cursor_flag}/#{pane_current_command}"
_FACTS = (
    "#{pane_id} #{pane_pid} #{pane_tty} #{||:#{pane_dead},#{pane_input_off}} "
    "#{?pane_synchronized,1,0} " + _STATE
)


class NotReady(RelayError):
    """The pane is in use. Nothing was pasted, and the message can wait."""


@dataclass(frozen=True)
class PaneLook:
    """A pane at one moment."""

    socket: str
    id: str
    pid: int
    tty: str
    # It is dead, or its input is off.
    is_deaf: bool
    # Keys that it is sent go to the other panes of its window too.
    is_synchronized: bool
    # Someone scrolls in it, or has another of tmux's modes open.
    is_in_mode: bool
    cursor: tuple[int, int] | None
    program: str
    state: str
    capture: str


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

    def look(self, target: str, *capture_flags: str) -> PaneLook:
        at = ("-t", exactly(target))
        # Alone, `display-message` falls back on some other pane if the target does not exist.
        said = self.run(
            *("has-session", *at, ";"),
            *("display-message", "-p", *at, _FACTS, ";"),
            *("display-message", "-p", *at, "#{socket_path}", ";"),
            *("capture-pane", "-p", *capture_flags, *at),
        )
        facts, socket, capture = said.split("\n", 2)
        pane_id, pid, tty, deaf, synchronized, state = facts.split(" ", 5)
        modes, x, y, cursor_shows, program = state.split("/", 4)
        flags = deaf != "0", synchronized != "0", modes != "0"
        cursor = (int(x), int(y)) if cursor_shows == "1" else None
        return PaneLook(socket, pane_id, int(pid), tty, *flags, cursor, program, state, capture)

    def paste(self, look: PaneLook, text: str, flags: str = "") -> bool:
        """Paste if the pane is as it was seen, and return whether it was."""
        buffer = f"relay-{new_id()}"
        paste = f"paste-buffer -d {flags} -b {buffer} -t {look.id}"
        choice = (*_if_unchanged(look, paste), f"delete-buffer -b {buffer}")
        return self.run("load-buffer", "-b", buffer, "-", ";", *choice, stdin=text) == "done"

    def send_key(self, look: PaneLook, key: str) -> bool:
        """Send a key if the pane is as it was seen, and its program alone would get it."""
        if look.is_deaf or look.is_synchronized or look.is_in_mode:
            return False
        return self.run(*_if_unchanged(look, f"send-keys -t {look.id} {key}")) == "done"


def _if_unchanged(look: PaneLook, command: str) -> tuple[str, ...]:
    """tmux checks the pane and runs the command in one step."""
    seen = re.sub("[#,}]", r"#\g<0>", look.state)
    unchanged = f"#{{==:{_STATE},{seen}}}"
    return "if-shell", "-F", "-t", look.id, unchanged, f"{command} ; display-message -p done"


def exactly(target: str) -> str:
    """Rewrite a target so that `agent` cannot also mean `agent-prod`, as a session or a window."""
    if ":" not in target and "." not in target and not target.startswith(("%", "@")):
        target += ":"
    return re.sub(r"(^|:)(?=[^=:.%@$!^+{~-])", r"\1=", target)
