"""Keeping the built-in ledger, and looking into either ledger."""

import threading
from datetime import date, timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from relay.errors import RelayError
from relay.features.finance import export, history, store
from relay.features.finance.balance import LARGEST_AMOUNT, today
from relay.features.finance.contract import BUDGET
from relay.features.finance.local_ledger import LOCAL, LocalLedger, no_such_account
from relay.features.finance.model import LedgerEntry, Month
from relay.features.finance.money import won
from relay.features.finance.operations import warning_of_overtaken
from relay.features.finance.reconciliation import open_ledger
from relay.features.finance.settings import ledger_settings
from relay.features.inbox.api import device_of
from relay.operations.context import Context
from relay.operations.models import Nothing, Request, Result
from relay.operations.registry import operation
from relay.settings.fields import Name

_LARGEST = 100 * LARGEST_AMOUNT


def _check_year(day: date) -> date:
    if day.year < 1900:
        raise ValueError(f"the date {day} is before 1900")
    return day


Day = Annotated[date, AfterValidator(_check_year)]


class OpenRequest(Request):
    account: Name = Field(description="Its name. An owner's asset is as [ledger.owners] has it.")
    amount: int = Field(ge=0, le=_LARGEST, description="Its balance, in won.")
    day: Day | None = Field(None, description="The day of that balance. Default: today.")
    liability: bool = Field(False, description="It is a debt, and the amount is what is owed.")
    replace: bool = Field(False, description="Correct an opening that no other entry follows.")


class Entries(Result):
    entries: list[LedgerEntry]


class OpenedAccount(Entries):
    account: str
    amount: int
    day: date


@operation("finance.ledger_open")
def open_account(context: Context, request: OpenRequest) -> OpenedAccount:
    """Add an asset or a debt to the built-in ledger, with its opening balance."""
    name, amount, day = request.account, request.amount, request.day or today(context.rt)
    with warning_of_overtaken(context):
        made = _local(context).open(
            name,
            "liabilities" if request.liability else "assets",
            amount,
            day,
            replace=request.replace,
        )
    return OpenedAccount(account=name, amount=amount, day=day, entries=made)


class MoveRequest(Request):
    amount: int = Field(gt=0, le=_LARGEST, description="In won.")
    source: Name | None = Field(None, description="The account that it leaves. None: an income.")
    target: Name | None = Field(None, description="The account that it enters. None: an expense.")
    day: Day | None = Field(None, description="Default: today.")
    memo: str = Field("", max_length=500)


@operation("finance.ledger_move")
def move(context: Context, request: MoveRequest) -> Entries:
    """Enter a transfer, an income or an expense. None of them is a gain or a loss."""
    ledger, now = _local(context), today(context.rt)
    if (day := request.day or now) > now + timedelta(days=1):
        raise RelayError(f"{day} has not come yet. Give an earlier --date.")
    with warning_of_overtaken(context):
        made = ledger.move(request.source, request.target, request.amount, day, request.memo)
    if (left := ledger.balance(made[0].credit, day) or 0) < 0:
        context.warn(
            f"{request.source} is at {won(left)} on {day}. "
            f"If the amount is wrong, run `relay ledger void {made[0].id}`."
        )
    return Entries(entries=made)


class VoidRequest(Request):
    id: int = Field(ge=1, lt=1 << 63, description="The entry's id.")


@operation("finance.ledger_void")
def void(context: Context, request: VoidRequest) -> Entries:
    """Reverse an entry by a new one of the same day."""
    with warning_of_overtaken(context):
        made = _local(context).void(request.id)
    return Entries(entries=made)


class EntriesRequest(Request):
    account: Name | None = Field(None, description="Only the entries of this account.")
    since: date = Field(date.min, description="Only those from this day on.")


@operation("finance.ledger_entries", read_only=True)
def entries(context: Context, request: EntriesRequest) -> Entries:
    """List the built-in ledger's entries, the oldest first."""
    names = _local(context).balances(date.max)
    if request.account is not None and request.account not in names:
        raise no_such_account(request.account, names)
    return Entries(entries=store.entries(context.rt.db, request.account, request.since))


class BalancesRequest(Request):
    day: date | None = Field(None, description="Count the entries up to this day.")


class Balances(Result):
    accounts: dict[str, int]


@operation("finance.ledger_show", read_only=True)
def show(context: Context, request: BalancesRequest) -> Balances:
    """Return each account's balance. Whooing gives its assets, and its liabilities as negatives."""
    rt = context.rt
    if ledger_settings(rt.settings).kind == LOCAL:
        return Balances(accounts=_local(context).balances(request.day or date.max))
    sheet = open_ledger(rt, threading.Event()).sheet(request.day or today(rt))
    owed = {name: sheet.assets.get(name, 0) - debt for name, debt in sheet.liabilities.items()}
    return Balances(accounts=sheet.assets | owed)


class History(Result):
    months: list[Month]


@operation("finance.ledger_history", read_only=True, page=True)
def by_month(context: Context, request: Nothing) -> History:
    """Return each month's net worth, the money that moved in, and the gain apart from that."""
    _warn_if_elsewhere(context)
    return History(months=history.months(context.rt.db, ledger_settings(context.rt.settings).kind))


class ExportRequest(Request):
    format: Literal["csv", "hledger"] = "csv"


class Exported(Result):
    text: str


@operation("finance.ledger_export", read_only=True)
def export_entries(context: Context, request: ExportRequest) -> Exported:
    """Return the built-in ledger as CSV, or as a journal for hledger."""
    _local(context)
    write = export.as_csv if request.format == "csv" else export.as_journal
    return Exported(text=write(context.rt.db))


def _local(context: Context) -> LocalLedger:
    rules = ledger_settings(context.rt.settings)
    if rules.kind != LOCAL:
        raise RelayError("this is for the built-in ledger, and yours is Whooing. Do it there.")
    _warn_if_elsewhere(context)
    return LocalLedger(context.rt.db, rules)


def _warn_if_elsewhere(context: Context) -> None:
    if device := device_of(BUDGET, context.rt.settings):
        context.warn(f"{BUDGET} lives on {device}, so the ledger that counts is the one there.")
