"""`retry`, `cancel`, `stop`, `pause` and `resume`."""

import click

from relay.faces.cli.session import Session, json_option, pass_session
from relay.features.messages.commands.send import print_sent
from relay.features.messages.operations import control as operations
from relay.operations.models import Result

id_argument = click.argument("message_id", metavar="ID")


@click.command()
@id_argument
@click.option("--with", "heir", metavar="ADDRESS", help="Hand it over to this agent.")
@json_option
@pass_session
def retry(session: Session, message_id: str, heir: str | None, as_json: bool) -> None:
    """Send a FAILED message again, or have a stalled 명령 go on. Either keeps its id."""
    done = session.run(operations.retry, id=message_id, heir=heir)
    if done.worker:
        session.console.err(f"Asked {done.worker} to go on with it. `relay show` follows it.")
    elif done.asked:
        session.console.err(f"Asked {done.asked}, which sent it, to send it again.")
    print_sent(session, done.message, as_json)


@click.command()
@id_argument
@json_option
@pass_session
def cancel(session: Session, message_id: str, as_json: bool) -> None:
    """Withdraw a message that nobody has taken."""
    done = session.run(operations.cancel, id=message_id)
    if as_json:
        session.console.json(done.message)
    elif done.asked:
        session.console.out(
            f"Asked {done.asked} to cancel {done.message.id}. It will, unless someone there has "
            "taken it; `relay show` tells."
        )
    else:
        session.console.out(f"Cancelled {done.message.id}.")


@click.command()
@id_argument
@json_option
@pass_session
def stop(session: Session, message_id: str, as_json: bool) -> None:
    """Stop the work on a 명령, even if it has begun.

    An agent's turn is interrupted, and a hook's program gets SIGTERM. `relay wait ID` returns
    once the work has stopped.
    """
    _report(session, session.run(operations.stop, id=message_id), as_json)


@click.command()
@json_option
@pass_session
def pause(session: Session, as_json: bool) -> None:
    """Wake no agent and run no hook, on any device, until `relay resume`.

    Messages go on being stored, and work that has begun goes on.
    """
    _report(session, session.run(operations.pause), as_json)


@click.command()
@json_option
@pass_session
def resume(session: Session, as_json: bool) -> None:
    """Undo `relay pause`, and release the messages that the brake holds."""
    _report(session, session.run(operations.resume), as_json)


def _report(session: Session, result: Result, as_json: bool) -> None:
    if as_json:
        session.console.json(result)
    else:
        session.console.out(str(result))
