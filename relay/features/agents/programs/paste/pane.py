"""Pasting a message into a tmux pane: only into the program that the hook names, and only into
its empty input. Enter follows once the text is seen there.
"""

import fcntl
import os
import re
import sys
import termios
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from relay.errors import RelayError
from relay.features.agents.programs.paste.screen import Screen
from relay.features.agents.settings import HookSettings
from relay.features.agents.tmux import NotReady, Tmux, exactly
from relay.protocol.ids import new_id
from relay.runtime import Runtime
from relay.system.processes import ask_ps
from relay.system.programs import Stopped

# An Enter that comes straight after a paste is taken for a part of it.
ENTER_SECONDS = 0.5
# A program that leaves its input unread for this long may exit, and leave it to the shell.
READ_SECONDS = 3.0
_LOOK_SECONDS = 0.02
# What must not change between a look at the pane and a paste that relies on it.
_STATE = "#{pane_in_mode}/#{cursor_x}/#{cursor_y}/#{cursor_flag}/#{pane_current_command}"
_FACTS = "#{pane_id} #{pane_pid} #{pane_tty} #{||:#{pane_dead},#{pane_input_off}} " + _STATE


@dataclass(frozen=True)
class _Look:
    id: str
    tty: str
    state: str
    screen: Screen | None  # None while someone scrolls, or if it shows no cursor


class Pane:
    """The pane of one hook."""

    def __init__(self, rt: Runtime, hook: HookSettings, stop: threading.Event) -> None:
        self._hook, self._stop = hook, stop
        self._tmux = Tmux(rt, hook.socket)

    def submit(self, text: str) -> None:
        """Paste and press Enter, or raise RelayError and leave nothing for a shell to read."""
        look, prompt = self._look(), self._hook.prompt
        # An earlier try may have pasted it, and then found a question in the way.
        is_there = look.screen and look.screen.holds(text, prompt)
        is_empty = look.screen and look.screen.is_empty_input(prompt)
        if not (is_there or (is_empty and self._paste(look, text, "-p -r"))):
            raise NotReady(
                "the pane shows a draft, a question or copy mode, and no empty input. If its "
                "input is empty, set the hook's prompt to what stands before the cursor."
            )
        terminal = os.open(look.tty, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
        try:
            self._wait_until_read(terminal)
            self._press_enter(text)
        except RelayError:
            _discard_input(terminal)
            raise
        finally:
            os.close(terminal)

    def _look(self) -> _Look:
        target = ("-t", exactly(str(self._hook.tmux)))
        # Alone, `display-message` falls back on some other pane if the target does not exist.
        said = self._tmux.run(
            *("has-session", *target, ";"),
            *("display-message", "-p", *target, _FACTS, ";"),
            *("capture-pane", "-p", "-e", "-N", *target),
        )
        facts, _, capture = said.partition("\n")
        pane_id, pid, tty, deaf, state = facts.split(" ", 4)
        modes, x, y, cursor_shows, program = state.split("/", 4)
        wanted = set(self._hook.program)
        if program not in wanted and wanted.isdisjoint(self._real_names(pid)):
            raise RelayError(
                f"the pane runs {program or 'nothing'}, not {' or '.join(self._hook.program)}, so "
                "nothing was submitted. Start the agent there, or correct the hook's program."
            )
        if deaf != "0":
            raise RelayError("the pane is dead, or its input is off. Start the agent there again.")
        cursor = (int(x), int(y)) if cursor_shows == "1" else None
        return _Look(pane_id, tty, state, Screen.read(capture, cursor) if modes == "0" else None)

    def _real_names(self, pane_pid: str) -> set[str]:
        """Name the foreground program by its file. On macOS, tmux says `2.1.123` for Claude Code,
        which is installed as `claude/versions/2.1.123`.
        """
        import psutil

        try:
            process = psutil.Process(int(ask_ps(int(pane_pid), "tpgid")))
            paths = [process.exe(), *process.cmdline()[:1]]
        except (psutil.Error, ValueError):
            return set()
        return {os.path.basename(re.sub(r"/versions/[\d.]+$", "", path)) for path in paths}

    def _paste(self, look: _Look, text: str, flags: str) -> bool:
        """Paste if the pane is as it was seen, which tmux checks in the same step."""
        buffer = f"relay-{new_id()}"
        seen = re.sub("[#,}]", r"#\g<0>", look.state)
        unchanged = f"#{{==:{_STATE},{seen}}}"
        paste = f"paste-buffer -d {flags} -b {buffer} -t {look.id} ; display-message -p pasted"
        choice = ("if-shell", "-F", "-t", look.id, unchanged, paste, f"delete-buffer -b {buffer}")
        said = self._tmux.run("load-buffer", "-b", buffer, "-", ";", *choice, stdin=text)
        return said == "pasted"

    def _wait_until_read(self, terminal: int) -> None:
        """Return once the program has read everything, and then had a moment to itself."""
        begun = quiet_since = time.monotonic()
        while time.monotonic() - quiet_since < ENTER_SECONDS:
            if _unread(terminal) and (quiet_since := time.monotonic()) > begun + READ_SECONDS:
                raise RelayError(
                    "the program is not reading its input, so the paste was withdrawn."
                )
            self._pause(_LOOK_SECONDS)

    def _press_enter(self, text: str) -> None:
        """A question that opened meanwhile hides the text, which shows again once it is closed."""
        give_up, prompt = time.monotonic() + self._hook.timeout, self._hook.prompt
        while True:
            screen = (look := self._look()).screen
            is_seen = screen and (screen.holds(text, prompt) or screen.holds_folded_paste(prompt))
            # Not `send-keys`, which synchronize-panes would copy to the other panes.
            if is_seen and self._paste(look, "\n", ""):
                return
            if time.monotonic() > give_up:
                raise RelayError(
                    "the paste was not seen alone in the program's input, so Enter was not "
                    "pressed. Look at the pane."
                )
            self._pause(ENTER_SECONDS)

    def _pause(self, seconds: float) -> None:
        if self._stop.wait(seconds):
            raise Stopped("relay is stopping.")


def _unread(terminal: int) -> int:
    return int.from_bytes(fcntl.ioctl(terminal, termios.FIONREAD, bytes(4)), sys.byteorder)


def _discard_input(terminal: int) -> None:
    """A terminal holds only a few KiB, and tmux sends the rest as room appears."""
    with suppress(OSError, termios.error):  # The pane has closed.
        for _ in range(200):
            termios.tcflush(terminal, termios.TCIFLUSH)
            time.sleep(_LOOK_SECONDS)
            if not _unread(terminal):
                return
