"""`show` and `history`."""

from typing import Any

import click

from relay.faces.cli.session import Session, json_option, pass_session
from relay.features.messages.commands.receive import describe
from relay.features.messages.operations import history as operations
from relay.features.messages.views import MessageView
from relay.protocol.states import State
from relay.protocol.text import excerpt

_TIME = "%m-%d %T"


@click.command()
@click.argument("message_id", metavar="ID")
@json_option
@pass_session
def show(session: Session, message_id: str, as_json: bool) -> None:
    """Show one message and its history. A unique start of the id is enough."""
    message = session.run(operations.show, id=message_id)
    if as_json:
        session.console.json(message)
        return
    lines = [describe(message, with_origin=True), f"  state: {message.state} {message.detail}"]
    if message.activity:
        lines.append(f"  activity: {message.activity}")
    for number, run in enumerate(message.runs if message.runs[1:] else (), 1):
        end = f", until {session.local(run.until, _TIME)}: {run.why}" if run.until else ""
        lines.append(f"  run {number}: {run.address}{end}")
    if message.stuck:
        lines.append(f"  waiting: {message.stuck}")
    if message.deadline and message.state == State.WAITING:
        lines.append(f"  deadline: {session.local(message.deadline, _TIME)}")
    lines += [
        "",
        *(f"  {session.local(entry.at, _TIME)}  {entry.event}" for entry in message.history),
    ]
    for each in message.thread:
        lines += ["", f"{session.local(each.created_at, _TIME)}  {describe(each)}"]
    session.console.out("\n".join(lines))


@click.command()
@click.option("--search", metavar="TEXT", help="Only messages that contain this.")
@click.option("--from", "sender", metavar="ADDRESS", help="Only from this device or agent.")
@click.option("--to", "recipient", metavar="ADDRESS", help="Only to this device or agent.")
@click.option("--type", metavar="TYPE", help="Only this type.")
@click.option(
    "--state",
    type=click.Choice([state.value for state in State], case_sensitive=False),
    help="Only in this state.",
)
@click.option("--open", is_flag=True, help="Only orders that are still open.")
@click.option("--limit", type=int, metavar="N", help="How many: 20, and at most 1000.")
@click.option("--before", metavar="ID", help="Only older than this one, for the next page.")
@json_option
@pass_session
def history(session: Session, /, as_json: bool, **filters: Any) -> None:
    """List recent messages, newest first."""
    found = session.run(operations.history, **filters).messages
    if as_json:
        for message in found:
            session.console.json(message)
    elif found:
        print_messages(session, found)
    else:
        session.console.err("No messages.")


def print_messages(session: Session, messages: list[MessageView]) -> None:
    rows = [
        (m.id[:8], session.local(m.created_at, _TIME), f"{m.state} {m.stage}", excerpt(m.line, 72))
        for m in messages
    ]
    session.console.table(("ID", "WHEN", "STATE", "MESSAGE"), rows)
