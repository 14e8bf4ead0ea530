"""`init`, `doctor` and `config`."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from relay.faces.cli.prompts import ask
from relay.faces.cli.session import DURATION, Session, json_option, pass_session
from relay.features.setup.listing import shown
from relay.features.setup.operations import settings as operations
from relay.protocol.devices import BUILT_IN


def _device_names(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    return [device.name for device in BUILT_IN if device.name.startswith(start)]


@click.command()
@click.argument("device", required=False, shell_complete=_device_names)
@click.option(
    "--env-file",
    type=click.Path(path_type=Path),
    help="An env file that has the tokens. It is read in place, and never changed.",
)
@click.option("--chat-id", metavar="ID", help="Where lines go: your user id, or a group's id.")
@click.option("--owner-id", type=int, metavar="ID", help="Your user id, if lines go to a group.")
@click.option(
    "--listen",
    type=click.Choice(["auto", "true", "false"]),
    help="Whether the daemon polls this device's bot. `auto` yields to Claude Code's plugin.",
)
@click.option("-y", "--yes", "--no-input", "unattended", is_flag=True, help="Ask nothing.")
@click.option("--force", is_flag=True, help="Replace values that relay.toml already has.")
@pass_session
def init(session: Session, /, unattended: bool, **fields: Any) -> None:
    """Set this machine up.

    DEVICE is a name of your choice, such as laptop, or the built-in macbook, wsl or macmini.
    It uses the tokens in ~/.claude/channels/telegram/.env or --env-file, and asks for those that
    are missing. Unattended, it takes them from TELEGRAM_BOT_TOKEN_<DEVICE> in the environment: no
    option takes a token, since other users can read a command line.

    For a second machine, `relay invite` and `relay join` are quicker.
    """
    converse(session, session.console.out, may_ask=not unattended)
    report(session, session.run(operations.init, **fields))


def converse(session: Session, tell: Callable[[str], None], *, may_ask: bool = True) -> None:
    """Let the session's operations talk to the person at the terminal."""
    session.context = replace(session.context, tell=tell)
    if may_ask:
        session.context = replace(session.context, ask=partial(ask, session.console))


def report(session: Session, done: operations.Initialised) -> None:
    session.console.out(
        f"This is {done.device}{'' if done.written else ', and nothing needed changing'}. "
        "Next: `relay service install`, then `relay doctor --live`."
    )
    session.rt.refresh_settings()
    if not session.rt.settings.peers:
        session.console.out("To bring another machine in: `relay invite NAME`.")


@click.command()
@click.option("--live", is_flag=True, help="Also post, pin, edit and time each lane, then tidy up.")
@click.option("--wait", type=DURATION, help="With --live: how long each test may take (30 s).")
@json_option
@pass_session
def doctor(session: Session, live: bool, wait: float | None, as_json: bool) -> None:
    """Find what is wrong, and say how to mend it.

    Without --live it sends nothing. Exit 1 if any check fails; warnings do not count.
    """
    console = session.console
    # Another device's findings come all at once, and this one's as they are made.
    is_streamed = not as_json and session.on is None
    if is_streamed:
        session.context = replace(session.context, tell=console.out)
    if console.stdin_is_terminal and console.stderr_is_terminal:
        session.context = replace(session.context, ask=partial(ask, console))
    found = session.run(operations.doctor, live=live, wait=wait)
    if as_json:
        console.json(found)
    else:
        for check in () if is_streamed else found.checks:
            console.out(check.line())
        count = Counter(check.status for check in found.checks)
        console.out(
            f"\n{count['ok']} ok, {count['warn']} to look at, {count['fail']} failed, "
            f"{count['skip']} skipped."
        )
    if not found.ok:
        raise click.exceptions.Exit(1)


@click.command()
@json_option
@pass_session
def config(session: Session, as_json: bool) -> None:
    """Show every setting in force, and where it came from.

    Secrets are masked. A token is shown as a fingerprint, to compare between devices.
    """
    found, console = session.run(operations.config), session.console
    if as_json:
        console.json(found)
        return
    console.out(f"Settings are in {found.config_folder}, and state is in {found.state_folder}.")
    by_origin: dict[str, list[str]] = {origin: [] for origin in found.origins}
    for setting in found.settings:
        by_origin.setdefault(setting.origin, []).append(f"{setting.name} = {shown(setting.value)}")
    for origin, lines in by_origin.items():
        if lines:
            console.out("\n  ".join([f"\nFrom {origin}:", *lines]))
