"""What the benchmarks share: pretend machines, fair timing, and tables."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from relay.sandbox.machine import Machine, eventually
from relay.sandbox.telegram import Simulator
from tests.release.released import ReleasedMachine, release_folder

# The installed command, as users run it.
RELAY = str(Path(sys.executable).with_name("relay"))
# Fewer rounds and shorter waits.
QUICK = "--quick" in sys.argv


@contextmanager
def fleet(
    telegram: Simulator, under: str | None = None, *, released: bool = False
) -> Iterator[list[Machine]]:
    """Run the simulator, and give a machine for each of its bots. No daemon runs yet."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=under)))
        stack.enter_context(telegram)
        kind = ReleasedMachine if released else Machine
        machines = [kind(name, scratch / name, telegram) for name in telegram.bots]
        for machine in machines:
            machine.program = machine.program if released else (RELAY,)
            # The development tools bring setuptools, which otherwise slows every start of Python.
            machine.env["SETUPTOOLS_USE_DISTUTILS"] = "stdlib"
            stack.callback(machine.kill)
        yield machines


@contextmanager
def both_versions(
    simulate: Callable[[], Simulator],
) -> Iterator[list[tuple[Simulator, list[Machine]]]]:
    """Give a fleet of this version and one of the release, each with a simulator of its own."""
    ours, theirs = simulate(), simulate()
    with fleet(ours) as machines, fleet(theirs, released=True) as released:
        yield [(ours, machines), (theirs, released)]


def start(*machines: Machine) -> None:
    """Start the daemons, and wait until each has written its mailbox and read the others'."""
    for machine in machines:
        machine.launch()
    for machine in machines:
        machine.start()

    def is_ready(machine: Machine) -> bool:
        status = machine.one("status", "--json")
        seen = {peer["name"] for peer in status["peers"] if peer["last_seen"]}
        has_written = status["parts"].get("mailbox", {}).get("last_success")
        return bool(has_written) and seen >= {m.name for m in machines if m is not machine}

    for machine in machines:
        eventually(lambda machine=machine: is_ready(machine), 180)


def timed(machine: Machine, *command: object) -> float:
    """Return the seconds that a whole process takes on a machine. It must succeed."""
    began = time.perf_counter()
    done = subprocess.run(list(map(str, command)), env=machine.env, capture_output=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} exited {done.returncode}: {done.stderr.decode()}")
    return time.perf_counter() - began


def medians(rivals: Mapping[str, Callable[[int], float]], rounds: int) -> dict[str, float]:
    """Let the rivals take turns, so that noise falls on all alike. The first round is a warm-up."""
    samples = [[run(number) for run in rivals.values()] for number in range(rounds + 1)][1:]
    return dict(zip(rivals, map(statistics.median, zip(*samples, strict=True)), strict=True))


def send_many(machine: Machine, count: int, label: str) -> None:
    """Queue notices for wsl through the daemon's socket, without starting a process for each."""
    source = [str(release_folder())] * isinstance(machine, ReleasedMachine)
    program = (
        f"import sys; sys.path[:0] = {source}; from relay.launcher import run\n"
        f"for number in range({count}):\n"
        f"    words = ['send', '--queue', 'macbook', 'wsl', '알림', f'{label} {{number}}']\n"
        "    assert run([word.encode() for word in words]) == 0"
    )
    timed(machine, sys.executable, "-c", program)


def cpu_seconds(machine: Machine) -> float:
    return sum(psutil.Process(machine.daemon.pid).cpu_times()[:2])


def mebibytes(machine: Machine) -> float:
    return psutil.Process(machine.daemon.pid).memory_info().rss / (1 << 20)


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.0f} ms"


def compared(what: str, now: float, then: float) -> tuple[str, ...]:
    """Return a table's row for two sizes in MiB."""
    return what, f"{now:.0f} MiB", f"{then:.0f} MiB", f"{now / then:.2f}"


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
