"""Both daemons' memory while 100,000 messages are sent, carried and taken through them."""

import os
import subprocess

from bench.harness import fleet, mebibytes, send_many, start, table
from relay.sandbox.machine import eventually
from relay.sandbox.telegram import Simulator
from tests.cable import Cable

BATCH, BATCHES = 20_000, 5
# Syncs would make it longer, and change nothing in a daemon's memory.
IN_MEMORY = "/dev/shm" if os.path.isdir("/dev/shm") else None


def main() -> None:
    rows, telegram = [], Simulator()
    # On a slow cable each parcel carries many messages, which is what makes this quick.
    with fleet(telegram, IN_MEMORY) as (macbook, wsl, _), Cable(wsl.port, round_trip=2) as cable:
        macbook.set(RELAY_DEVICES__WSL__URL=cable.url)
        start(macbook, wsl)

        def all_are_taken() -> bool:
            statuses = [machine.one("status", "--json") for machine in (macbook, wsl)]
            return not any(status["peers"][0]["backlog"] + status["untaken"] for status in statuses)

        with wsl.spawn("recv", "--follow", stdout=subprocess.DEVNULL) as reader:
            for batch in range(1, BATCHES + 1):
                send_many(macbook, BATCH, f"batch {batch}")
                eventually(all_are_taken, 600)
                sizes = (f"{mebibytes(machine):.0f} MiB" for machine in (macbook, wsl))
                rows.append((f"{batch * BATCH:,}", *sizes))
            reader.kill()
    table(("After", "The sender", "The receiver"), rows)
