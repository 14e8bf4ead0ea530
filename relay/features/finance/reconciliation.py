"""Bringing each owner's asset into line with a balance, with never an entry too many.

An entry is recorded as a posting before it is made, and the posting stays open until a fresh
read shows the entry in the books. While one is open, nothing else is posted to its account.
"""

import threading
from contextlib import suppress
from datetime import date
from functools import cached_property
from typing import Literal

from pydantic import BaseModel

from relay.features.finance.balance import Balance
from relay.features.finance.books import Entry, Ledger, LedgerError, OutcomeUnknown
from relay.features.finance.local import LocalLedger
from relay.features.finance.money import signed, won
from relay.protocol.times import span
from relay.runtime import Runtime
from relay.settings.sections.finance import LedgerSettings
from relay.store.database import Row
from relay.system.logs import log

Status = Literal["skipped", "aligned", "rejected", "journaled", "journal_failed", "superseded"]
FAILURES = ("rejected", "journal_failed")


class Reconciled(BaseModel):
    """What a balance came to for one owner. `difference` is `total` less `book`."""

    status: Status
    difference: int | None = None
    account: str
    total: int
    book: int | None = None
    detail: str | None = None


def open_ledger(rt: Runtime, stop: threading.Event) -> Ledger:
    """Return the ledger that the settings name."""
    if rt.settings.ledger.kind == "local":
        return LocalLedger(rt.db)
    from relay.features.finance.whooing import WhooingLedger

    return WhooingLedger(rt.settings, stop)


def judge(difference: int, rules: LedgerSettings) -> Status:
    """Say what a difference calls for."""
    if abs(difference) < rules.aligned_under:
        return "aligned"
    return "rejected" if abs(difference) > rules.rejected_over else "journaled"


