"""What a daemon costs while it has two peers and nothing to do, beside the release's."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from bench.harness import QUICK, both_versions, compared, cpu_seconds, mebibytes, start, table
from relay.sandbox.telegram import Simulator


@contextmanager
def watched() -> Iterator[None]:
    """Watch while the other benchmarks run, and for at least `IDLE_MINUTES`."""
    least = float(os.environ.get("IDLE_MINUTES", 1 if QUICK else 2)) * 60
    with both_versions(Simulator) as fleets:
        for _, machines in fleets:
            start(*machines)
        time.sleep(5)

        def spent() -> list[tuple[float, int]]:
            return [
                (cpu_seconds(machines[0]), telegram.count("editMessageMedia", "macbook"))
                for telegram, machines in fleets
            ]

        before, began = spent(), time.monotonic()
        yield
        print("\n## idle\n", flush=True)
        time.sleep(max(0, began + least - time.monotonic()))
        seconds, pairs = time.monotonic() - began, [*zip(spent(), before, strict=True)]
        shares = [(now[0] - then[0]) / seconds for now, then in pairs]
        edits = [now[1] - then[1] for now, then in pairs]
        sizes = [mebibytes(machines[0]) for _, machines in fleets]
    rows = [
        compared("Memory", *sizes),
        ("Of a core", *(f"{share:.2%}" for share in shares), f"{shares[0] / shares[1]:.2f}"),
        (f"Edits in {seconds / 60:.0f} minutes", *edits, ""),
    ]
    table(("An idle daemon", "Now", "The release", "Ratio"), rows)
