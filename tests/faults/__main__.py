"""Exit 0 if every promise held and every fault struck, and 1 otherwise."""

import argparse
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from tests.faults import clocks

FULL, SHORT = 10_000, 400


def parse_options():
    parser = argparse.ArgumentParser(
        "python -m tests.faults", description="Four daemons exchange messages under faults."
    )
    add = parser.add_argument
    add(
        "--messages", type=int, metavar="N", help=f"how many must exit 0 ({FULL:,}; short: {SHORT})"
    )
    add("--rate", type=int, default=20, metavar="R", help="at most so many sends a second (20)")
    add("--seed", type=int, default=1, metavar="S", help="seeds the faults and the traffic (1)")
    add("--short", action="store_true", help="every fault at least once, in about two minutes")
    add("--sabotage", action="store_true", help="acknowledge before committing; this must fail")
    add("--no-mount", action="store_true", help="fill disks as a user without root would")
    add("--keep", action="store_true", help="keep the run's folder even if it passes")
    options = parser.parse_args()
    if options.messages is None:
        options.messages = SHORT if options.short else FULL
    if min(options.messages, options.rate) < 1:
        parser.error("--messages and --rate must be at least 1")
    if sys.platform != "linux":
        parser.error("the fault run needs Linux, to fill a disk")
    return options


def main():
    options = parse_options()
    clocks.install()
    from tests.faults import devices, ledger, orders, report
    from tests.faults.run import Run
    from tests.faults.world import World
    from tests.machines import FORKS
    from tests.release.released import NoHistory, release_folder

    try:
        release_folder()
    except NoHistory as absent:
        print(f"SKIPPED, since one device runs the release: {absent}")
        return 0
    folder = Path(tempfile.mkdtemp(prefix="relay-faults-"))
    os.environ.update(HOME=str(folder), PYTHONPATH=devices.TREE)
    FORKS.set_forkserver_preload(["tests.faults.preload"])
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"Running in {folder}", flush=True)
    with World(folder, options) as world:
        world.build()
        run = Run(world)
        verdicts = ledger.classify(world.ledger, run.perform())
        report.print_report(run, verdicts)
        passed = not world.troubles and all(v in ledger.SOUND for v, _ in verdicts.values())
        passed &= all(orders.judge(order)[0] in orders.SOUND for order in world.orders.all())
        if not passed or options.keep:
            report.save_evidence(run, verdicts)
    if passed and not options.keep:
        shutil.rmtree(folder)
    else:
        print(f"The ledger, the timeline and each device's state are in {folder}")
    print("PASSED" if passed else "FAILED")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
