"""The monthly settlement. Every step is idempotent, so after a crash it is simply run again."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from relay.errors import RelayError
from relay.features.finance import chart, history, store
from relay.features.finance.balance import today
from relay.features.finance.contract import BUDGET, KEPT_DAYS, BalanceContract
from relay.features.finance.local_ledger import LOCAL
from relay.features.finance.model import FAILURES, BalanceSheet
from relay.features.finance.publication import Publication, mark_report
from relay.features.finance.reconciliation import Reconciler
from relay.features.finance.report import Comparison, OwnerBalance, Statement
from relay.features.finance.settings import ledger_settings
from relay.features.inbox.api import (
    Catalogue,
    Inbox,
    Mode,
    Processed,
    Progress,
    device_of,
    expired,
    holding,
    is_watched,
    process,
)
from relay.protocol.language import phrase
from relay.runtime import Runtime
from relay.system.logs import log
from relay.system.programs import Stopped

_LOCK, _MARKING = "settlement", "reports"


@dataclass(frozen=True)
class Settled:
    """A finished settlement. A dry run has no `report` file."""

    statement: Statement
    processed: list[Processed]
    report: Path | None


def settle(
    rt: Runtime,
    as_of: date,
    mode: Mode,
    *,
    send: bool = True,
    once: bool = False,
    progress: Progress | None = None,
) -> Settled:
    """Settle a day. With `once`, a summary or a mail that has gone out is not sent again."""
    if device := device_of(BUDGET, rt.settings):
        raise RelayError(f"{BUDGET} lives on {device}, with the books. Run `relay settle` there.")
    if as_of > today(rt) + timedelta(days=1):
        raise RelayError(f"{as_of} has not come yet. Give an earlier --as-of.")
    with holding(rt.settings, _LOCK, mode.stop):
        run = _Run(rt, as_of, mode)
        if not mode.dry_run:
            run.clear_processed()
        processed = run.process_inbox(date.max, progress)
        statement = run.statement(processed)
        report = None if mode.dry_run else run.publish(statement, send=send, once=once)
        return Settled(statement, processed, report)


def mark_overtaken(rt: Runtime) -> dict[date, Statement]:
    """Mark the saved reports whose figures the books no longer give, and return today's."""
    overtaken = {}
    with holding(rt.settings, _MARKING):
        for day, snapshot in store.snapshots(rt.db, ledger_settings(rt.settings).kind).items():
            now = _Run(rt, day, Mode()).figures(snapshot)
            with suppress(OSError, RelayError):  # A report that cannot be read misleads nobody.
                if mark_report(rt, now):
                    overtaken[day] = now
    return overtaken


def after_inbox_pass(rt: Runtime, mode: Mode) -> None:
    settle_late_balance(rt, mode)
    mark_overtaken(rt)


def settle_late_balance(rt: Runtime, mode: Mode) -> None:
    """If the last settlement went without its balance, book one that has come, and report anew."""
    if device_of(BUDGET, rt.settings):
        return
    # Wait for a settlement that is under way: only at its end does it record a missing balance.
    with holding(rt.settings, _LOCK, mode.stop):
        if (day := store.waiting_settlement(rt.db, ledger_settings(rt.settings).kind)) is None:
            return
        run = _Run(rt, day, mode)
        try:
            # Next month's balance must wait for its own settlement.
            processed = run.process_inbox(run.as_of, None)
            if store.has_unreported(rt.db, ledger_settings(rt.settings).kind, day):
                run.publish(run.statement(processed), send=True, once=True)
        except RelayError as error:
            if not isinstance(error, Stopped):
                title = phrase("Settling the late balance of {date} did not finish", date=run.as_of)
                rt.alert(rt.tr(title), str(error), source="settlement", once=f"{title}: {error}")
            raise


