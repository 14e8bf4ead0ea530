"""The monthly settlement. Every step bears repeating, so after a crash it is simply run again."""

import hashlib
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from relay.errors import RelayError
from relay.features.finance import store
from relay.features.finance.balance import today
from relay.features.finance.model import FAILURES
from relay.features.finance.reconciliation import Reconciler
from relay.features.finance.report import Finding, Statement
from relay.features.finance.topic import BUDGET, KEPT_DAYS, BalanceTopic
from relay.features.inbox.catalogue import Catalogue
from relay.features.inbox.contracts import Mode
from relay.features.inbox.folders import Inbox, device_of, holding, is_watched
from relay.features.inbox.processor import Processed, Progress, process
from relay.features.inbox.retention import expired
from relay.runtime import Runtime
from relay.store.files import disk_error, make_private_folder, write_atomically
from relay.system.logs import log
from relay.system.programs import Stopped

_LOCK = "settlement"
_MAILED = "settlement.mailed"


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


def settle_late_balance(rt: Runtime, mode: Mode) -> None:
    """If the last settlement went without its balance, book one that has come, and report anew."""
    if device_of(BUDGET, rt.settings):
        return
    # Wait for a settlement that is under way: only at its end does it record a missing balance.
    with holding(rt.settings, _LOCK, mode.stop):
        if (day := store.waiting_settlement(rt.db, rt.settings.ledger.kind)) is None:
            return
        run = _Run(rt, day, mode)
        try:
            # Next month's balance must wait for its own settlement.
            processed = run.process_inbox(run.as_of, None)
            if store.has_unreported(rt.db, rt.settings.ledger.kind, day):
                run.publish(run.statement(processed), send=True, once=True)
        except RelayError as error:
            if not isinstance(error, Stopped):
                title = f"Settling the late balance of {run.as_of} did not finish"
                rt.alert(title, str(error), source="settlement", once=f"{title}: {error}")
            raise


class _Run:
    def __init__(self, rt: Runtime, as_of: date, mode: Mode) -> None:
        self._rt, self._db, self._mode, self.as_of = rt, rt.db, mode, as_of
        self._inbox = Inbox(rt.settings, BUDGET)
        self._reconciler = Reconciler(rt, dry_run=mode.dry_run, stop=mode.stop)
        self._month, self._kind = as_of.replace(day=1), rt.settings.ledger.kind

    def clear_processed(self) -> None:
        with holding(self._rt.settings, self._inbox.lock_name, self._mode.stop):
            for path in expired(Catalogue(self._rt), self._inbox, KEPT_DAYS):
                path.unlink(missing_ok=True)

    def process_inbox(self, due: date, progress: Progress | None) -> list[Processed]:
        registry = Catalogue(self._rt, BalanceTopic(self._rt, due, self._reconciler))
        processed = process(self._rt, registry, self._inbox, self._mode, progress)
        for result in processed:
            if result.stuck and result.topic == BalanceTopic.name:
                raise RelayError(f"{result.verdict.reason} The balance stays in incoming/.")
        return processed

    def statement(self, processed: list[Processed]) -> Statement:
        sheet = self._reconciler.ledger.sheet(self.as_of)
        for asset in sheet.assets:
            sheet.assets[asset] += self._reconciler.rehearsed_by(asset, self.as_of)
        failed = len(self._inbox.files("failed"))
        if self._mode.dry_run:
            failed += sum(result.verdict.outcome == "failed" for result in processed)
        findings = self._findings()
        return Statement(
            self.as_of,
            sheet,
            store.previous_snapshot(self._db, self._kind, self.as_of),
            findings,
            failed,
            arrived=any(self._month <= finding.as_of <= self.as_of for finding in findings),
            watched=is_watched(self._rt.settings),
        )

    def publish(self, statement: Statement, *, send: bool, once: bool) -> Path:
        """Save the report and the snapshot, send what is to be sent, and return the report."""
        settings, markdown = self._rt.settings, statement.markdown()
        path = (settings.ledger.reports or settings.paths.state / "reports") / f"{self.as_of}.md"
        try:
            make_private_folder(path.parent)
            write_atomically(path, markdown.encode())
        except OSError as error:
            raise disk_error(path, error) from None
        key = f"settlement:{hashlib.sha256(markdown.encode()).hexdigest()[:16]}"
        if send:
            self._rt.alert(
                statement.title,
                statement.summary(),
                source="settlement",
                severity="info",
                once=key if once else None,
            )
        newest = {finding.owner: finding.result.status for finding in statement.findings}
        waits = not statement.arrived or any(status in FAILURES for status in newest.values())
        store.save_settlement(self._db, self._kind, self.as_of, statement.sheet, waits)
        log.info("settlement.saved", as_of=str(self.as_of))
        if send and settings.smtp and not (once and self._db.recall(_MAILED) == key):
            from relay.features.finance.mail import mail_report

            try:
                mail_report(settings, settings.smtp, statement.title, markdown)
            except RelayError as error:
                raise RelayError(f"the report is saved as {path}, but {error}") from None
            self._db.remember(_MAILED, key)
        return path

    def _findings(self) -> list[Finding]:
        reconciler, results = self._reconciler, store.to_report(self._db, self._kind, self.as_of)
        findings, rehearsed = [], reconciler.results if self._mode.dry_run else {}
        for (day, owner), result in (results | rehearsed).items():
            booked = store.gain_posted(self._db, self._kind, result.account, day)
            booked += reconciler.rehearsed[day, result.account]
            if day <= self.as_of:
                findings.append(Finding(day, owner, result, booked))
        places = {owner: place for place, owner in enumerate(self._rt.settings.ledger.owners)}
        return sorted(findings, key=lambda one: (one.as_of, places.get(one.owner, len(places))))
