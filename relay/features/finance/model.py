"""What the books are made of, and what relay needs from a ledger, whichever kind it is."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import date
from typing import Literal, Protocol

from pydantic import BaseModel

from relay.errors import RelayError

AccountKind = Literal["assets", "liabilities", "capital", "income", "expenses"]
EntryKind = Literal["opening", "valuation", "offset", "transfer", "income", "expense"]
Status = Literal[
    "skipped", "aligned", "rejected", "journaled", "journal_failed", "superseded", "voided"
]
FAILURES = ("rejected", "journal_failed", "superseded")
# Why an entry was not made, in a form that the report can put into Korean.
Cause = Literal[
    "refused", "key", "blocked", "quota", "rate_limit", "account", "unreachable", "unknown"
]


class LedgerError(RelayError):
    """The ledger could not be read, or would not take an entry. Nothing in it has changed."""

    def __init__(self, message: str, cause: Cause = "refused") -> None:
        super().__init__(message)
        self.cause = cause


class OutcomeUnknown(LedgerError):
    """A request left and no clear answer came. If it was an entry, it may be in the books."""


class LedgerEntry(BaseModel):
    """An entry in the books. It has an `id` once it is in the built-in ledger."""

    id: int | None = None
    day: date
    debit: str
    credit: str
    amount: int
    item: str
    memo: str = ""
    kind: EntryKind
    voids: int | None = None
    voided_by: int | None = None


@dataclass(frozen=True)
class Valuation:
    """A change in an asset's worth. A positive `difference` is a gain, a negative one a loss."""

    day: date
    asset: str
    counterpart: str
    difference: int
    memo: str

    def entry(self, kind: EntryKind = "valuation") -> LedgerEntry:
        gain = self.difference > 0
        return LedgerEntry(
            day=self.day,
            debit=self.asset if gain else self.counterpart,
            credit=self.counterpart if gain else self.asset,
            amount=abs(self.difference),
            item="주식 평가 이익" if gain else "주식 평가 손실",
            memo=self.memo,
            kind=kind,
        )


class BalanceSheet(BaseModel):
    """The balances of one day, by account name."""

    assets: dict[str, int]
    liabilities: dict[str, int] = {}

    @property
    def net_worth(self) -> int:
        return sum(self.assets.values()) - sum(self.liabilities.values())


class Reconciled(BaseModel):
    """What a balance came to for one owner. `difference` is `total` less `book`."""

    status: Status
    difference: int | None = None
    account: str
    total: int
    book: int | None = None
    detail: str | None = None
    cause: Cause | None = None
    # The next day that was settled before this balance came. It makes this one a correction.
    settled_later: date | None = None
    # The entries that only a person may make.
    by_hand: list[LedgerEntry] = []
    # The won for one unit of each currency that the balance was converted from.
    rates: dict[str, float] = {}

    @property
    def is_unapplied_correction(self) -> bool:
        return self.settled_later is not None and self.status in FAILURES


class Month(BaseModel):
    """Net worth grows in a month by `moved_in`, which came from outside, and by `gain`."""

    month: str
    net_worth: int
    moved_in: int
    gain: int


class Ledger(Protocol):
    """Every read is fresh, and raises LedgerError rather than guess."""

    # Whether `post` may be for a day before a settled one, whose balance it then keeps.
    corrects_the_past: bool

    def balance(self, asset: str, day: date) -> int | None:
        """Return an asset's balance at the end of a day, or None if it was not in the books."""

    def sheet(self, day: date) -> BalanceSheet:
        """Return every asset and liability at the end of a day."""

    def post(self, valuation: Valuation) -> None:
        """Make an entry, once."""

    def atomic(self) -> AbstractContextManager[None]:
        """Commit an entry together with relay's record of it, if this ledger can."""
