"""Every benchmark in one run, or those that are named: `python -m bench [NAME...]`."""

import importlib
import os
import platform
import sys
import time
from contextlib import nullcontext

from bench import idle

NAMES = ("send", "lanes", "backlog", "idle", "memory", "history", "board", "inbox")
NAMES += ("notifications", "mail")

names, sys.argv[1:] = sys.argv[1:] or NAMES, []
if unknown := set(names) - set(NAMES):
    sys.exit(f"No benchmark is named {unknown.pop()}. Known: {', '.join(NAMES)}.")
print(f"Python {platform.python_version()}, {platform.system()}, {os.cpu_count()} cores")
with idle.watched() if "idle" in names else nullcontext():
    for name in (name for name in names if name != "idle"):
        print(f"\n## {name}\n", flush=True)
        started = time.monotonic()
        importlib.import_module(f"bench.{name}").main()
        print(f"\n({time.monotonic() - started:.0f} s)", flush=True)
