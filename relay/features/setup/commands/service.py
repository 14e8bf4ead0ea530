"""`relay service …`."""

import sys
from itertools import chain

import click

from relay.errors import UsageError
from relay.faces.cli.session import DURATION, Session, json_option, pass_session
from relay.features.setup.operations import service as operations
from relay.features.setup.service import logs as log_file
from relay.features.setup.service.control import MANAGERS

_NATIVE = "native"
_wait_option = click.option("--wait", type=DURATION, help="How long the daemon may take (60 s).")


@click.group()
def service() -> None:
    """Keep the daemon running, under launchd or systemd."""


@service.command()
@click.option(
    "--print",
    "manager",
    type=click.Choice([*MANAGERS, _NATIVE]),
    is_flag=False,
    flag_value=_NATIVE,
    help="Only print the file, by default for this system's manager.",
)
@_wait_option
@pass_session
def install(session: Session, manager: str | None, wait: float | None) -> None:
    """Check the settings, and run the daemon now and at every login.

    Run it again after PATH has changed, or relay has moved.
    """
    if manager == _NATIVE:
        manager = "launchd" if sys.platform == "darwin" else "systemd"
    if manager is not None:
        session.console.out(session.run(operations.service_file, manager=manager).text.rstrip("\n"))
        return
    started = session.run(operations.install_service, wait=wait)
    session.console.out(f"Installed {started.file}.")
    _report(session, started)


@service.command()
@pass_session
def uninstall(session: Session) -> None:
    """Stop the service and remove it. Settings and messages stay."""
    file = session.run(operations.uninstall_service).file
    done = f"Removed {file}. Settings and messages stay."
    session.console.out(done if file else "The service was not installed.")


@service.command()
@_wait_option
@pass_session
def start(session: Session, wait: float | None) -> None:
    """Start the service, and wait until the daemon answers."""
    _report(session, session.run(operations.start_service, wait=wait))


@service.command()
@_wait_option
@pass_session
def restart(session: Session, wait: float | None) -> None:
    """Stop the service and start it again. After an upgrade, use `install` instead."""
    _report(session, session.run(operations.restart_service, wait=wait))


@service.command()
@pass_session
def stop(session: Session) -> None:
    """Stop the service until `start`, or the next login."""
    session.run(operations.stop_service)
    session.console.out("Stopped. Messages for this device wait until `relay service start`.")


@service.command()
@json_option
@pass_session
def status(session: Session, as_json: bool) -> None:
    """Show whether the service runs and its daemon answers. Exit 1 unless both are so."""
    found = session.run(operations.service_status)
    if as_json:
        session.console.json(found)
    else:
        session.console.out("\n".join(check.line() for check in found.checks))
    if not found.ok:
        raise click.exceptions.Exit(1)


@service.command()
@click.option("-n", "--lines", type=int, help="How many of the newest lines to show (50).")
@click.option("-f", "--follow", is_flag=True, help="Go on showing new lines, until Ctrl-C.")
@json_option
@pass_session
def logs(session: Session, lines: int | None, follow: bool, as_json: bool) -> None:
    """Show the daemon's log."""
    if follow and session.on:
        raise UsageError("--follow works only on this device. Leave it out, or --on.")
    later = log_file.follow(session.rt.paths.log, session.console.gone) if follow else ()
    for line in chain(session.run(operations.service_logs, lines=lines).lines, later):
        session.console.out(line if as_json else log_file.readable(line, session.local))


def _report(session: Session, started: operations.Started) -> None:
    session.console.out(f"The daemon answers as {started.device} (pid {started.pid}).")
    for check in started.warnings:
        session.console.out(check.line())
