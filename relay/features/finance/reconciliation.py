"""Bringing each owner's asset into line with a balance, with never an entry too many.

An entry is recorded as a posting before it is made, and the posting stays open until a fresh
read shows the entry in the books. While one is open, nothing else is posted to its account.
"""

import threading
from collections import Counter
from contextlib import suppress
from datetime import date
from functools import cached_property

from relay.features.finance import store
from relay.features.finance.balance import Balance
from relay.features.finance.local_ledger import LocalLedger
from relay.features.finance.model import (
    Entry,
    Ledger,
    LedgerError,
    OutcomeUnknown,
    Reconciled,
    Status,
)
from relay.features.finance.money import signed, won
from relay.protocol.times import span
from relay.runtime import Runtime
from relay.settings.sections.finance import LedgerSettings
from relay.store.database import Row
from relay.system.logs import log


def open_ledger(rt: Runtime, stop: threading.Event) -> Ledger:
    """Return the ledger that the settings name."""
    if rt.settings.ledger.kind == "local":
        return LocalLedger(rt.db)
    from relay.features.finance.whooing_ledger import WhooingLedger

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
        self._dry_run, self._stop, self._kind = dry_run, stop, self._rules.kind
        self.results: dict[tuple[date, str], Reconciled] = {}
        # The entries that a dry run would have made, summed by day and asset.
        self.rehearsed: Counter[tuple[date, str]] = Counter()
        # The open postings over which the last balance failed.
        self._doubted: list[int] = []

    @cached_property
    def ledger(self) -> Ledger:
        return open_ledger(self._rt, self._stop)

    def apply(self, message_id: str, balance: Balance) -> dict[str, Reconciled]:
        """Reconcile every owner, or raise LedgerError if the books cannot be read."""
        as_of, results = balance.as_of, {}
        last, self._doubted = store.last_applied(self._db, self._kind), []
        for owner, total in balance.owners.items():
            result = Reconciled(status="superseded", account=self._rules.owners[owner], total=total)
            if last > as_of.isoformat():
                result.detail = f"the balance of {last} has been applied already."
            else:
                self._reconcile(result, as_of, message_id)
            if not self._dry_run:
                store.record_reconciled(self._db, self._kind, as_of, owner, result)
            results[owner] = self.results[as_of, owner] = result
        return results

    def note_failure(self, message_id: str) -> None:
        """Record that the last balance is in failed/, from where only a person brings it back."""
        while self._doubted:
            store.note_failed_envelope(self._db, self._doubted.pop(), message_id)

    def rehearsed_by(self, asset: str, day: date) -> int:
        """Return what a dry run's entries would have added to an asset by a day."""
        entries = self.rehearsed.items()
        return sum(amount for (when, name), amount in entries if name == asset and when <= day)

    def _reconcile(self, result: Reconciled, as_of: date, message_id: str) -> None:
        # In the other order, an entry that arrived between these two reads would be booked again.
        doubt = self._open_posting(result.account)
        book = self.ledger.balance(result.account, as_of)
        if book is None:
            result.status = "skipped"
            result.detail = f"{result.account} is not in the ledger on {as_of}."
            if self._rules.kind == "local":
                result.detail += " Open it with a --date no later than that, and send again."
            return
        result.book = book + self.rehearsed_by(result.account, as_of)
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
        posting = store.open_posting(self._db, self._kind, account)
        if posting is None:
            return None
        book = self.ledger.balance(account, date.fromisoformat(posting["as_of"]))
        if book is None or judge(posting["target"] - book, self._rules) != "aligned":
            return posting
        self._mark(posting["id"], state="seen")
        return None

    def _blocked(self, posting: Row | None, message_id: str) -> str | None:
        """Say why nothing may be posted. Only a retry, after a wait, gives up on a posting."""
        if posting is None:
            return None
        retried = posting["failed_envelope"] == message_id
        if retried and self._rt.now() - posting["at"] >= self._rules.repost_after:
            self._mark(posting["id"], state="void")
            return None
        sent = f"an entry of {signed(posting['difference'])} for {posting['as_of']} was sent before"
        return self._doubt(posting["id"], f"{sent}, and the books do not show it.")

    def _post(self, entry: Entry, target: int, message_id: str) -> str | None:
        """Make an entry, and return what went wrong, if anything did."""
        if self._dry_run:
            self.rehearsed[entry.day, entry.asset] += entry.difference
            return None
        with self.ledger.atomic():
            posting_id = store.begin_posting(self._db, self._kind, entry, target, self._rt.now())
            unknown = None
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
        return self._doubt(posting_id, f"{unknown} The entry may or may not be in the books.")

    def _doubt(self, posting_id: int, finding: str) -> str:
        self._doubted.append(posting_id)
        return (
            f"{finding} Look in the ledger, wait {span(self._rules.repost_after)}, and use "
            "`relay inbox retry`: it posts only what is still missing."
        )

    def _mark(self, posting_id: int, state: str) -> None:
        if not self._dry_run:
            store.mark_posting(self._db, posting_id, state)
