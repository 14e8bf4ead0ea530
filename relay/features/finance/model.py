"""What relay needs from a ledger, whichever kind it is."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import date
from typing import Literal, Protocol

from pydantic import BaseModel

from relay.errors import RelayError

Status = Literal["skipped", "aligned", "rejected", "journaled", "journal_failed", "superseded"]
FAILURES = ("rejected", "journal_failed")


class LedgerError(RelayError):
    """The ledger could not be read, or would not take an entry. Nothing in it has changed."""


class OutcomeUnknown(LedgerError):
    """A request left and no clear answer came. If it was an entry, it may be in the books."""


@dataclass(frozen=True)
class Entry:
    """A valuation entry. A positive `difference` is a gain, and a negative one a loss."""

    day: date
    asset: str
    counterpart: str
    difference: int
    memo: str

    @property
    def sides(self) -> tuple[str, str]:
        """The account to debit, and the one to credit."""
        gain = self.difference > 0
        return (self.asset, self.counterpart) if gain else (self.counterpart, self.asset)

    @property
    def item(self) -> str:
        return "주식 평가 이익" if self.difference > 0 else "주식 평가 손실"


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


class Ledger(Protocol):
    """Every read is fresh, and raises LedgerError rather than guess."""

    def balance(self, asset: str, day: date) -> int | None:
        """Return an asset's balance at the end of a day, or None if it was not in the books."""

    def sheet(self, day: date) -> BalanceSheet:
        """Return every asset and liability at the end of a day."""

    def post(self, entry: Entry) -> None:
        """Make an entry, once."""

    def atomic(self) -> AbstractContextManager[None]:
        """Commit an entry together with relay's record of it, if this ledger can."""
