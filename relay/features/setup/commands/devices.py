"""`relay device …`, `relay invite` and `relay join`."""

import click

from relay.errors import UsageError
from relay.faces.cli.session import Session, pass_session
from relay.features.setup.commands.settings import converse, report
from relay.features.setup.operations import devices as operations


@click.group()
def device() -> None:
    """Add a device to this machine's settings, or remove one."""


@device.command()
@click.argument("name")
@click.option("--emoji", help="Its sign in a header. By default, a free one is picked.")
@pass_session
def add(session: Session, name: str, emoji: str | None) -> None:
    """Add a device, and say what to run on the others.

    It asks for the token of NAME's bot, unless TELEGRAM_BOT_TOKEN_<NAME> is set.
    """
    converse(session, session.console.out)
    added = session.run(operations.add, name=name, emoji=emoji)
    session.console.out(
        f"{_on_the_others(added)}\nFor {added.name} itself, `relay invite {added.name}` prints "
        "the code that `relay join` takes there."
    )


@device.command()
@click.argument("name")
@pass_session
def remove(session: Session, name: str) -> None:
    """Remove a device. Its open messages end FAILED."""
    converse(session, session.console.out)
    removed = session.run(operations.remove, name=name).name
    session.console.out(
        f"Removed {removed}. On each other machine, run: relay device remove {removed}\n"
        f"On {removed}, run: relay service uninstall\n"
        "It has every bot's token. If it was lost or given away, revoke them all in @BotFather."
    )


@click.command()
@click.argument("name", required=False)
@pass_session
def invite(session: Session, name: str | None) -> None:
    """Print the secret code by which a new machine joins.

    NAME is the new machine's. If it is not yet a device, it is added first.
    """
    console = session.console
    converse(session, console.err)
    invited = session.run(operations.invite, name=name)
    if invited.added:
        console.err(_on_the_others(invited.added))
    console.err(
        "Run `relay join` on the new machine, and paste this code. It is as secret as the "
        "tokens, which it holds, and it does not expire: do not send it through a chat or mail."
    )
    console.out(invited.code)


@click.command(options_metavar="[OPTIONS]")
@click.argument("misplaced", nargs=-1, metavar="")
@click.option("--device", metavar="NAME", help="Which device this is, if the code does not say.")
@click.option("--force", is_flag=True, help="Replace settings that this machine already has.")
@pass_session
def join(session: Session, misplaced: tuple[str, ...], device: str | None, force: bool) -> None:
    """Set this machine up from the code that `relay invite` printed.

    It asks for the code, or reads it from standard input.
    """
    if misplaced:
        raise UsageError(
            "the code is never an argument, since other users and your shell's history can read "
            "those. Run `relay join` alone, and paste it when asked. A name goes after --device."
        )
    converse(session, session.console.out)
    report(session, session.run(operations.join, device=device, force=force))


def _on_the_others(added: operations.Changed) -> str:
    return (
        f"{added.emoji} {added.name} is a device here. On each other machine that is already set "
        f"up, run: relay device add {added.name} --emoji {added.emoji}"
    )
