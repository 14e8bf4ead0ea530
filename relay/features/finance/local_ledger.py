"""The built-in double-entry ledger, in the device's database.

A settled day's balance is the broker's own figure, so nothing that is entered later may move it.
An entry that would is followed by an offset on that day. The gain then moves between the months,
and the balances stand.
"""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import date, timedelta

from relay.errors import RelayError, did_you_mean
from relay.features.finance import store
from relay.features.finance.model import (
    AccountKind,
    BalanceSheet,
    EntryKind,
    LedgerEntry,
    LedgerError,
    Valuation,
)
from relay.features.finance.settings import LedgerSettings
from relay.protocol.text import excerpt
from relay.store.database import Database

OPENING, INCOME, EXPENSES = "기초잔액", "기타수입", "기타지출"
LOCAL = "local"
_HELD = ("assets", "liabilities")
_DEBIT_KINDS = ("assets", "expenses")
_ITEMS: dict[EntryKind, str] = {
    "opening": OPENING,
    "transfer": "이체",
    "income": "수입",
    "expense": "지출",
}


def no_such_account(name: str, known: Iterable[str]) -> RelayError:
    return RelayError(
        f"no asset or debt is named {excerpt(name)!r}.{did_you_mean(name, known)} "
        "`relay ledger show` lists them, and `relay ledger open` adds one."
    )


