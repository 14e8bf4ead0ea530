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

from relay.errors import RelayError
from relay.features.agents.programs.paste.screen import Screen
from relay.features.agents.settings import HookSettings
from relay.features.agents.tmux import NotReady, PaneLook, Tmux
from relay.runtime import Runtime
from relay.system.processes import ask_ps
from relay.system.programs import Stopped

# An Enter that comes straight after a paste is taken for a part of it.
ENTER_SECONDS = 0.5
# A program that leaves its input unread for this long may exit, and leave it to the shell.
READ_SECONDS = 3.0
_LOOK_SECONDS = 0.02


class Pane:
    """The pane of one hook."""

    def __init__(self, rt: Runtime, hook: HookSettings, stop: threading.Event) -> None:
        self._hook, self._stop = hook, stop
        self._tmux = Tmux(rt, hook.socket)

    def submit(self, text: str) -> None:
        """Paste and press Enter, or raise RelayError and leave nothing for a shell to read."""
        (look, screen), prompt = self._look(), self._hook.prompt
        # An earlier try may have pasted it, and then found a question in the way.
        is_there = screen and screen.holds(text, prompt)
        is_empty = screen and screen.is_empty_input(prompt)
        if not (is_there or (is_empty and self._tmux.paste(look, text, "-p -r"))):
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

    def _look(self) -> tuple[PaneLook, Screen | None]:
        """There is no screen while someone scrolls, or if it shows no cursor."""
        look, wanted = self._tmux.look(str(self._hook.tmux), "-e", "-N"), set(self._hook.program)
        if look.program not in wanted and wanted.isdisjoint(self._real_names(look.pid)):
            raise RelayError(
                f"the pane runs {look.program or 'nothing'}, not "
                f"{' or '.join(self._hook.program)}, so nothing was submitted. Start the agent "
                "there, or correct the hook's program."
            )
        if look.is_deaf:
            raise RelayError("the pane is dead, or its input is off. Start the agent there again.")
        return look, None if look.is_in_mode else Screen.read(look.capture, look.cursor)

    def _real_names(self, pane_pid: int) -> set[str]:
        """Name the foreground program by its file. On macOS, tmux says `2.1.123` for Claude Code,
        which is installed as `claude/versions/2.1.123`.
        """
        import psutil

        try:
            process = psutil.Process(int(ask_ps(pane_pid, "tpgid")))
            paths = [process.exe(), *process.cmdline()[:1]]
        except (psutil.Error, ValueError):
            return set()
        return {os.path.basename(re.sub(r"/versions/[\d.]+$", "", path)) for path in paths}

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
            look, screen = self._look()
            is_seen = screen and (screen.holds(text, prompt) or screen.holds_folded_paste(prompt))
            # Not `send-keys`, which synchronize-panes would copy to the other panes.
            if is_seen and self._tmux.paste(look, "\n"):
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
