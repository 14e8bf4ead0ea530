"""Every benchmark in one run, or those that are named: `python -m bench [--quick] [NAME...]`."""

import importlib
import os
import platform
import sys
import time
from contextlib import nullcontext

from bench import idle

NAMES = ("send", "commands", "start", "idle", "lanes", "backlog", "traffic", "agents", "cards")
NAMES += ("run", "memory", "history", "board", "inbox", "page", "notifications", "mail")
NAMES += ("size", "footprint")
# These show how costs grow with the data, which takes much data. `--quick` runs them only by name.
LONG = ("memory", "history", "board", "inbox")

every = [name for name in NAMES if name not in LONG or "--quick" not in sys.argv]
names = [word for word in sys.argv[1:] if word != "--quick"] or every
if unknown := set(names) - set(NAMES):
    sys.exit(f"No benchmark is named {unknown.pop()}. Known: {', '.join(NAMES)}.")
print(f"Python {platform.python_version()}, {platform.system()}, {os.cpu_count()} cores")
with idle.watched() if "idle" in names else nullcontext():
    for name in (name for name in names if name != "idle"):
        print(f"\n## {name}\n", flush=True)
        started = time.monotonic()
        importlib.import_module(f"bench.{name}").main()
        print(f"\n({time.monotonic() - started:.0f} s)", flush=True)