class _Run:
    def __init__(self, rt: Runtime, as_of: date, mode: Mode) -> None:
        self._rt, self._db, self._mode, self.as_of = rt, rt.db, mode, as_of
        self._inbox = Inbox(rt.settings, BUDGET)
        self._reconciler = Reconciler(rt, dry_run=mode.dry_run, stop=mode.stop)
        self._month, self._kind = as_of.replace(day=1), ledger_settings(rt.settings).kind

    def clear_processed(self) -> None:
        with holding(self._rt.settings, self._inbox.lock_name, self._mode.stop):
            for path in expired(Catalogue(self._rt), self._inbox, KEPT_DAYS):
                path.unlink(missing_ok=True)

    def process_inbox(self, due: date, progress: Progress | None) -> list[Processed]:
        catalogue = Catalogue(self._rt, BalanceContract(self._rt, due, self._reconciler))
        processed = process(self._rt, catalogue, self._inbox, self._mode, progress)
        for result in processed:
            if result.stuck and result.topic == BalanceContract.name:
                raise RelayError(f"{result.verdict.reason} The balance stays in incoming/.")
        return processed

    def statement(self, processed: list[Processed]) -> Statement:
        failed = len(self._inbox.files("failed"))
        if self._mode.dry_run:
            failed += sum(result.verdict.outcome == "failed" for result in processed)
        balances = self._balances()
        return Statement(
            self.as_of,
            self._sheet(self.as_of),
            self._comparison(),
            balances,
            failed,
            arrived=any(self._month <= balance.as_of <= self.as_of for balance in balances),
            watched=is_watched(self._rt.settings),
        )

    def figures(self, snapshot: BalanceSheet) -> Statement:
        """Return a settled day's figures by today's books, with no call to Whooing."""
        sheet = self._sheet(self.as_of) if self._kind == LOCAL else snapshot
        return Statement(self.as_of, sheet, self._comparison(), [], 0, arrived=True, watched=False)

    def publish(self, statement: Statement, *, send: bool, once: bool) -> Path:
        """Save the report and the snapshot, send what is to be sent, and return the report."""
        picture = None
        if statement.previous is not None:
            days = history.changes(self._db, self._kind, self.as_of, statement.sheet)
            picture = chart.draw(history.by_month(days))
        publication = Publication(self._rt, statement, picture, once)
        with holding(self._rt.settings, _MARKING):
            publication.save()
        if send:
            publication.post()
        newest = {balance.owner: balance.result.status for balance in statement.balances}
        waiting = not statement.arrived or any(status in FAILURES for status in newest.values())
        store.save_settlement(self._db, self._kind, self.as_of, statement.sheet, waiting=waiting)
        mark_overtaken(self._rt)
        log.info("settlement.saved", as_of=str(self.as_of))
        if send:
            publication.mail()
        return publication.path

    def _sheet(self, day: date) -> BalanceSheet:
        sheet = self._reconciler.ledger.sheet(day)
        for asset in sheet.assets:
            sheet.assets[asset] += self._reconciler.rehearsed_by(asset, day)
        return sheet

    def _comparison(self) -> Comparison | None:
        """Return the last earlier month's settlement: of several, the one nearest to this day."""
        snapshots = store.snapshots(self._db, self._kind, self._month - timedelta(days=1))
        if not snapshots:
            return None
        day = max(snapshots, key=lambda d: (d.year, d.month, -abs(d.day - self.as_of.day)))
        # The built-in ledger may have been corrected since, and costs nothing to read again.
        sheet = self._sheet(day) if self._kind == LOCAL else snapshots[day]
        return Comparison(day, sheet, self._gain(day, self.as_of, None))

    def _balances(self) -> list[OwnerBalance]:
        results = store.to_report(self._db, self._kind, self.as_of)
        if self._mode.dry_run:
            results |= self._reconciler.results
        balances = [
            OwnerBalance(
                day, owner, result, self._gain(day - timedelta(days=1), day, result.account)
            )
            for (day, owner), result in results.items()
            if day <= self.as_of
        ]
        places = {
            owner: place for place, owner in enumerate(ledger_settings(self._rt.settings).owners)
        }
        return sorted(balances, key=lambda one: (one.as_of, places.get(one.owner, len(places))))

    def _gain(self, after: date, until: date, asset: str | None) -> int:
        """Return the net of the gains and losses between two days, on one asset or on all."""
        rehearsed = sum(
            amount
            for (day, name), amount in self._reconciler.rehearsed.items()
            if after < day <= until and asset in (None, name)
        )
        if self._kind == LOCAL:
            return rehearsed + store.gain_entered(self._db, after, until, asset)
        return rehearsed + store.gain_posted(self._db, self._kind, after, until, asset)
