"""Stands in for an agent's terminal program: it shows an input, and records the keys that it gets.

It reads nothing while the file `busy` exists, and exits once the file `quit` does. While
`ask-after-paste` exists, a paste makes it show a question in place of its input.
"""

import os
import select
import termios
import time
import tty
from pathlib import Path

BEGIN, END = b"\x1b[200~", b"\x1b[201~"


def picture(keys):
    if END in keys and Path("ask-after-paste").exists():
        return b"Delete everything?\r\n> 1. Yes\r\n  2. No"
    text = keys.replace(BEGIN, b"").replace(END, b"")
    return b"> " + (b"[Pasted text]" if len(text) > 1000 else text.replace(b"\n", b"\r\n  "))


before, keys, shown = termios.tcgetattr(0), b"", None
tty.setraw(0)
os.write(1, b"\x1b[?2004h")
with Path("typed").open("ab", buffering=0) as typed:
    while not Path("quit").exists():
        if shown != (shown := picture(keys)):
            os.write(1, b"\x1b[H\x1b[2Jagent is ready\r\n" + shown)
        if select.select([0], [], [], 0.05)[0] and not Path("busy").exists():
            typed.write(data := os.read(0, 1 << 16))
            keys = (keys + data).rpartition(b"\r")[2]
        else:
            time.sleep(0.01)
termios.tcsetattr(0, termios.TCSANOW, before)
