"""Stands in for a program's menu: it shows the file `picture`, and records the keys it gets."""

import os
import select
import tty
from pathlib import Path

tty.setraw(0)
shown, keys = None, Path("keys")
keys.write_bytes(b"")
while not Path("quit").exists():
    picture = Path("picture").read_bytes() + b"\n%d keys" % keys.read_bytes().count(b" ")
    if shown != (shown := picture):
        os.write(1, b"\x1b[H\x1b[2J" + picture.replace(b"\n", b"\r\n"))
    if select.select([0], [], [], 0.05)[0]:
        keys.write_bytes(keys.read_bytes() + os.read(0, 100) + b" ")
