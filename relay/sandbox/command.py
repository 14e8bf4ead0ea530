"""`relay demo`."""

import shlex
import signal
import sys
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from relay.faces.cli.console import Console
from relay.faces.cli.session import Session, pass_session

if TYPE_CHECKING:
    from relay.sandbox.machine import Machine
    from relay.sandbox.telegram import Simulator


@click.command()
@click.option(
    "--keep", is_flag=True, help="Leave it running, to try the page and commands, until Ctrl-C."
)
@pass_session
def demo(session: Session, keep: bool) -> None:
    """See relay work, with no account and no settings.

    Three real daemons run in a scratch folder, and talk through a simulated Telegram.
    """
    from relay.sandbox import busy_day, tour
    from relay.sandbox.machine import Machine
    from relay.sandbox.telegram import Simulator

    # However this ends, the daemons and their folder must go.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="relay-demo-")))
        telegram = stack.enter_context(Simulator())
        machines = [Machine(name, scratch / name, telegram) for name in telegram.bots]
        for machine in machines:
            stack.callback(_end, machine)
        tour.run(session.console, telegram, *machines)
        if keep:
            session.console.out("\nAdding a busy day's work, for the page…")
            busy_day.fill(stack, *machines)
            _keep(session.console, telegram, machines)


def _end(machine: "Machine") -> None:
    """Killing a daemon would leave its hooks' programs running."""
    if machine.daemon is not None:
        machine.stop()


def _keep(console: Console, telegram: "Simulator", machines: "list[Machine]") -> None:
    console.out("\nStill running, until Ctrl-C. Paste this into another terminal:\n")
    for machine in machines:
        place = f"HOME={shlex.quote(str(machine.home))} RELAY_HOME={shlex.quote(str(machine.home))}"
        program = f"{shlex.quote(sys.executable)} -m relay"
        console.out(f'  on_{machine.name}() {{ env -i LANG=C.UTF-8 {place} {program} "$@"; }}')
    console.out("  on_macbook send macbook wsl 알림 hello && on_wsl recv --wait 10")
    console.out("\nEach device has a page, and macmini's has the books:\n")
    for machine in machines:
        console.out(f"  {machine.name}: {machine.ok('web', '--no-open')}")
    console.out("\n`on_wsl web` gives a new link. New lines show here:\n")
    shown = {name: len(telegram.lines(name)) for name in telegram.bots}
    while not threading.Event().wait(0.3):
        for name, count in shown.items():
            for line in telegram.lines(name)[count:]:
                console.out(f"  {name}'s chat: {line}")
                shown[name] += 1
