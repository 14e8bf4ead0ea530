"""`relay init`."""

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

    DEVICE is macbook, wsl, macmini, or one from relay.toml. It uses the tokens in
    ~/.claude/channels/telegram/.env or --env-file, and asks for those that are missing.
    Unattended, it takes them from TELEGRAM_BOT_TOKEN_<DEVICE> in the environment: no option takes
    a token, since other users can read a command line.
    """
    console = session.console
    session.context = replace(session.context, tell=console.out)
    if not unattended:
        session.context = replace(session.context, ask=partial(ask, console))
    done = session.run(operations.init, **fields)
    console.out(
        f"This is {done.device}{'' if done.written else ', and nothing needed changing'}. "
        "Next: `relay service install`, then `relay doctor --live`."
    )
