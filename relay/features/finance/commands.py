"""`relay balance`, `relay ledger` and `relay settle`."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

import click

from relay.faces.cli.session import Session, json_option, pass_session
from relay.features.finance import operations
from relay.features.finance.money import parse_won, won
from relay.features.inbox.commands import describe
from relay.protocol.text import for_terminal

F = TypeVar("F", bound=Callable[..., None])


def _day_option(*names: str, text: str) -> Callable[[F], F]:
    def to_date(_: object, __: object, when: datetime | None) -> object:
        return when and when.date()

    kind = click.DateTime(["%Y-%m-%d"])
    return click.option(*names, type=kind, callback=to_date, metavar="YYYY-MM-DD", help=text)


@click.group()
def balance() -> None:
    """The securities balance, from stock to budget."""


@balance.command()
@_day_option("--as-of", text="A 1st, 10th or 20th. Default: the latest of those.")
@click.option("--file", help="JSON or CSV, in place of the source in the settings.")
@click.option("--dry-run", is_flag=True, help="Print the payload as JSON, and send nothing.")
@click.option("--force", is_flag=True, help="Send though an account is missing, or like a sum.")
@json_option
@pass_session
def send(session: Session, /, file: str | None, as_json: bool, **fields: Any) -> None:
    """Read the accounts, send their balance, and print its id."""
    path = None if file is None else session.context.cwd / file
    sent = session.run(operations.balance_send, file=path, **fields)
    if sent.message_id is None:
        session.console.json(sent.payload)
    elif as_json:
        session.console.json(sent)
    else:
        session.console.out(sent.message_id)


@click.group()
def ledger() -> None:
    """The books that balances are reconciled against."""


@ledger.command("open")
@click.argument("account")
@click.argument("amount")
@_day_option("--date", "day", text="The day of that balance. Default: today.")
@click.option("--replace", is_flag=True, help="Correct an opening that no other entry follows.")
@pass_session
def open_account(session: Session, /, amount: str, **fields: Any) -> None:
    """Add an asset to the built-in ledger, with its opening balance in won."""
    opened = session.run(operations.ledger_open, amount=parse_won(amount), **fields)
    session.console.out(f"Opened {opened.account} with {won(opened.amount)} on {opened.day}.")


@ledger.command()
@_day_option("--date", "day", text="Count only the entries up to this day.")
@json_option
@pass_session
def show(session: Session, /, as_json: bool, **fields: Any) -> None:
    """Show each account's balance."""
    accounts = session.run(operations.ledger_show, **fields).accounts
    if as_json:
        session.console.json(accounts)
    elif accounts:
        width = max(len(won(amount)) for amount in accounts.values())
        rows = ((name, won(amount).rjust(width)) for name, amount in accounts.items())
        session.console.table(("ACCOUNT", "BALANCE"), rows)
    else:
        session.console.out("The ledger is empty. Add an asset with `relay ledger open`.")


@ledger.command()
@click.option("--no-bom", is_flag=True, help="Leave out the mark by which Excel knows UTF-8.")
@pass_session
def export(session: Session, no_bom: bool) -> None:
    """Print the built-in ledger's entries as CSV."""
    text = session.run(operations.ledger_export).csv
    mark = "" if no_bom or session.console.stdout_is_terminal else "\ufeff"
    session.console.out(mark + text.removesuffix("\n"))


@click.command()
@_day_option("--as-of", text="The day to settle. Default: today.")
@click.option("--dry-run", is_flag=True, help="Print the report; change and send nothing.")
@click.option("--no-send", is_flag=True, help="Save the report, with no summary and no mail.")
@json_option
@pass_session
def settle(session: Session, /, no_send: bool, as_json: bool, **fields: Any) -> None:
    """Book the waiting balances, and report on the month."""
    console, settled = session.console, session.run(operations.settle, send=not no_send, **fields)
    for file in settled.files:
        if file.outcome == "failed":
            console.warn(describe(file))
    if as_json:
        console.json(settled)
    else:
        console.out(for_terminal(settled.report.rstrip()))
        if settled.path is not None:
            console.out(f"\nSaved as {settled.path}")
