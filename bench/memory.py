"""Both daemons' memory while many messages are sent, carried and taken, beside the release's."""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from bench.harness import QUICK, compared, fleet, mebibytes, send_many, start, table
from relay.sandbox.machine import eventually
from relay.sandbox.telegram import Simulator
from tests.cable import Cable

BATCH, BATCHES = 2_000 if QUICK else 20_000, 5
# Syncs would make it longer, and change nothing in a daemon's memory.
IN_MEMORY = "/dev/shm" if os.path.isdir("/dev/shm") else None


def sizes(*, released: bool) -> dict[str, float]:
    found = {}
    with (
        fleet(Simulator(), IN_MEMORY, released=released) as (macbook, wsl, _),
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
                    for role, machine in {"sender": macbook, "receiver": wsl}.items():
                        found[f"The {role}, after {batch * BATCH:,}"] = mebibytes(machine)
            finally:
                reader.kill()
    return found


def main() -> None:
    with ThreadPoolExecutor() as pool:
        now, then = pool.map(lambda released: sizes(released=released), (False, True))
    rows = [compared(what, size, then[what]) for what, size in now.items()]
    table(("Resident memory", "Now", "The release", "Ratio"), rows[::2] + rows[1::2])
