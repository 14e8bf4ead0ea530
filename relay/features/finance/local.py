"""The built-in double-entry ledger, in the device's database."""

import csv
import io
import re
from contextlib import AbstractContextManager
from datetime import date

from relay.errors import RelayError
from relay.features.finance.books import Entry, LedgerError, Sheet
from relay.store.database import Database

OPENING = "기초잔액"
COLUMNS = ("id", "date", "debit", "credit", "amount", "item", "memo")
_DEBIT_KINDS = ("assets", "expenses")
_NET = """
    SELECT name, kind, (
        SELECT coalesce(sum(net), 0) FROM ledger_days WHERE account = name AND day <= :day
    ) AS net
    FROM ledger_accounts WHERE opened <= :day
"""


class LocalLedger:
    """An asset is in the books from the day on which it was opened."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def balance(self, asset: str, day: date) -> int | None:
        sql = f"{_NET} AND kind = 'assets' AND name = :name"
        row = self._db.one(sql, {"day": day.isoformat(), "name": asset})
        return None if row is None else int(row["net"])

    def sheet(self, day: date) -> Sheet:
        rows = self._db.all(f"{_NET} AND kind = 'assets'", {"day": day.isoformat()})
        return Sheet(assets={row["name"]: row["net"] for row in rows})

    def post(self, entry: Entry) -> None:
        with self._db.transaction():
            self._ensure(entry.counterpart, "income" if entry.difference > 0 else "expenses")
            self._write(entry.day, *entry.sides, abs(entry.difference), entry.item, entry.memo)

    def atomic(self) -> AbstractContextManager[None]:
        return self._db.transaction()

    def balances(self, day: date) -> dict[str, int]:
        """Return every account's balance, positive on the side where it normally is."""
        rows = self._db.all(f"{_NET} ORDER BY kind, name", {"day": day.isoformat()})
        return {
            row["name"]: row["net"] * (1 if row["kind"] in _DEBIT_KINDS else -1) for row in rows
        }

    def open(self, asset: str, amount: int, day: date, *, replace: bool) -> None:
        """Add an asset with its opening balance. `replace` corrects one with no other entry."""
        with self._db.transaction():
            self._ensure(OPENING, "capital")
            if known := self._db.one("SELECT * FROM ledger_accounts WHERE name = ?", (asset,)):
                others = "SELECT 1 FROM ledger_entries WHERE ? IN (debit, credit) AND credit != ?"
                if known["kind"] != "assets" or self._db.value(others, (asset, OPENING)):
                    raise RelayError(f"{asset} is in use already, so it cannot be opened again.")
                if not replace:
                    raise RelayError(
                        f"{asset} was opened on {known['opened']}. "
                        "To correct its amount or its date, add --replace."
                    )
                self._db.execute("DELETE FROM ledger_entries WHERE debit = ?", (asset,))
                self._db.execute("DELETE FROM ledger_accounts WHERE name = ?", (asset,))
            self._ensure(asset, "assets", day)
            if amount:
                self._write(day, asset, OPENING, amount, OPENING, "")

    def export(self) -> str:
        """Return every entry as CSV that a spreadsheet reads as text and numbers only."""
        page = io.StringIO()
        writer = csv.writer(page, lineterminator="\n")
        writer.writerow(COLUMNS)
        for row in self._db.all("SELECT * FROM ledger_entries ORDER BY day, id"):
            debit, credit, item, memo = (
                _as_text(row[key]) for key in ("debit", "credit", "item", "memo")
            )
            writer.writerow([row["id"], row["day"], debit, credit, row["amount"], item, memo])
        return page.getvalue()

    def _ensure(self, name: str, kind: str, opened: date = date.min) -> None:
        row = {"name": name, "kind": kind, "opened": opened.isoformat()}
        self._db.insert("ledger_accounts", row, on_conflict="IGNORE")
        found = self._db.value("SELECT kind FROM ledger_accounts WHERE name = ?", (name,))
        if found == "assets" and kind != "assets":
            raise LedgerError(
                f"{name} is an asset, so it cannot take gains or losses. "
                "Name another in ledger.gain_account or ledger.loss_account."
            )

    def _write(self, day: date, debit: str, credit: str, amount: int, item: str, memo: str) -> None:
        row = {"day": day.isoformat(), "debit": debit, "credit": credit, "amount": amount}
        self._db.insert("ledger_entries", row | {"item": item, "memo": memo})


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from reading a name as a formula, a number or a date."""
    risky = re.match(r"\s*[=+\-@＝＋－＠]|[\d\s.,:/%eE+-]+$", cell)
    # Some spreadsheets split a row at semicolons or tabs, and a formula could start there.
    return ("'" if risky else "") + re.sub(r"(?<=[;\t])(?=[\s\"]*[=+\-@])", "'", cell)