class Reconciler:
    """Applies balances in order. Hold budget's inbox lock. A dry run only keeps count."""

    def __init__(self, rt: Runtime, *, dry_run: bool, stop: threading.Event) -> None:
        self._rt, self._db, self._rules = rt, rt.db, rt.settings.ledger
        self._dry_run, self._stop = dry_run, stop
        self.results: dict[tuple[date, str], Reconciled] = {}
        # The entries that a dry run would have made, summed by day and asset.
        self._rehearsed: dict[tuple[date, str], int] = {}
        # The open postings over which the last balance failed.
        self._doubted: list[int] = []

    @cached_property
    def ledger(self) -> Ledger:
        return open_ledger(self._rt, self._stop)

    def apply(self, message_id: str, balance: Balance) -> dict[str, Reconciled]:
        """Reconcile every owner, or raise LedgerError if the books cannot be read."""
        as_of, results = balance.as_of, {}
        last, self._doubted = self._last_applied(), []
        for owner, total in balance.owners.items():
            result = Reconciled(status="superseded", account=self._rules.owners[owner], total=total)
            if last > as_of.isoformat():
                result.detail = f"the balance of {last} has been applied already."
            else:
                self._reconcile(result, as_of, message_id)
            self._record(as_of, owner, result)
            results[owner] = result
        return results

    def note_failure(self, message_id: str) -> None:
        """Record that the last balance is in failed/, from where only a person brings it back."""
        while self._doubted:
            sql = "UPDATE postings SET failed_envelope = ? WHERE id = ?"
            self._db.execute(sql, (message_id, self._doubted.pop()))

    def rehearsed(self, asset: str, day: date) -> int:
        """Return what a dry run's entries would have added to an asset by a day."""
        return sum(
            difference
            for (when, account), difference in self._rehearsed.items()
            if account == asset and when <= day
        )

    def _reconcile(self, result: Reconciled, as_of: date, message_id: str) -> None:
        # First the open posting, then the balance: an entry that lands between the two reads
        # must be in the one that the difference comes from.
        doubt = self._open_posting(result.account)
        book = self.ledger.balance(result.account, as_of)
        if book is None:
            result.status = "skipped"
            result.detail = f"{result.account} is not in the ledger on {as_of}."
            if self._rules.kind == "local":
                result.detail += " Open it with a --date no later than that, and send again."
            return
        result.book = book + self.rehearsed(result.account, as_of)
        result.difference = difference = result.total - result.book
        result.status = judge(difference, self._rules)
        if result.status == "rejected":
            result.detail = (
                f"the difference is over {won(self._rules.rejected_over)}. If it is right, "
                "raise ledger.rejected_over or book it by hand, and then retry."
            )
        elif result.status == "journaled":
            counterpart = self._rules.gain_account if difference > 0 else self._rules.loss_account
            entry = Entry(as_of, result.account, counterpart, difference, f"relay {message_id}")
            result.detail = self._blocked(doubt, message_id) or self._post(
                entry, result.total, message_id
            )
            if result.detail is not None:
                result.status = "journal_failed"

    def _open_posting(self, account: str) -> Row | None:
        """Return the posting whose entry the books still do not show, if there is one."""
        posting = self._db.one(
            "SELECT * FROM postings"
            " WHERE ledger = ? AND account = ? AND state IN ('sent', 'accepted')",
            (self._rules.kind, account),
        )
        if posting is None:
            return None
        book = self.ledger.balance(account, date.fromisoformat(posting["as_of"]))
        if book is None or judge(posting["target"] - book, self._rules) != "aligned":
            return posting
        self._mark(posting["id"], state="seen")
        return None

    def _blocked(self, posting: Row | None, message_id: str) -> str | None:
        """Say why nothing may be posted yet. Giving up on an entry takes a person, and time."""
        if posting is None:
            return None
        retried = posting["failed_envelope"] == message_id
        if retried and self._rt.now() - posting["at"] >= self._rules.repost_after:
            self._mark(posting["id"], state="void")
            return None
        self._doubted.append(posting["id"])
        return (
            f"an entry of {signed(posting['difference'])} for {posting['as_of']} was sent before, "
            f"and the books do not show it. {self._advice()}"
        )

    def _post(self, entry: Entry, target: int, message_id: str) -> str | None:
        """Make an entry, and return what went wrong, if anything did."""
        if self._dry_run:
            key = (entry.day, entry.asset)
            self._rehearsed[key] = self._rehearsed.get(key, 0) + entry.difference
            return None
        with self.ledger.atomic():
            posting_id, unknown = self._begin_posting(entry, target), None
            try:
                self.ledger.post(entry)
                self._mark(posting_id, state="accepted")
            except OutcomeUnknown as error:
                unknown = error
            except LedgerError as error:
                self._mark(posting_id, state="void")
                return str(error)
            log.info("ledger.posted", account=entry.asset, as_of=str(entry.day), sure=not unknown)
            with suppress(LedgerError):
                if self._open_posting(entry.asset) is None:
                    return None
        if unknown is None:
            return None
        self._doubted.append(posting_id)
        return f"{unknown} The entry may or may not be in the books. {self._advice()}"

    def _advice(self) -> str:
        return (
            f"Look in the ledger, wait {span(self._rules.repost_after)}, and use "
            "`relay inbox retry`: it posts only what is still missing."
        )

    def _begin_posting(self, entry: Entry, target: int) -> int:
        with self._db.transaction():
            posting_id: int = self._db.value(
                "INSERT INTO postings (ledger, account, as_of, difference, target, at, state)"
                " VALUES (?, ?, ?, ?, ?, ?, 'sent') RETURNING id",
                (
                    self._rules.kind,
                    entry.asset,
                    str(entry.day),
                    entry.difference,
                    target,
                    self._rt.now(),
                ),
            )
        return posting_id

    def _mark(self, posting_id: int, state: str) -> None:
        if not self._dry_run:
            self._db.execute("UPDATE postings SET state = ? WHERE id = ?", (state, posting_id))

    def _last_applied(self) -> str:
        queries = (
            "SELECT max(as_of) FROM reconciliations WHERE ledger = ? AND applied",
            "SELECT max(as_of) FROM postings WHERE ledger = ? AND state != 'void'",
        )
        return max(self._db.value(sql, (self._rules.kind,)) or "" for sql in queries)

    def _record(self, as_of: date, owner: str, result: Reconciled) -> None:
        self.results[as_of, owner] = result
        if not self._dry_run:
            # A straggler that is superseded must not wipe out what was applied for its day.
            applied = result.status in ("aligned", "journaled")
            self._db.execute(
                "INSERT INTO reconciliations VALUES (?, ?, ?, ?, ?, NULL) ON CONFLICT DO UPDATE"
                " SET result = excluded.result, applied = applied OR excluded.applied,"
                " settlement = NULL"
                " WHERE NOT (applied AND excluded.result ->> 'status' = 'superseded')",
                (self._rules.kind, str(as_of), owner, result.model_dump_json(), applied),
            )
