"""Pasting a message into a tmux pane, and only ever into the program that the hook names."""

import fcntl
import os
import sys
import termios
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from relay.errors import RelayError
from relay.features.messages.views import MessageView
from relay.protocol.ids import new_id
from relay.protocol.text import for_terminal
from relay.runtime import Runtime
from relay.settings.sections.agents import HookSettings
from relay.system.programs import Stopped, run_program

LONGEST_PASTE = 32_000  # characters
# An Enter that comes straight after a paste is taken for a part of it.
ENTER_SECONDS = 0.5
# A program that leaves its input unread for this long may exit, and leave it to the shell.
READ_SECONDS = 3.0
_TMUX_SECONDS = 10.0
_LOOK_SECONDS = 0.02
_FACTS = "#{pane_id} #{pane_tty} #{pane_in_mode} #{||:#{pane_dead},#{pane_input_off}}"


def text_of(message: MessageView) -> str:
    """Return what is pasted. With no escape or control left, it can neither end nor submit it."""
    text, facts = for_terminal(message.text), [f"id: {message.id}"]
    if len(text) > LONGEST_PASTE:
        text = f"{text[:LONGEST_PASTE]}…"
        facts.append(f"whole text: relay show {message.id}")
    if message.re:
        facts.append(f"answers: {message.re}{', failed' * message.failed}")
    facts += [f"file: {path}" for path in message.files]
    if message.deadline:
        facts.append(f"answer with: relay reply {message.id} TEXT")
    return for_terminal(f"{message.header} {text} ({' · '.join(facts)})")


@dataclass(frozen=True)
class _Pane:
    id: str
    tty: str
    scrolled: bool
    program: str


@dataclass(frozen=True)
class Tmux:
    """The pane of one hook."""

    rt: Runtime
    hook: HookSettings
    stop: threading.Event

    def submit(self, text: str) -> None:
        """Paste and press Enter, or raise RelayError and leave nothing for a shell to read."""
        # While someone scrolls back, tmux would paste without the brackets.
        if not self._wait(lambda: not self._find().scrolled, self.hook.timeout, every=0.5):
            raise RelayError("the pane stayed in copy mode. Press q there.")
        pane = self._find()
        terminal = os.open(pane.tty, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
        try:
            self._paste(pane, text, "-p -r")
            try:
                self._wait_until_read(pane, terminal)
                # Not `send-keys`, which synchronize-panes would copy to the other panes.
                self._paste(pane, "\n", "")
            except RelayError:
                _discard_input(terminal)
                raise
        finally:
            os.close(terminal)

    def _find(self) -> _Pane:
        target = str(self.hook.tmux)
        # Alone, `display-message` falls back on some other pane if the target does not exist.
        facts = ("display-message", "-p", "-t", target, f"{_FACTS} #{{pane_current_command}}")
        said = self._run("has-session", "-t", target, ";", *facts)
        pane_id, tty, modes, deaf, program = [*said.split(" ", 4), "", "", "", ""][:5]
        if program not in self.hook.program:
            raise RelayError(
                f"the pane runs {program or 'nothing'}, not {' or '.join(self.hook.program)}, so "
                "nothing was pasted. Start the agent there, or correct the hook's program."
            )
        if deaf != "0":
            raise RelayError("the pane is dead, or its input is off. Start the agent there again.")
        return _Pane(pane_id, tty, modes != "0", program)

    def _paste(self, pane: _Pane, text: str, flags: str) -> None:
        """The text goes by standard input. tmux checks the program and pastes in a single step."""
        buffer = f"relay-{new_id()}"
        condition = f"#{{==:#{{pane_current_command}},{pane.program}}}"
        if flags:
            condition = f"#{{?pane_in_mode,0,{condition}}}"
        paste = f"paste-buffer -d {flags} -b {buffer} -t {pane.id} ; display-message -p pasted"
        choice = ("if-shell", "-F", "-t", pane.id, condition, paste, f"delete-buffer -b {buffer}")
        if self._run("load-buffer", "-b", buffer, "-", ";", *choice, stdin=text) != "pasted":
            raise RelayError(
                f"{pane.program} left the pane's foreground, so nothing was submitted."
            )

    def _wait_until_read(self, pane: _Pane, terminal: int) -> None:
        """Return once the program has read everything, and then had a moment to itself."""
        quiet_since = time.monotonic()

        def settled() -> bool:
            nonlocal quiet_since
            if _unread(terminal):
                quiet_since = time.monotonic()
            return time.monotonic() - quiet_since >= ENTER_SECONDS

        if not self._wait(settled, READ_SECONDS + ENTER_SECONDS, every=_LOOK_SECONDS):
            raise RelayError(
                f"{pane.program} is not reading its input, so the paste was withdrawn."
            )

    def _wait(self, condition: Callable[[], bool], seconds: float, *, every: float) -> bool:
        give_up = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > give_up:
                return False
            if self.stop.wait(every):
                raise Stopped("relay is stopping.")
        return True

    def _run(self, *arguments: str, stdin: str = "") -> str:
        socket = ("-S", str(self.hook.socket)) if self.hook.socket else ()
        done = run_program(
            self.rt.settings,
            self.rt.environ,
            ["tmux", "-u", *socket, *arguments],
            stdin=stdin.encode(),
            timeout=_TMUX_SECONDS,
        )
        if done.code != 0:
            raise RelayError(f"tmux {done.problem()}. Check the hook's tmux and socket.")
        return done.stdout.decode(errors="replace").strip()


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
