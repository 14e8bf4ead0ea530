"""What `relay run` adds to a command, beside a `send`, and its memory under a flood of output."""

import subprocess
import time

import psutil

from bench.harness import QUICK, RELAY, fleet, medians, ms, start, table, timed
from relay.sandbox.machine import Machine
from relay.sandbox.telegram import Simulator

MEBIBYTE = 1 << 20


def peak_while_passing(machine: Machine, size: int) -> tuple[float, float]:
    """Return the wrapper's peak memory in MiB once `size` bytes have passed, and the seconds."""
    # The command then waits for its input to end, which keeps the wrapper there to be measured.
    words = "run", "--", "sh", "-c", f"yes | head -c {size}; cat"
    began = time.perf_counter()
    with machine.spawn(*words, stderr=subprocess.DEVNULL) as wrapper:
        left, peak = size, 0
        while left:
            left -= len(wrapper.stdout.read(min(left, MEBIBYTE)))
            peak = max(peak, psutil.Process(wrapper.pid).memory_info().rss)
        return peak / MEBIBYTE, time.perf_counter() - began


def main() -> None:
    with fleet(Simulator(flood_limits=False)) as (macbook, wsl, _):
        start(macbook, wsl)
        rivals = {
            "bare": lambda _: timed(macbook, "true"),
            "wrapped": lambda _: timed(macbook, RELAY, "run", "--", "true"),
            "send": lambda n: timed(macbook, RELAY, "send", "macbook", "wsl", "알림", n),
        }
        bare, wrapped, send = medians(rivals, 11 if QUICK else 101).values()
        added = wrapped - bare
        table(("`run` adds", "A `send`", "Ratio"), [(ms(added), ms(send), f"{added / send:.2f}")])
        print()
        found = {size: peak_while_passing(macbook, size * MEBIBYTE) for size in (16, 1024)}
    rows = [
        (f"{size:,} MiB", f"{peak:.1f} MiB", f"{peak / found[16][0]:.2f}", f"{seconds:.1f} s")
        for size, (peak, seconds) in found.items()
    ]
    table(("Output", "Peak memory", "Ratio", "Time"), rows)
