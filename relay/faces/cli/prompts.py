"""Questions to whoever runs a command."""

import termios
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from relay.errors import RelayError
from relay.faces.cli.console import Console
from relay.protocol.text import for_terminal

LONGEST_ANSWER = 4096


def ask(console: Console, question: str, hidden: bool) -> str | None:
    """Return a line of standard input, or None at its end."""
    with _no_echo() if hidden and console.stdin_is_terminal else nullcontext():
        console.write_err(for_terminal(question).encode(errors="replace"))
        typed = b""
        while not typed.endswith(b"\n") and (byte := console.read_in(1)):
            typed += byte
            if len(typed) > LONGEST_ANSWER:
                raise RelayError("that answer is far too long. Give one short line.")
    if hidden or not console.stdin_is_terminal or not typed:
        console.write_err(b"\n")
    return typed.decode(errors="replace") if typed else None


@contextmanager
def _no_echo() -> Iterator[None]:
    usual, quiet = termios.tcgetattr(0), termios.tcgetattr(0)
    quiet[3] &= ~termios.ECHO
    termios.tcsetattr(0, termios.TCSADRAIN, quiet)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, usual)