class LocalLedger:
    """An account is in the books from the day on which it was opened.

    Each method that writes returns the entries that it made, offsets included.
    """

    corrects_the_past = True

    def __init__(self, db: Database, rules: LedgerSettings) -> None:
        self._db, self._rules = db, rules

    def balance(self, asset: str, day: date) -> int | None:
        is_asset = store.account_kind(self._db, asset, day) == "assets"
        return store.net(self._db, asset, day) if is_asset else None

    def sheet(self, day: date) -> BalanceSheet:
        accounts = store.accounts(self._db, day).values()
        return BalanceSheet(
            assets={one.name: one.net for one in accounts if one.kind == "assets"},
            liabilities={one.name: -one.net for one in accounts if one.kind == "liabilities"},
        )

    def balances(self, day: date) -> dict[str, int]:
        """Return every account's balance, positive on the side where it normally is."""
        accounts = store.accounts(self._db, day).values()
        return {one.name: one.net * (1 if one.kind in _DEBIT_KINDS else -1) for one in accounts}

    def atomic(self) -> AbstractContextManager[None]:
        return self._db.transaction()

    def post(self, valuation: Valuation) -> None:
        with self._keeping_settled([valuation.asset], valuation.day + timedelta(days=1)) as made:
            made.append(self._add_valuation(valuation, "valuation"))

    def open(
        self, name: str, kind: AccountKind, amount: int, day: date, *, replace: bool
    ) -> list[LedgerEntry]:
        """Add an asset or a debt. `replace` corrects the opening of one with no other entry."""
        if name in (OPENING, self._rules.gain_account, self._rules.loss_account):
            raise RelayError(
                f"{name} is in use for the other side of entries. Choose another name."
            )
        with self._keeping_settled([name], date.min) as made:
            self._provide(OPENING, "capital")
            if known := store.accounts(self._db).get(name):
                standing = [e for e in store.entries(self._db, name) if not e.voids]
                standing = [entry for entry in standing if not entry.voided_by]
                if known.kind not in _HELD or any(entry.kind != "opening" for entry in standing):
                    raise RelayError(f"{name} is in use already, so it cannot be opened again.")
                if not replace:
                    raise RelayError(
                        f"{name} was opened on {known.opened}. "
                        "To correct its amount or its date, add --replace."
                    )
                made += map(self._reverse, standing)
            store.save_account(self._db, name, kind, day)
            if amount:
                sides = (name, OPENING) if kind == "assets" else (OPENING, name)
                made.append(self._add("opening", day, *sides, amount, ""))
        return made

    def move(
        self, source: str | None, target: str | None, amount: int, day: date, memo: str
    ) -> list[LedgerEntry]:
        """Move money between two accounts. None stands for the world outside."""
        if source == target:
            raise RelayError(f"--from and --to are both {source}. Name two accounts.")
        names = [name for name in (source, target) if name is not None]
        with self._keeping_settled(names, day) as made:
            for name in names:
                self._check_open(name, day)
            kind: EntryKind = "transfer"
            if source is None:
                kind, source = "income", self._provide(INCOME, "income")
            if target is None:
                kind, target = "expense", self._provide(EXPENSES, "expenses")
            made.append(self._add(kind, day, target, source, amount, memo))
        return made

    def void(self, number: int) -> list[LedgerEntry]:
        """Reverse an entry on its own day. Voiding a gain or a loss unsettles that day."""
        with self._db.transaction():
            entry = self._voidable(number)
            sides = [entry.debit, entry.credit]
            if entry.kind == "valuation":
                for name in sides:
                    store.unsettle(self._db, LOCAL, name, entry.day)
            with self._keeping_settled(sides, entry.day) as made:
                made.append(self._reverse(entry))
        return made

    @contextmanager
    def _keeping_settled(self, names: list[str], since: date) -> Iterator[list[LedgerEntry]]:
        """Commit the entries made inside, with offsets for each settled day that they moved."""
        with self._db.transaction():
            settled = {
                (name, day): store.net(self._db, name, day)
                for name in names
                for day in store.settled_days(self._db, LOCAL, name, since)
            }
            made: list[LedgerEntry] = []
            yield made
            cause = ", ".join(f"#{entry.id}" for entry in made)
            for (name, day), before in settled.items():
                if self.balance(name, day) is None:  # It has been opened anew, on a later day.
                    store.unsettle(self._db, LOCAL, name, day)
                elif difference := before - store.net(self._db, name, day):
                    counterpart = self._rules.counterpart(difference)
                    offset = Valuation(day, name, counterpart, difference, f"{cause} 상쇄")
                    made.append(self._add_valuation(offset, "offset"))

    def _voidable(self, number: int) -> LedgerEntry:
        entry = store.entry(self._db, number)
        if entry is None:
            raise RelayError(f"there is no entry {number}. `relay ledger entries` lists them.")
        if entry.voided_by:
            raise RelayError(f"entry {number} has been voided already, by {entry.voided_by}.")
        if entry.voids:
            raise RelayError(f"entry {number} is the void of {entry.voids}. Enter that one again.")
        if entry.kind == "offset":
            raise RelayError(
                f"entry {number} keeps the balance that was settled for {entry.day}. Void the "
                "entry that its memo names, or send another balance for that day."
            )
        return entry

    def _check_open(self, name: str, day: date) -> None:
        held = {one.name: one for one in store.accounts(self._db).values() if one.kind in _HELD}
        if name not in held:
            raise no_such_account(name, held)
        if held[name].opened > day:
            raise RelayError(
                f"{name} was opened on {held[name].opened}, after {day}, so its opening balance "
                "includes this already. Check --date."
            )

    def _provide(self, name: str, kind: AccountKind) -> str:
        """Make sure of an account for the other side of an entry."""
        found = store.account_kind(self._db, name)
        if found is None:
            store.save_account(self._db, name, kind, date.min)
        elif found in _HELD:
            raise LedgerError(
                f"{name} is an asset or a debt, so it cannot take {kind}. For gains and losses, "
                "name another in ledger.gain_account or ledger.loss_account.",
                "account",
            )
        return name

    def _add(
        self, kind: EntryKind, day: date, debit: str, credit: str, amount: int, memo: str
    ) -> LedgerEntry:
        item = _ITEMS[kind]
        return store.add_entry(
            self._db,
            LedgerEntry(
                day=day, debit=debit, credit=credit, amount=amount, item=item, memo=memo, kind=kind
            ),
        )

    def _add_valuation(self, valuation: Valuation, kind: EntryKind) -> LedgerEntry:
        self._provide(valuation.counterpart, "income" if valuation.difference > 0 else "expenses")
        return store.add_entry(self._db, valuation.entry(kind))

    def _reverse(self, entry: LedgerEntry) -> LedgerEntry:
        changes = {"debit": entry.credit, "credit": entry.debit, "voids": entry.id}
        words = {"item": f"{entry.item} 취소", "memo": f"#{entry.id} 취소"}
        return store.add_entry(self._db, entry.model_copy(update=changes | words))
