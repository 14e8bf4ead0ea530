"""`relay ledger`."""

from typing import Any

import click

from relay.faces.cli.session import Session, json_option, pass_session
from relay.features.finance import ledger_operations as operations
from relay.features.finance.commands import F, day_option
from relay.features.finance.model import LedgerEntry
from relay.features.finance.money import parse_won, signed, won
from relay.protocol.text import excerpt

# So that `-5000` is refused as an amount, and not as an unknown option.
_AMOUNTS = {"ignore_unknown_options": True}


def _entry_options(command: F) -> F:
    command = click.option("--memo", help="A note to keep with it.")(json_option(command))
    return day_option("--date", "day", text="The day on which it moved. Default: today.")(command)


@click.group()
def ledger() -> None:
    """The books that balances are reconciled against."""


@ledger.command("open")
@click.argument("account")
@click.argument("amount")
@day_option("--date", "day", text="The day of that balance. Default: today.")
@click.option("--liability", is_flag=True, help="It is a debt, and AMOUNT is what is owed.")
@click.option("--replace", is_flag=True, help="Correct an opening that no other entry follows.")
@pass_session
def open_account(session: Session, /, amount: str, **fields: Any) -> None:
    """Add an asset or a debt to the built-in ledger. AMOUNT is its opening balance in won."""
    opened = session.run(operations.open_account, amount=parse_won(amount), **fields)
    session.console.out(f"Opened {opened.account} with {won(opened.amount)} on {opened.day}.")
    _explain_offsets(session, opened.entries)


@ledger.command(context_settings=_AMOUNTS)
@click.argument("amount")
@click.option("--from", "source", required=True, metavar="ACCOUNT", help="Where it leaves.")
@click.option("--to", "target", required=True, metavar="ACCOUNT", help="Where it arrives.")
@_entry_options
@pass_session
def move(session: Session, /, **fields: Any) -> None:
    """Enter a transfer between two accounts, so that it is no gain."""
    _move(session, **fields)


@ledger.command(context_settings=_AMOUNTS)
@click.argument("target", metavar="ACCOUNT")
@click.argument("amount")
@_entry_options
@pass_session
def income(session: Session, /, **fields: Any) -> None:
    """Enter money that came from outside."""
    _move(session, **fields)


@ledger.command(context_settings=_AMOUNTS)
@click.argument("source", metavar="ACCOUNT")
@click.argument("amount")
@_entry_options
@pass_session
def expense(session: Session, /, **fields: Any) -> None:
    """Enter money that went outside."""
    _move(session, **fields)


@ledger.command()
@click.argument("number", metavar="ID", type=int)
@json_option
@pass_session
def void(session: Session, number: int, as_json: bool) -> None:
    """Reverse an entry by a new one. Nothing is erased."""
    _confirm(session, session.run(operations.void, id=number).entries, as_json)


@ledger.command()
@click.option("--account", help="Only the entries of this account.")
@day_option("--since", text="Only those from this day on.")
@json_option
@pass_session
def entries(session: Session, /, as_json: bool, **fields: Any) -> None:
    """List the entries, the oldest first."""
    found = session.run(operations.entries, **fields).entries
    if as_json:
        for entry in found:
            session.console.json(entry)
    elif found:
        amounts = _aligned([won(entry.amount) for entry in found])
        rows = (
            (entry.id, entry.day, entry.debit, entry.credit, amount, _described(entry))
            for entry, amount in zip(found, amounts, strict=True)
        )
        session.console.table(("ID", "DATE", "DEBIT", "CREDIT", "AMOUNT", "ITEM"), rows)
    else:
        session.console.out("There are no such entries.")


@ledger.command()
@day_option("--date", "day", text="Count only the entries up to this day.")
@json_option
@pass_session
def show(session: Session, /, as_json: bool, **fields: Any) -> None:
    """Show each account's balance."""
    accounts = session.run(operations.show, **fields).accounts
    if as_json:
        session.console.json(accounts)
    elif accounts:
        amounts = _aligned([won(amount) for amount in accounts.values()])
        session.console.table(("ACCOUNT", "BALANCE"), zip(accounts, amounts, strict=True))
    else:
        session.console.out("The ledger is empty. Add an asset with `relay ledger open`.")


@ledger.command()
@json_option
@pass_session
def history(session: Session, as_json: bool) -> None:
    """Show each month's net worth and gain. Money that moved in is shown apart from the gain."""
    months = session.run(operations.by_month).months
    if as_json:
        for month in months:
            session.console.json(month)
    elif months:
        rows = zip(
            [month.month for month in months],
            _aligned([won(month.net_worth) for month in months]),
            _aligned([signed(month.moved_in) for month in months]),
            _aligned([signed(month.gain) for month in months]),
            strict=True,
        )
        session.console.table(("MONTH", "NET WORTH", "MOVED IN", "GAIN"), rows)
    else:
        session.console.out("There is no history yet. `relay settle` starts it.")


@ledger.command()
@click.option(
    "--format", "form", type=click.Choice(["csv", "hledger"]), default="csv", help="Default: csv."
)
@click.option("--no-bom", is_flag=True, help="Leave out the mark by which Excel knows UTF-8.")
@pass_session
def export(session: Session, form: str, no_bom: bool) -> None:
    """Print the built-in ledger as CSV, or as an hledger journal."""
    text = session.run(operations.export_entries, format=form).text
    marked = form == "csv" and not (no_bom or session.console.stdout_is_terminal)
    session.console.out("\ufeff" * marked + text.removesuffix("\n"))


def _move(session: Session, /, amount: str, as_json: bool, **fields: Any) -> None:
    made = session.run(operations.move, amount=parse_won(amount), **fields).entries
    _confirm(session, made, as_json)


def _confirm(session: Session, made: list[LedgerEntry], as_json: bool) -> None:
    entry = made[0]
    if as_json:
        session.console.json(entry)
    else:
        sides = f"from {entry.credit} to {entry.debit}"
        session.console.out(f"Entry {entry.id}: {won(entry.amount)} {sides} on {entry.day}.")
    _explain_offsets(session, made)


def _explain_offsets(session: Session, made: list[LedgerEntry]) -> None:
    for entry in made:
        if entry.kind == "offset":
            session.console.err(
                f"The balance that was settled for {entry.day} stands, so entry {entry.id} offsets "
                f"this: {won(entry.amount)} from {entry.credit} to {entry.debit}. "
                f"`relay settle --as-of {entry.day}` reports that month anew."
            )


def _described(entry: LedgerEntry) -> str:
    voided = f"(voided by {entry.voided_by})" if entry.voided_by else ""
    memo = "" if entry.memo == entry.item else excerpt(entry.memo, 500)
    return " ".join(filter(None, (entry.item, memo, voided)))


def _aligned(amounts: list[str]) -> list[str]:
    width = max(map(len, amounts))
    return [amount.rjust(width) for amount in amounts]
