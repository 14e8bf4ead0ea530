"""What a daemon costs while it has two peers and nothing to do."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from bench.harness import fleet, start, table
from relay.sandbox.telegram import Simulator

LIBRARIES = (
    "aiogram, aiohttp.web, aiohttp_socks, apscheduler.schedulers.asyncio, apsw, click, cronsim, "
    "dotenv, jsonschema, markdown_it, nacl.bindings, nh3, pydantic_settings, structlog, uvloop, "
    "watchfiles"
)


def mebibytes(pid: int) -> float:
    return psutil.Process(pid).memory_info().rss / (1 << 20)


def memory_of_libraries() -> float:
    program = f"import {LIBRARIES}; print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as process:
        process.stdout.readline()
        size = mebibytes(process.pid)
        process.communicate(b"\n")
    return size


@contextmanager
def watched() -> Iterator[None]:
    """Watch while the other benchmarks run, and for at least `IDLE_MINUTES`."""
    least, telegram = float(os.environ.get("IDLE_MINUTES", 2)) * 60, Simulator()
    with fleet(telegram) as machines:
        start(*machines)
        time.sleep(20)
        daemon = psutil.Process(machines[0].daemon.pid)

        def spent() -> tuple[float, int]:
            return sum(daemon.cpu_times()[:2]), telegram.count("editMessageMedia", "macbook")

        before, began = spent(), time.monotonic()
        yield
        print("\n## idle\n", flush=True)
        time.sleep(max(0, began + least - time.monotonic()))
        minutes = (time.monotonic() - began) / 60
        seconds, edits = (now - then for now, then in zip(spent(), before, strict=True))
        size, floor = mebibytes(daemon.pid), memory_of_libraries()
    headings = ("Minutes", "Of a core", "Edits", "Memory", "Its libraries alone", "Ratio")
    row = (f"{minutes:.0f}", f"{seconds / minutes / 60:.2%}", edits)
    table(headings, [(*row, f"{size:.0f} MiB", f"{floor:.0f} MiB", f"{size / floor:.2f}")])
