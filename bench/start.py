"""A daemon's CPU time from its start until its first mailbox is pinned, beside the release's."""

from functools import partial

from bench.harness import QUICK, cpu_seconds, fleet, medians, table
from relay.sandbox.machine import eventually
from relay.sandbox.telegram import Simulator


def to_first_mailbox(released: bool, _round: int) -> float:
    with fleet(telegram := Simulator(), released=released) as (macbook, *_):
        macbook.launch()
        eventually(lambda: telegram.pinned("macbook"), 180)
        return cpu_seconds(macbook)


def main() -> None:
    rivals = {name: partial(to_first_mailbox, name == "release") for name in ("now", "release")}
    now, release = medians(rivals, 1 if QUICK else 5).values()
    row = ("CPU to the first mailbox", f"{now:.2f} s", f"{release:.2f} s", f"{now / release:.2f}")
    table(("Starting", "Now", "The release", "Ratio"), [row])
