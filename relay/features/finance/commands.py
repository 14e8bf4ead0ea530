"""`relay balance` and `relay settle`."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

import click

from relay.errors import RelayError
from relay.faces.cli.session import Session, json_option, pass_session
from relay.features.finance import operations
from relay.features.finance.money import parse_money, won
from relay.features.inbox.api import describe
from relay.protocol.text import for_terminal

F = TypeVar("F", bound=Callable[..., None])


def day_option(*names: str, text: str) -> Callable[[F], F]:
    def to_date(_: object, __: object, when: datetime | None) -> object:
        return when and when.date()

    kind = click.DateTime(["%Y-%m-%d"])
    return click.option(*names, type=kind, callback=to_date, metavar="YYYY-MM-DD", help=text)


def _read_rates(_: object, __: object, given: tuple[str, ...]) -> dict[str, float]:
    try:
        pairs = (rate.partition("=") for rate in given)
        return {code.strip(): float(parse_money(rate).amount) for code, _, rate in pairs}
    except RelayError:
        raise click.BadParameter("write it like USD=1380.") from None


@click.group()
def balance() -> None:
    """The securities balance, from stock to budget."""


@balance.command()
@day_option("--as-of", text="A 1st, 10th or 20th. Default: the latest of those.")
@click.option("--file", help="CSV, a workbook or JSON, in place of the source in the settings.")
@click.option("--dry-run", is_flag=True, help="Print the payload as JSON, and send nothing.")
@click.option(
    "--force",
    is_flag=True,
    help="Send even if an earlier account is missing, or one looks like a total.",
)
@click.option(
    "--rate",
    "rates",
    multiple=True,
    callback=_read_rates,
    metavar="USD=1380",
    help="The won for one unit of a currency. May be repeated.",
)
@json_option
@pass_session
def send(session: Session, /, file: str | None, as_json: bool, **fields: Any) -> None:
    """Read the accounts, send their balance, and print its id."""
    path = None if file is None else session.context.cwd / file
    sent = session.run(operations.balance_send, file=path, **fields)
    if sent.message_id is None:
        session.console.json(sent.payload)
        return
    for owner, sums in sent.payload["by_owner"].items():
        session.console.err(f"{owner}: {won(sums['total'])}")
    if as_json:
        session.console.json(sent)
    else:
        session.console.out(sent.message_id)


@click.command()
@day_option("--as-of", text="The day to settle. Default: today.")
@click.option("--dry-run", is_flag=True, help="Print the report; change and send nothing.")
@click.option("--no-send", is_flag=True, help="Save the report, with no summary and no mail.")
@json_option
@pass_session
def settle(session: Session, /, no_send: bool, as_json: bool, **fields: Any) -> None:
    """Book the waiting balances, and report on the month."""
    console, settled = session.console, session.run(operations.settle, send=not no_send, **fields)
    for file in settled.files:
        skipped = any(result["status"] == "skipped" for result in file.owners.values())
        # A correction that was sent under its old id is a duplicate, and changes nothing.
        if file.outcome in ("failed", "duplicate") or skipped:
            console.warn(describe(file))
    if as_json:
        console.json(settled)
    else:
        console.out(for_terminal(settled.report.rstrip()))
        if settled.path is not None:
            console.out(f"\nSaved as {settled.path}")
    if not settled.ok:
        raise RelayError("a correction of an earlier day was not applied. The warning says why.")
