"""`relay init`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from relay.faces.cli.prompts import ask
from relay.faces.cli.session import Session, pass_session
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
