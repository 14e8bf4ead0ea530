"""`relay run`, `relay ping` and `relay checks`."""

import os
from typing import Any

import click

from relay import wrapper
from relay.errors import RelayError
from relay.faces.cli.session import Session, json_option, pass_session
from relay.features.checks.operations import list_checks, ping_check, report_run


# `wrapper.command_in` must know these options, so that the launcher can find the command.
@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--name", help="The notification's title. By default it is the command.")
@click.option("--only-failure", is_flag=True, help="Log nothing if it succeeds.")
@click.option("--check", metavar="NAME", help="Report to this check, and log nothing else.")
@click.option("--ended", is_flag=True, hidden=True, help="It has run; standard input says how.")
@click.argument("command", nargs=-1, required=True)
@pass_session
def run(
    session: Session, /, command: tuple[str, ...], name: str | None, ended: bool, **fields: Any
) -> None:
    """Run a command, and log how it ended with the end of its output.

    Its input, output, signals and exit code pass through: relay run -- make deploy
    """
    if ended:
        ending = wrapper.Termination.unpack(session.console.read_bytes("the ending"))
    else:
        ending = wrapper.run([os.fsencode(word) for word in command])
    # An argument may be a file's name, in any encoding.
    name, *words = (os.fsencode(word).decode(errors="replace") for word in (name or "", *command))
    try:
        session.run(report_run, command=words, name=name, ending=ending, **fields)
    except RelayError as error:
        session.console.warn(f"the run was not logged: {error}")
    raise click.exceptions.Exit(ending.code)


@click.command()
@click.argument("name")
@click.option("--fail", is_flag=True, help="Report a failure.")
@json_option
@pass_session
def ping(session: Session, name: str, fail: bool, as_json: bool) -> None:
    """Tell a check that its job has run."""
    pinged = session.run(ping_check, name=name, fail=fail)
    if as_json:
        session.console.json(pinged)


@click.command()
@json_option
@pass_session
def checks(session: Session, as_json: bool) -> None:
    """List the checks and the always-on devices, with their states."""
    found, console = session.run(list_checks, everywhere=not session.on).checks, session.console
    rows = [
        (each.name, each.state, last, each.expected, each.watcher)
        for each in found
        for last in [session.local(each.last_ping) if each.last_ping else "never"]
    ]
    if as_json:
        for each in found:
            console.json(each)
    elif rows:
        console.table(("CHECK", "STATE", "LAST PING", "EXPECTED", "WATCHER"), rows)
    else:
        console.err("No checks. Add one to [[checks]] in relay.toml.")
