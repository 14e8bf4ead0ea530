"""`recv` and `wait`."""

import time
from contextlib import closing

import click

from relay.cli.console import OutputLost
from relay.cli.session import DURATION, Session, json_option, pass_session
from relay.errors import CommandFailed, TimedOut
from relay.messaging import reading
from relay.operations import receiving
from relay.operations.views import MessageView
from relay.protocol.ids import is_id


@click.command()
@click.option("--wait", type=DURATION, help="Wait for a message; exit 124 if none comes.")
@click.option("--all", "every", is_flag=True, help="Take every message that is waiting.")
@click.option("--peek", is_flag=True, help="Look without taking.")
@click.option("--follow", is_flag=True, help="Keep taking messages as they arrive.")
@click.option("--type", "types", multiple=True, metavar="TYPE", help="Only this type.")
@click.option("--from", "senders", multiple=True, metavar="DEVICE", help="Only from this device.")
@json_option
@pass_session
def recv(
    session: Session,
    wait: float | None,
    every: bool,
    peek: bool,
    follow: bool,
    types: tuple[str, ...],
    senders: tuple[str, ...],
    as_json: bool,
) -> None:
    """Take the oldest message that has arrived for this device.

    Each message goes to one reader, once. Answer a 명령 with `relay reply ID TEXT`.
    """
    console = session.console
    # A daemon printed these for this same call, and died before it could record that.
    printed = [receipt for receipt in console.receipts if is_id(receipt)]
    for message_id in () if peek else printed:
        reading.take(session.rt, message_id)
    if printed and not (every or follow):
        return
    if (wait or follow) and not session.rt.daemon_is_running():
        console.warn("no daemon is running here, so nothing can arrive from other devices.")
    left = 0 if printed or not wait else min(wait, wait + session.context.started - time.time())
    fields = {"wait": max(left, 0), "peek": peek, "types": types, "senders": senders}
    request = receiving.receive.parse(fields)
    most = None if every or follow else 1
    got_one = bool(printed)
    with closing(receiving.deliveries(session.context, request, most=most, follow=follow)) as each:
        for message in each:
            got_one = True
            if as_json:
                console.json(message, receipt=message.id)
            else:
                console.out(describe(message), receipt=message.id)
    if wait is not None and not got_one:
        raise click.exceptions.Exit(TimedOut.exit_code)


@click.command()
@click.argument("message_id", metavar="ID")
@click.option("--wait", "seconds", type=DURATION, help="Give up after this long, with exit 124.")
@json_option
@pass_session
def wait(session: Session, message_id: str, seconds: float | None, as_json: bool) -> None:
    """Wait for a 명령 to end, and print its result.

    Exit 0: it was answered. 3: it ended FAILED. 124: it is still open.
    """
    report_outcome(session, message_id, seconds, as_json)


def report_outcome(session: Session, command_id: str, seconds: float | None, as_json: bool) -> None:
    """Wait for a 명령, print its 결과 and take it."""
    request = receiving.wait.parse({"id": command_id, "wait": seconds})
    outcome = receiving.watch(session.context, request)
    command, result, console = outcome.command, outcome.result, session.console
    try:
        if as_json:
            whole = outcome.model_dump(mode="json")
            console.json(whole["command"] | {"result": whole["result"]}, receipt="outcome")
        elif result is not None:
            console.out(result.text, receipt="outcome")
            for path in result.files:
                console.err(f"file: {path}")
    except OutputLost:
        # Exit 1 would promise that the 명령 was never sent.
        raise TimedOut(
            f"the result could not be printed. Get it with: relay wait {command.id}"
        ) from None
    if result is not None:
        reading.take(session.rt, result.id)
    if command.state == "FAILED":
        step = "" if result else f" To send it again: relay retry {command.id}"
        raise CommandFailed(f"{command.id} ended FAILED {command.detail}.{step}")


def describe(message: MessageView) -> str:
    """Render a message for a person: the line, and then what goes with it."""
    facts = [f"id: {message.id}"]
    if message.re:
        facts.append(f"answers: {message.re}{' (failed)' * message.failed}")
    if message.backlog:
        facts.append("backlog: sent before this device's daemon first ran")
    facts += [f"file: {path}" for path in message.files]
    if message.error:
        facts.append(f"error: {message.error}")
    return "\n  ".join([f"{message.header} {message.text}", *facts])
