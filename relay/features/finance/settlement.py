"""The monthly settlement. Every step bears repeating, so after a crash it is simply run again."""

import hashlib
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from relay.errors import RelayError
from relay.features.finance.balance import today
from relay.features.finance.books import Sheet
from relay.features.finance.reconciliation import FAILURES, Reconciled, Reconciler
from relay.features.finance.report import Line, Statement
from relay.features.finance.topic import BUDGET, KEPT_DAYS, BalanceTopic
from relay.features.inbox.folders import Inbox, device_of, holding, is_watched
from relay.features.inbox.processor import Processed, Progress, process
from relay.features.inbox.registry import Registry
from relay.features.inbox.retention import expired
from relay.features.inbox.topics import Mode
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
        run.clear_processed()
        processed = run.process_inbox(date.max, progress)
        statement = run.statement(processed)
        if mode.dry_run:
            return Settled(statement, processed, None)
        return Settled(statement, processed, run.publish(statement, send=send, once=once))


def settle_late_balance(rt: Runtime, mode: Mode) -> None:
    """If the last settlement went without its balance, book one that has come, and report anew."""
    if device_of(BUDGET, rt.settings):
        return
    # A settlement under way may have missed the file, and has not yet said that it waits.
    with holding(rt.settings, _LOCK, mode.stop):
        last = rt.db.one(
            "SELECT as_of, waiting FROM settlements WHERE ledger = ? ORDER BY as_of DESC LIMIT 1",
            (rt.settings.ledger.kind,),
        )
        if last is None or not last["waiting"]:
            return
        run = _Run(rt, date.fromisoformat(last["as_of"]), mode)
        try:
            # Next month's balance must wait for its own settlement.
            processed = run.process_inbox(run.as_of, None)
            if run.has_news():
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
        self._month = as_of.replace(day=1)
        self._keys = {"ledger": rt.settings.ledger.kind, "day": str(as_of)}

    def clear_processed(self) -> None:
        if not self._mode.dry_run:
            with holding(self._rt.settings, self._inbox.lock_name, self._mode.stop):
                for path in expired(Registry(self._rt), self._inbox, KEPT_DAYS):
                    path.unlink(missing_ok=True)

    def process_inbox(self, due: date, progress: Progress | None) -> list[Processed]:
        registry = Registry(self._rt, BalanceTopic(self._rt, due, self._reconciler))
        processed = process(self._rt, registry, self._inbox, self._mode, progress)
        for result in processed:
            if result.stuck and result.topic == BalanceTopic.name:
                raise RelayError(f"{result.verdict.reason} The balance stays in incoming/.")
        return processed

    def has_news(self) -> bool:
        """Whether a balance has been reconciled that no report has told of."""
        sql = "SELECT 1 FROM reconciliations WHERE ledger = :ledger AND as_of <= :day"
        return bool(self._db.value(f"{sql} AND settlement IS NULL", self._keys))

    def statement(self, processed: list[Processed]) -> Statement:
        sheet = self._reconciler.ledger.sheet(self.as_of)
        for asset in sheet.assets:
            sheet.assets[asset] += self._reconciler.rehearsed(asset, self.as_of)
        failed = len(self._inbox.files("failed"))
        if self._mode.dry_run:
            failed += sum(result.verdict.outcome == "failed" for result in processed)
        lines = self._lines()
        return Statement(
            self.as_of,
            sheet,
            self._previous(),
            lines,
            failed,
            arrived=any(self._month <= line.as_of <= self.as_of for line in lines),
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
        self._save(statement)
        log.info("settlement.saved", as_of=str(self.as_of))
        if send and settings.smtp and not (once and self._db.recall(_MAILED) == key):
            from relay.features.finance.mail import mail_report

            try:
                mail_report(settings, settings.smtp, statement.title, markdown)
            except RelayError as error:
                raise RelayError(f"the report is saved as {path}, but {error}") from None
            self._db.remember(_MAILED, key)
        return path

    def _lines(self) -> list[Line]:
        rows = self._db.all(
            "SELECT * FROM reconciliations WHERE ledger = :ledger AND as_of <= :day"
            " AND (coalesce(settlement, :day) = :day OR as_of >= :month)",
            self._keys | {"month": str(self._month)},
        )
        stored = {
            (date.fromisoformat(row["as_of"]), row["owner"]): Reconciled.model_validate_json(
                row["result"]
            )
            for row in rows
        }
        rehearsed = self._reconciler.results if self._mode.dry_run else {}
        places = {owner: place for place, owner in enumerate(self._rt.settings.ledger.owners)}
        lines = [
            Line(day, owner, result, self._booked(result.account, day))
            for (day, owner), result in (stored | rehearsed).items()
            if day <= self.as_of
        ]
        return sorted(lines, key=lambda line: (line.as_of, places.get(line.owner, len(places))))

    def _booked(self, account: str, day: date) -> int:
        booked: int = self._db.value(
            "SELECT coalesce(sum(difference), 0) FROM postings"
            " WHERE ledger = ? AND as_of = ? AND account = ? AND state IN ('accepted', 'seen')",
            (self._keys["ledger"], str(day), account),
        )
        rehearsed = self._reconciler.rehearsed
        return booked + rehearsed(account, day) - rehearsed(account, day - timedelta(days=1))

    def _previous(self) -> tuple[date, Sheet] | None:
        """Return the last earlier month's snapshot: of several, the one nearest to this day."""
        row = self._db.one(
            "SELECT as_of, snapshot FROM settlements WHERE ledger = ? AND as_of < ?"
            " ORDER BY substr(as_of, 1, 7) DESC, abs(substr(as_of, 9) - ?) LIMIT 1",
            (self._keys["ledger"], str(self._month), self.as_of.day),
        )
        if row is None:
            return None
        return date.fromisoformat(row["as_of"]), Sheet.model_validate_json(row["snapshot"])

    def _save(self, statement: Statement) -> None:
        newest = {line.owner: line.result.status for line in statement.lines}
        waiting = not statement.arrived or any(status in FAILURES for status in newest.values())
        with self._db.transaction():
            row = {"ledger": self._keys["ledger"], "as_of": str(self.as_of), "waiting": waiting}
            snapshot = {"snapshot": statement.sheet.model_dump_json()}
            self._db.insert("settlements", row | snapshot, on_conflict="REPLACE")
            self._db.execute(
                "UPDATE reconciliations SET settlement = :day"
                " WHERE ledger = :ledger AND as_of <= :day AND settlement IS NULL",
                self._keys,
            )
