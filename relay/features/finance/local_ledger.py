"""The built-in double-entry ledger, in the device's database."""

import csv
import io
import re
from contextlib import AbstractContextManager
from datetime import date

from relay.errors import RelayError
from relay.features.finance import store
from relay.features.finance.model import BalanceSheet, Entry, LedgerError
from relay.store.database import Database

OPENING = "기초잔액"
COLUMNS = ("id", "date", "debit", "credit", "amount", "item", "memo")
_DEBIT_KINDS = ("assets", "expenses")


class LocalLedger:
    """An asset is in the books from the day on which it was opened."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def balance(self, asset: str, day: date) -> int | None:
        return self.sheet(day).assets.get(asset)

    def sheet(self, day: date) -> BalanceSheet:
        rows = store.accounts(self._db, day).values()
        return BalanceSheet(assets={r["name"]: r["net"] for r in rows if r["kind"] == "assets"})

    def post(self, entry: Entry) -> None:
        with self._db.transaction():
            self._ensure(entry.counterpart, "income" if entry.difference > 0 else "expenses")
            amount = abs(entry.difference)
            store.add_entry(self._db, entry.day, entry.sides, amount, entry.item, entry.memo)

    def atomic(self) -> AbstractContextManager[None]:
        return self._db.transaction()

    def balances(self, day: date) -> dict[str, int]:
        """Return every account's balance, positive on the side where it normally is."""
        rows = store.accounts(self._db, day).values()
        return {r["name"]: r["net"] * (1 if r["kind"] in _DEBIT_KINDS else -1) for r in rows}

    def open(self, asset: str, amount: int, day: date, *, replace: bool) -> None:
        """Add an asset with its opening balance. `replace` corrects one with no other entry."""
        with self._db.transaction():
            self._ensure(OPENING, "capital")
            if known := store.accounts(self._db).get(asset):
                sides = {(row["debit"], row["credit"]) for row in store.entries(self._db)}
                if known["kind"] != "assets" or any(asset in s and OPENING not in s for s in sides):
                    raise RelayError(f"{asset} is in use already, so it cannot be opened again.")
                if not replace:
                    raise RelayError(
                        f"{asset} was opened on {known['opened']}. "
                        "To correct its amount or its date, add --replace."
                    )
                store.remove_account(self._db, asset)
            store.add_account(self._db, asset, "assets", day)
            if amount:
                store.add_entry(self._db, day, (asset, OPENING), amount, OPENING, "")

    def export(self) -> str:
        """Return every entry as CSV that a spreadsheet reads as text and numbers only."""
        page = io.StringIO()
        writer = csv.writer(page, lineterminator="\n")
        writer.writerow(COLUMNS)
        for row in store.entries(self._db):
            debit, credit, item, memo = (
                _as_text(row[key]) for key in ("debit", "credit", "item", "memo")
            )
            writer.writerow([row["id"], row["day"], debit, credit, row["amount"], item, memo])
        return page.getvalue()

    def _ensure(self, name: str, kind: str) -> None:
        store.add_account(self._db, name, kind)
        if store.accounts(self._db)[name]["kind"] == "assets":
            raise LedgerError(
                f"{name} is an asset, so it cannot take gains or losses. "
                "Name another in ledger.gain_account or ledger.loss_account."
            )


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from reading a name as a formula, a number or a date."""
    risky = re.match(r"\s*[=+\-@＝＋－＠]|[\d\s.,:/%eE+-]+$", cell)
    # Some spreadsheets split a row at semicolons or tabs, and a formula could start there.
    return ("'" if risky else "") + re.sub(r"(?<=[;\t])(?=[\s\"]*[=+\-@])", "'", cell)
