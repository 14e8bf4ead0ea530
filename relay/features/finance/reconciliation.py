"""Bringing each owner's asset into line with a balance, with never an entry too many.

An entry is recorded as a posting before it is made, and the posting stays open until a fresh
read shows the entry in the books. While one is open, nothing else is posted to its account.
"""

import threading
from collections import Counter
from contextlib import suppress
from datetime import date, timedelta
from functools import cached_property
from typing import Literal

from relay.features.finance import store
from relay.features.finance.balance import Balance
from relay.features.finance.local_ledger import LOCAL, LocalLedger
from relay.features.finance.model import (
    Ledger,
    LedgerError,
    OutcomeUnknown,
    Reconciled,
    Status,
    Valuation,
)
from relay.features.finance.money import signed, won
from relay.features.finance.settings import LedgerSettings, ledger_settings
from relay.features.finance.store import Posting
from relay.protocol.times import span
from relay.runtime import Runtime
from relay.system.logs import log


def open_ledger(rt: Runtime, stop: threading.Event) -> Ledger:
    """Return the ledger that the settings name."""
    if ledger_settings(rt.settings).kind == LOCAL:
        return LocalLedger(rt.db, ledger_settings(rt.settings))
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
        self._rt, self._db, self._rules = rt, rt.db, ledger_settings(rt.settings)
        self._dry_run, self._stop = dry_run, stop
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
        as_of, results, self._doubted = balance.as_of, {}, []
        for owner, total in balance.owners.items():
            account = self._rules.owners[owner]
            result = Reconciled(
                status="skipped", account=account, total=total, rates=balance.exchange_rates
            )
            with self.ledger.atomic():
                self._reconcile(result, as_of, message_id)
                if not self._dry_run:
                    store.record_reconciled(self._db, self._rules.kind, as_of, owner, result)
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
        asset, memo = result.account, f"relay {message_id}"
        # Read the open posting before the balance. In the other order, its entry could arrive
        # between the two reads, and be booked a second time.
        doubt = self._open_posting(asset)
        book = self.ledger.balance(asset, as_of)
        later = store.settled_days(self._db, self._rules.kind, asset, as_of + timedelta(days=1))
        result.settled_later = later[0] if later else None
        if book is None:
            result.detail = f"{asset} is not in the ledger on {as_of}."
            if self._rules.kind == LOCAL:
                result.detail += " Open it with a --date no later than that, and send again."
            return
        result.book = book + self.rehearsed_by(asset, as_of)
        result.difference = difference = result.total - result.book
        result.status = judge(difference, self._rules)
        valuation = Valuation(as_of, asset, self._rules.counterpart(difference), difference, memo)
        if result.status == "rejected":
            result.detail = (
                f"the difference is over {won(self._rules.rejected_over)}. If it is right, "
                "raise ledger.rejected_over or book it by hand, and then retry."
            )
        elif result.status == "journaled" and later and not self.ledger.corrects_the_past:
            self._leave_to_a_person(result, valuation, later[0])
        elif result.status == "journaled":
            if fault := self._blocked(doubt, message_id) or self._post(valuation, result):
                result.status, result.detail = "journal_failed", str(fault)
                result.cause = fault.cause
            elif later:
                result.detail = f"it is offset on {later[0]}, whose balance stands."

    def _leave_to_a_person(self, result: Reconciled, valuation: Valuation, later: date) -> None:
        back = -valuation.difference
        offset = Valuation(later, valuation.asset, self._rules.counterpart(back), back, "")
        result.status, result.by_hand = "superseded", [valuation.entry(), offset.entry("offset")]
        entries = "; ".join(
            f"on {entry.day}, debit {entry.debit} and credit {entry.credit} {won(entry.amount)}"
            for entry in result.by_hand
        )
        result.detail = (
            f"{later} is settled, and relay does not rewrite the past in Whooing. "
            f"Make these entries by hand, and then retry: {entries}."
        )

    def _open_posting(self, account: str) -> Posting | None:
        """Return the posting whose entry the books still do not show, if there is one."""
        posting = store.open_posting(self._db, self._rules.kind, account)
        if posting is None:
            return None
        book = self.ledger.balance(account, posting.as_of)
        if book is None or judge(posting.target - book, self._rules) != "aligned":
            return posting
        self._mark(posting.id, "seen")
        return None

    def _blocked(self, posting: Posting | None, message_id: str) -> LedgerError | None:
        """Say why nothing may be posted. Only a retry, after a wait, gives up on a posting."""
        if posting is None:
            return None
        retried = posting.failed_envelope == message_id
        if retried and self._rt.now() - posting.at >= self._rules.repost_after:
            self._mark(posting.id, "void")
            return None
        return self._doubt(
            posting.id,
            f"an entry of {signed(posting.difference)} for {posting.as_of} was sent before, "
            "and the books do not show it.",
        )

    def _post(self, valuation: Valuation, result: Reconciled) -> LedgerError | None:
        """Make an entry, and return what went wrong, if anything did."""
        asset, day = valuation.asset, valuation.day
        if self._dry_run:
            self.rehearsed[day, asset] += valuation.difference
            if result.settled_later:
                self.rehearsed[result.settled_later, asset] -= valuation.difference
            return None
        kind, unknown = self._rules.kind, None
        posting_id = store.begin_posting(self._db, kind, valuation, result.total, self._rt.now())
        try:
            self.ledger.post(valuation)
            self._mark(posting_id, "accepted")
        except OutcomeUnknown as error:
            unknown = error
        except LedgerError as error:
            self._mark(posting_id, "void")
            return error
        log.info("ledger.posted", account=asset, as_of=str(day), sure=not unknown)
        with suppress(LedgerError):
            if self._open_posting(asset) is None:
                return None
        if unknown is None:
            return None
        return self._doubt(posting_id, f"{unknown} The entry may or may not be in the books.")

    def _doubt(self, posting_id: int, finding: str) -> LedgerError:
        self._doubted.append(posting_id)
        return LedgerError(
            f"{finding} Look in the ledger, wait {span(self._rules.repost_after)}, and use "
            "`relay inbox retry`: it posts only what is still missing.",
            "unknown",
        )

    def _mark(self, posting_id: int, state: Literal["accepted", "seen", "void"]) -> None:
        if not self._dry_run:
            store.mark_posting(self._db, posting_id, state)
