"""The balance, the settlement and its reports. None of them runs by a remote call."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import date
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from relay.errors import RelayError
from relay.features.finance import chart, history, settlement, store
from relay.features.finance.balance import today
from relay.features.finance.contract import BUDGET
from relay.features.finance.model import Reconciled
from relay.features.finance.publication import report_path
from relay.features.finance.report import title_of
from relay.features.finance.sender import build_balance, last_balance_day, send_balance
from relay.features.finance.settings import Rates, ledger_settings
from relay.features.inbox.api import FileOutcome, Mode, device_of, outcomes_of, report_sent
from relay.operations.context import Context
from relay.operations.models import LocalOnly, Nothing, Request, Result
from relay.operations.registry import operation
from relay.protocol.encoding import decode_saved


class BalanceRequest(Request):
    as_of: date | None = Field(None, description="A 1st, 10th or 20th. Default: the latest.")
    file: Annotated[Path | None, LocalOnly] = Field(None, description="The file to read.")
    dry_run: bool = Field(False, description="Build and check the payload, and send nothing.")
    force: bool = Field(
        False, description="Send even if an earlier account is missing, or one looks like a total."
    )
    rates: Rates = Field(default_factory=dict, description="The won for one unit of a currency.")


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
    envelope = build_balance(
        rt, as_of, context.warn, file=request.file, force=request.force, rates=request.rates
    )
    if request.dry_run:
        return BalanceSent(payload=envelope.payload)
    sent = report_sent(context, envelope, send_balance(rt, envelope))
    return BalanceSent(payload=envelope.payload, message_id=sent.message_id, device=sent.device)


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
    # False if a correction of an earlier day was not applied.
    ok: bool


@operation("finance.settle")
def settle(context: Context, request: SettleRequest) -> Settlement:
    """Book the waiting balances, and report on the month."""
    rt = context.rt
    as_of, mode = request.as_of or today(rt), Mode(dry_run=request.dry_run)
    with nullcontext() if request.dry_run else warning_of_overtaken(context):
        settled = settlement.settle(rt, as_of, mode, send=request.send, progress=context.progress)
    statement, files = settled.statement, outcomes_of(settled.processed).files
    results = [Reconciled(**result) for file in files for result in file.owners.values()]
    return Settlement(
        as_of=as_of,
        net_worth=statement.sheet.net_worth,
        summary=f"{statement.title}\n{statement.summary()}",
        report=statement.markdown(),
        path=None if settled.report is None else str(settled.report),
        files=files,
        ok=not any(result.is_unapplied_correction for result in results),
    )


@contextmanager
def warning_of_overtaken(context: Context) -> Iterator[None]:
    """Warn of the saved reports whose figures the block changes."""

    def corrections() -> set[tuple[date, str]]:
        return {(d, now.correction()) for d, now in settlement.mark_overtaken(context.rt).items()}

    before = corrections()
    yield
    if days := ", ".join(str(day) for day, _ in sorted(corrections() - before)):
        context.warn(
            f"the books no longer agree with the report of {days}, which now says so. "
            "`relay settle --as-of DAY` writes one again."
        )


class Chart(Result):
    # In Base64. None until there are two months to show.
    png: str | None


@operation("finance.chart", read_only=True, page=True)
def history_chart(context: Context, request: Nothing) -> Chart:
    """Draw net worth and gains by month, as a PNG."""
    picture = chart.draw(history.months(context.rt.db, ledger_settings(context.rt.settings).kind))
    return Chart(png=_in_base64(picture))


class ListedReport(Result):
    as_of: date
    title: str
    # By today's books, which give other figures than its report if it `is_overtaken`.
    net_worth: int
    is_overtaken: bool


class Reports(Result):
    reports: list[ListedReport]
    # The device that has the books, if it is not this one.
    device: str | None


@operation("finance.reports", read_only=True, page=True)
def reports(context: Context, request: Nothing) -> Reports:
    """List the settlements, the newest first."""
    settings, overtaken = context.rt.settings, settlement.mark_overtaken(context.rt)
    listed = [
        ListedReport(
            as_of=day,
            title=title_of(day),
            net_worth=(overtaken[day].sheet if day in overtaken else sheet).net_worth,
            is_overtaken=day in overtaken,
        )
        for day, sheet in store.snapshots(context.rt.db, ledger_settings(settings).kind).items()
    ]
    return Reports(reports=listed[::-1], device=device_of(BUDGET, settings))


class ReportRequest(Request):
    as_of: date = Field(description="The day that was settled.")


class MonthlyReport(Chart):
    title: str
    markdown: str


@operation("finance.report", read_only=True, page=True)
def report(context: Context, request: ReportRequest) -> MonthlyReport:
    """Return a settlement's report, and its chart, as they were saved."""
    settlement.mark_overtaken(context.rt)
    path = report_path(context.rt.settings, request.as_of)
    picture = path.with_suffix(".png")
    try:
        return MonthlyReport(
            title=title_of(request.as_of),
            markdown=decode_saved(path.read_bytes(), str(path)),
            png=_in_base64(picture.read_bytes() if picture.exists() else None),
        )
    except OSError as error:
        raise RelayError(
            f"{path} cannot be read: {error.strerror}. "
            f"`relay settle --as-of {request.as_of}` writes it."
        ) from None


def _in_base64(picture: bytes | None) -> str | None:
    return None if picture is None else base64.b64encode(picture).decode()
