"""The balance, the ledger and the settlement. None of them runs by a remote call."""

import threading
from datetime import date
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from relay.errors import RelayError
from relay.features.finance import settlement
from relay.features.finance.balance import LARGEST_AMOUNT, today
from relay.features.finance.local_ledger import LocalLedger
from relay.features.finance.reconciliation import open_ledger
from relay.features.finance.sender import build_balance, last_balance_day, send_balance
from relay.features.finance.topic import BUDGET
from relay.features.inbox.contracts import Mode
from relay.features.inbox.folders import device_of
from relay.features.inbox.operations import FileOutcome, outcomes_of, report_sent
from relay.operations.context import Context
from relay.operations.models import LocalOnly, Nothing, Request, Result
from relay.operations.registry import operation
from relay.settings.fields import Name


class BalanceRequest(Request):
    as_of: date | None = Field(None, description="A 1st, 10th or 20th. Default: the latest.")
    file: Annotated[Path | None, LocalOnly] = Field(None, description="JSON or CSV to read.")
    dry_run: bool = Field(False, description="Build and check the payload, and send nothing.")
    force: bool = Field(False, description="Send though an account is missing, or like a sum.")


class BalanceSent(Result):
    payload: dict[str, Any]
    message_id: str | None = None
    device: str | None = None


@operation("finance.balance_send")
def balance_send(context: Context, request: BalanceRequest) -> BalanceSent:
    """Read the securities accounts, and send their balance from stock to budget."""
    rt = context.rt
    as_of = request.as_of or last_balance_day(now := today(rt))
    if request.as_of is None and as_of != now:
        context.warn(f"a balance is dated a 1st, 10th or 20th, so this one is as of {as_of}.")
    envelope = build_balance(rt, as_of, context.warn, file=request.file, force=request.force)
    if request.dry_run:
        return BalanceSent(payload=envelope.payload)
    sent = report_sent(context, envelope, send_balance(rt, envelope))
    return BalanceSent(payload=envelope.payload, message_id=sent.message_id, device=sent.device)


class OpenRequest(Request):
    account: Name = Field(description="The asset's name, as [ledger.owners] has it.")
    amount: int = Field(ge=0, le=100 * LARGEST_AMOUNT, description="Its balance, in won.")
    day: date | None = Field(None, description="The day of that balance. Default: today.")
    replace: bool = Field(False, description="Correct an opening that no other entry follows.")


class Opened(Result):
    account: str
    amount: int
    day: date


@operation("finance.ledger_open")
def ledger_open(context: Context, request: OpenRequest) -> Opened:
    """Add an asset to the built-in ledger, with its opening balance."""
    day = request.day or today(context.rt)
    _local(context).open(request.account, request.amount, day, replace=request.replace)
    return Opened(account=request.account, amount=request.amount, day=day)


class ShowRequest(Request):
    day: date | None = Field(None, description="Count the entries up to this day.")


class Balances(Result):
    accounts: dict[str, int]


@operation("finance.ledger_show", read_only=True)
def ledger_show(context: Context, request: ShowRequest) -> Balances:
    """Return each account's balance. Whooing gives its assets, and its liabilities as negatives."""
    rt = context.rt
    if rt.settings.ledger.kind == "local":
        return Balances(accounts=_local(context).balances(request.day or date.max))
    sheet = open_ledger(rt, threading.Event()).sheet(request.day or today(rt))
    owed = {name: sheet.assets.get(name, 0) - debt for name, debt in sheet.liabilities.items()}
    return Balances(accounts=sheet.assets | owed)


class Exported(Result):
    csv: str


@operation("finance.ledger_export", read_only=True)
def ledger_export(context: Context, request: Nothing) -> Exported:
    """Return the built-in ledger's entries as CSV."""
    return Exported(csv=_local(context).export())


class SettleRequest(Request):
    as_of: date | None = Field(None, description="The day to settle. Default: today.")
    dry_run: bool = Field(False, description="Show the report, and change and send nothing.")
    send: bool = Field(True, description="Send the Telegram summary and the mail.")


class Settlement(Result):
    as_of: date
    net_worth: int
    summary: str
    report: str
    path: str | None
    files: list[FileOutcome]


@operation("finance.settle")
def settle(context: Context, request: SettleRequest) -> Settlement:
    """Book the waiting balances, and report on the month."""
    rt = context.rt
    as_of, mode = request.as_of or today(rt), Mode(dry_run=request.dry_run)
    settled = settlement.settle(rt, as_of, mode, send=request.send, progress=context.progress)
    statement = settled.statement
    return Settlement(
        as_of=as_of,
        net_worth=statement.sheet.net_worth,
        summary=f"{statement.title}\n{statement.summary()}",
        report=statement.markdown(),
        path=None if settled.report is None else str(settled.report),
        files=outcomes_of(settled.processed).files,
    )


def _local(context: Context) -> LocalLedger:
    settings = context.rt.settings
    if settings.ledger.kind != "local":
        raise RelayError("this is for the built-in ledger, and yours is Whooing. Do it there.")
    if device := device_of(BUDGET, settings):
        context.warn(f"{BUDGET} lives on {device}, so the ledger that counts is the one there.")
    return LocalLedger(context.rt.db)
