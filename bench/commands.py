"""Everyday commands with a daemon, as whole processes, beside the release's."""

from functools import partial

from bench.harness import QUICK, both_versions, medians, ms, send_many, start, table, timed
from relay.sandbox.machine import Machine
from relay.sandbox.telegram import Simulator

COMMANDS = {
    "send": ("send", "--again", "macbook", "wsl", "알림", "hello"),
    "status": ("status",),
    "show": ("show", "ID"),
    "history": ("history",),
    "agents": ("agents",),
    "board": ("board",),
    "notify create": ("notify", "create", "--title", "Backup finished", "--no-push"),
    "notify recent": ("notify", "recent"),
}


def fill(machine: Machine) -> str:
    """Give the commands a screenful to show, and return a message's id."""
    start(machine)
    send_many(machine, 30, "nightly build finished. 배포를 시작합니다:")
    for number in range(5):
        machine.ok("board", "post", "--title", f"일 {number}", stdin="make test")
    return machine.ok("send", "macbook", "wsl", "명령", "make test")


def run(machine: Machine, words: list[str], _round: int) -> float:
    return timed(machine, *machine.program, *words)


def main() -> None:
    rows = []
    with both_versions(partial(Simulator, flood_limits=False)) as fleets:
        ours, released = (machines[0] for _, machines in fleets)
        ids = {machine: fill(machine) for machine in (ours, released)}
        for name, words in COMMANDS.items():
            rivals = {
                machine.home: partial(run, machine, [its_id if w == "ID" else w for w in words])
                for machine, its_id in ids.items()
            }
            now, release = medians(rivals, 5 if QUICK else 21).values()
            rows.append((f"`{name}`", ms(now), ms(release), f"{now / release:.2f}"))
    table(("Command", "Now", "The release", "Ratio"), rows)
