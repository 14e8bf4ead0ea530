"""Both daemons' memory while many messages are sent, carried and taken."""

import os
import subprocess
import time

from bench.harness import QUICK, fleet, mebibytes, send_many, start, table
from relay.sandbox.machine import eventually
from relay.sandbox.telegram import Simulator
from tests.cable import Cable

BATCH, BATCHES = 2_000 if QUICK else 20_000, 5
# Syncs would make it longer, and change nothing in a daemon's memory.
IN_MEMORY = "/dev/shm" if os.path.isdir("/dev/shm") else None


def main() -> None:
    sizes: dict[str, list[str]] = {"The sender": [], "The receiver": []}
    with (
        fleet(Simulator(), IN_MEMORY) as (macbook, wsl, _),
        # On a slow cable each parcel carries many messages, which is what makes this quick.
        Cable(wsl.port, round_trip=2) as cable,
    ):
        macbook.set(RELAY_DEVICES__WSL__URL=cable.url)
        start(macbook, wsl)

        def all_are_taken() -> bool:
            time.sleep(1)
            statuses = [machine.one("status", "--json") for machine in (macbook, wsl)]
            return not any(status["peers"][0]["backlog"] + status["untaken"] for status in statuses)

        with wsl.spawn("recv", "--follow", stdout=subprocess.DEVNULL) as reader:
            try:
                for batch in range(1, BATCHES + 1):
                    send_many(macbook, BATCH, f"batch {batch}")
                    eventually(all_are_taken, 600)
                    for row, machine in zip(sizes.values(), (macbook, wsl), strict=True):
                        row.append(f"{mebibytes(machine):.0f} MiB")
            finally:
                reader.kill()
    counts = (f"{batch * BATCH:,}" for batch in range(1, BATCHES + 1))
    table(("After", *counts), [(role, *row) for role, row in sizes.items()])
