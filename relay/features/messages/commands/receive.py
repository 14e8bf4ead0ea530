"""`recv` and `wait`."""

import textwrap
import time
from dataclasses import replace

import click

from relay.errors import OrderFailed, TimedOut
from relay.faces.cli.console import OutputLost
from relay.faces.cli.session import DURATION, Session, json_option, pass_session
from relay.features.messages.operations import receive as operations
from relay.features.messages.receiving import readers
from relay.features.messages.views import MessageView
from relay.operations.steps import Steps
from relay.protocol.addresses import Address
from relay.protocol.header import MessageType
from relay.protocol.ids import is_id


@click.command()
@click.option("--wait", type=DURATION, help="Wait for a message; exit 124 if none comes.")
@click.option("--all", "every", is_flag=True, help="Take every message that is waiting.")
@click.option("--peek", is_flag=True, help="Look without taking.")
@click.option("--follow", is_flag=True, help="Keep taking messages as they arrive.")
@click.option("--type", "types", multiple=True, metavar="TYPE", help="Only this type.")
@click.option("--from", "senders", multiple=True, metavar="DEVICE", help="Only from this device.")
@click.option("--as", "agent", metavar="AGENT", help="Take the messages for this agent.")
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
    agent: str | None,
    as_json: bool,
) -> Steps[None]:
    """Take the oldest message that has arrived for this device.

    Each message goes to one reader, once. One for an agent goes only to that agent, or to --as.
    Answer a 명령 with `relay reply ID TEXT`.
    """
    console = session.console
    # A daemon printed these for this same call, and died before it could record that.
    printed = [receipt for receipt in console.receipts if is_id(receipt)]
    for message_id in () if peek else printed:
        readers.take(session.rt, message_id)
    if printed and not (every or follow):
        return
    if (wait or follow) and not session.rt.daemon_is_running():
        console.warn("no daemon is running here, so nothing can arrive from other devices.")
    left = 0 if printed or not wait else min(wait, wait + session.context.started - time.time())

    def show(message: MessageView) -> None:
        if as_json:
            console.json(message, receipt=message.id)
        else:
            console.out(describe(message), receipt=message.id)

    session.context = replace(session.context, give=show)
    found = yield from session.steps(
        operations.receive,
        wait=max(left, 0),
        peek=peek,
        every=every,
        follow=follow,
        types=types,
        senders=senders,
        agent=agent,
    )
    if wait is not None and not (printed or found.messages):
        raise click.exceptions.Exit(TimedOut.exit_code)


@click.command()
@click.argument("message_id", metavar="ID")
@click.option("--wait", "seconds", type=DURATION, help="Give up after this long, with exit 124.")
@json_option
@pass_session
def wait(session: Session, message_id: str, seconds: float | None, as_json: bool) -> Steps[None]:
    """Wait for a 명령 to end, and print its result.

    Updates go to standard error as they come. Exit 0: it was answered. 3: it ended FAILED.
    124: it is still open, or its worker has asked a question.
    """
    return report_outcome(session, message_id, seconds, as_json)


def report_outcome(
    session: Session, order_id: str, seconds: float | None, as_json: bool
) -> Steps[None]:
    """Wait for a 명령, and print its 결과, which is then taken."""
    console = session.console

    def show(outcome: operations.Outcome | MessageView) -> None:
        if isinstance(outcome, MessageView):
            console.err("\n".join([outcome.line, *(f"file: {path}" for path in outcome.files)]))
            return
        try:
            if as_json:
                whole = outcome.model_dump(mode="json")
                console.json(whole["command"] | {"result": whole["result"]}, receipt="outcome")
            elif outcome.result is not None:
                console.out(outcome.result.text, receipt="outcome")
                for path in outcome.result.files:
                    console.err(f"file: {path}")
        except OutputLost:
            # Exit 1 would promise that the 명령 was never sent.
            raise TimedOut(
                f"the result could not be printed. Get it with: relay wait {outcome.command.id}"
            ) from None

    session.context = replace(session.context, give=show)
    outcome = yield from session.steps(operations.wait, id=order_id, wait=seconds)
    order, result = outcome.command, outcome.result
    if order.state == "FAILED":
        step = "" if result else f" To send it again: relay retry {order.id}"
        raise OrderFailed(f"{order.id} ended FAILED {order.detail}.{step}")


def describe(message: MessageView, *, with_origin: bool = False) -> str:
    """Render a message for a person. It always names an origin that is not what FROM says."""
    facts = [f"id: {message.id}"]
    source = str(Address(message.sender, message.from_agent))
    if message.from_agent:
        facts.append(f"from: {source}")
    if with_origin or message.origin != source:
        facts.append(f"origin: {message.origin}")
    if message.re:
        relation = "answers" if message.type == MessageType.RESULT else "belongs to"
        facts.append(f"{relation}: {message.re}{' (failed)' * message.failed}")
    if message.quoted:
        facts.append("in reply to:\n" + textwrap.indent(message.quoted, "  > ", lambda _: True))
    if message.backlog:
        facts.append("backlog: sent before this device's daemon first ran")
    facts += [f"file: {path}" for path in message.files]
    if message.error:
        facts.append(f"error: {message.error}")
    return "\n  ".join([message.line, *facts])
