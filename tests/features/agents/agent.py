"""Stands in for an agent's terminal program: it asks for bracketed pastes, and records its input.

It reads nothing while the file `busy` exists, and exits once the file `quit` does.
"""

import os
import select
import termios
import time
import tty
from pathlib import Path

before = termios.tcgetattr(0)
tty.setraw(0)
os.write(1, b"\x1b[?2004hagent is ready")
with Path("typed").open("ab", buffering=0) as typed:
    while not Path("quit").exists():
        if select.select([0], [], [], 0.05)[0] and not Path("busy").exists():
            typed.write(os.read(0, 1 << 16))
        else:
            time.sleep(0.01)
termios.tcsetattr(0, termios.TCSANOW, before)
