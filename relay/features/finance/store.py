"""All of finance's SQL. `ledger` is always a value of the setting ledger.kind."""

from datetime import date
from typing import Literal, NamedTuple

from pydantic import BaseModel

from relay.features.finance.model import (
    AccountKind,
    BalanceSheet,
    LedgerEntry,
    Reconciled,
    Valuation,
)
from relay.store.database import Database

_ENTRIES = """
    SELECT entry.*, void.id AS voided_by
    FROM ledger_entries AS entry LEFT JOIN ledger_entries AS void ON void.voids = entry.id
"""
_NET = "SELECT coalesce(sum(net), 0) FROM ledger_days"
# What each entry adds to net worth.
_CHANGES = """
    WITH held AS (SELECT name FROM ledger_accounts WHERE kind IN ('assets', 'liabilities'))
    SELECT day, debit, credit, amount * ((debit IN held) - (credit IN held)) AS change,
        kind IN ('valuation', 'offset') AS is_gain
    FROM ledger_entries
"""


class LedgerAccount(NamedTuple):
    """An account of the built-in ledger. `net` is its debits less its credits."""

    name: str
    kind: AccountKind
    opened: date
    net: int


class DayChange(NamedTuple):
    """What one day's entries in the built-in ledger added to net worth."""

    day: date
    moved_in: int
    gain: int


class Posting(BaseModel):
    """An entry that relay set out to make. `target` is the account's balance once it is in."""

    id: int
    as_of: date
    difference: int
    target: int
    at: float
    failed_envelope: str | None


# The built-in ledger.


def accounts(db: Database, day: date = date.max) -> dict[str, LedgerAccount]:
    """Return the accounts that are open by the end of a day."""
    rows = db.all(
        f"SELECT *, ({_NET} WHERE account = name AND day <= :day) AS net"
        " FROM ledger_accounts WHERE opened <= :day ORDER BY kind, name",
        {"day": str(day)},
    )
    return {
        name: LedgerAccount(name, kind, date.fromisoformat(opened), net)
        for name, kind, opened, net in map(dict.values, rows)
    }


def account_kind(db: Database, name: str, day: date = date.max) -> AccountKind | None:
    sql = "SELECT kind FROM ledger_accounts WHERE name = ? AND opened <= ?"
    kind: AccountKind | None = db.value(sql, (name, str(day)))
    return kind


def net(db: Database, account: str, day: date) -> int:
    return int(db.value(f"{_NET} WHERE account = ? AND day <= ?", (account, str(day))))


def save_account(db: Database, name: str, kind: AccountKind, opened: date) -> None:
    db.execute(
        "INSERT INTO ledger_accounts VALUES (?, ?, ?)"
        " ON CONFLICT DO UPDATE SET kind = excluded.kind, opened = excluded.opened",
        (name, kind, str(opened)),
    )


def add_entry(db: Database, entry: LedgerEntry) -> LedgerEntry:
    """Return the entry with its id. Call it in a transaction."""
    number = db.value(
        "INSERT INTO ledger_entries (day, debit, credit, amount, item, memo, kind, voids)"
        " VALUES (:day, :debit, :credit, :amount, :item, :memo, :kind, :voids) RETURNING id",
        entry.model_dump(mode="json"),
    )
    return entry.model_copy(update={"id": number})


def entry(db: Database, number: int) -> LedgerEntry | None:
    row = db.one(f"{_ENTRIES} WHERE entry.id = ?", (number,))
    return None if row is None else LedgerEntry(**row)


def entries(db: Database, account: str | None = None, since: date = date.min) -> list[LedgerEntry]:
    rows = db.all(
        f"{_ENTRIES} WHERE entry.day >= :since"
        " AND (:account IS NULL OR :account IN (entry.debit, entry.credit))"
        " ORDER BY entry.day, entry.id",
        {"account": account, "since": str(since)},
    )
    return [LedgerEntry(**row) for row in rows]


def gain_entered(db: Database, after: date, until: date, asset: str | None) -> int:
    """Return the net of the gains and losses, with offsets and voids, on one asset or on all."""
    sql = (
        f"SELECT coalesce(sum(change), 0) FROM ({_CHANGES}) WHERE is_gain"
        " AND day > ? AND day <= ? AND coalesce(?, debit) IN (debit, credit)"
    )
    return int(db.value(sql, (str(after), str(until), asset)))


def day_changes(db: Database, until: date) -> list[DayChange]:
    rows = db.all(
        "SELECT day, sum(iif(is_gain, 0, change)) AS moved, sum(iif(is_gain, change, 0)) AS gain"
        f" FROM ({_CHANGES}) WHERE day <= ? GROUP BY day ORDER BY day",
        (str(until),),
    )
    return [DayChange(date.fromisoformat(row["day"]), row["moved"], row["gain"]) for row in rows]


# Postings.


def begin_posting(db: Database, ledger: str, valuation: Valuation, target: int, at: float) -> int:
    values = (ledger, valuation.asset, str(valuation.day), valuation.difference, target, at)
    with db.transaction():
        sql = (
            "INSERT INTO postings (ledger, account, as_of, difference, target, at, state)"
            " VALUES (?, ?, ?, ?, ?, ?, 'sent') RETURNING id"
        )
        return int(db.value(sql, values))


def open_posting(db: Database, ledger: str, account: str) -> Posting | None:
    """Return the posting whose entry has not been seen in the books, if there is one."""
    row = db.one(
        "SELECT id, as_of, difference, target, at, failed_envelope FROM postings"
        " WHERE ledger = ? AND account = ? AND state IN ('sent', 'accepted')",
        (ledger, account),
    )
    return None if row is None else Posting(**row)


def mark_posting(db: Database, posting: int, state: Literal["accepted", "seen", "void"]) -> None:
    db.execute("UPDATE postings SET state = ? WHERE id = ?", (state, posting))


def note_failed_envelope(db: Database, posting: int, message_id: str) -> None:
    db.execute("UPDATE postings SET failed_envelope = ? WHERE id = ?", (message_id, posting))


def gain_posted(db: Database, ledger: str, after: date, until: date, asset: str | None) -> int:
    """Return the net of the postings that the ledger took, for one asset or for all."""
    sql = (
        "SELECT coalesce(sum(difference), 0) FROM postings WHERE ledger = ? AND as_of > ?"
        " AND as_of <= ? AND account = coalesce(?, account) AND state IN ('accepted', 'seen')"
    )
    return int(db.value(sql, (ledger, str(after), str(until), asset)))


# Reconciliations.


def record_reconciled(db: Database, ledger: str, day: date, owner: str, result: Reconciled) -> None:
    """Replace the day's result. A day on which any balance was applied stays settled."""
    applied = result.status in ("aligned", "journaled")
    db.execute(
        "INSERT INTO reconciliations VALUES (?, ?, ?, ?, ?, NULL) ON CONFLICT DO UPDATE"
        " SET result = excluded.result, applied = applied OR excluded.applied, settlement = NULL",
        (ledger, str(day), owner, result.model_dump_json(), applied),
    )


def settled_days(db: Database, ledger: str, asset: str, since: date) -> list[date]:
    """Return the days on which a balance was applied to an asset, or may have been."""
    rows = db.all(
        "SELECT as_of FROM reconciliations WHERE ledger = :ledger AND as_of >= :since"
        " AND applied AND result ->> 'account' = :asset"
        " UNION SELECT as_of FROM postings WHERE ledger = :ledger AND as_of >= :since"
        " AND state != 'void' AND account = :asset ORDER BY as_of",
        {"ledger": ledger, "asset": asset, "since": str(since)},
    )
    return [date.fromisoformat(row["as_of"]) for row in rows]


def unsettle(db: Database, ledger: str, asset: str, day: date) -> None:
    """Record that the balance which was applied to an asset on a day no longer holds."""
    keys = (ledger, str(day), asset)
    db.execute(
        "UPDATE reconciliations"
        " SET applied = 0, settlement = NULL, result = json_set(result, '$.status', 'voided')"
        " WHERE ledger = ? AND as_of = ? AND result ->> 'account' = ?",
        keys,
    )
    sql = "UPDATE postings SET state = 'void' WHERE ledger = ? AND as_of = ? AND account = ?"
    db.execute(sql, keys)


def has_unreported(db: Database, ledger: str, day: date) -> bool:
    sql = "SELECT 1 FROM reconciliations WHERE ledger = ? AND as_of <= ? AND settlement IS NULL"
    return bool(db.value(sql, (ledger, str(day))))


def to_report(db: Database, ledger: str, day: date) -> dict[tuple[date, str], Reconciled]:
    """Return, by day and owner, this month's results and those that no other report has told."""
    rows = db.all(
        "SELECT * FROM reconciliations WHERE ledger = :ledger AND as_of <= :day"
        " AND (coalesce(settlement, :day) = :day OR as_of >= :month)",
        {"ledger": ledger, "day": str(day), "month": str(day.replace(day=1))},
    )
    read = Reconciled.model_validate_json
    return {(date.fromisoformat(row["as_of"]), row["owner"]): read(row["result"]) for row in rows}


# Settlements.


def save_settlement(
    db: Database, ledger: str, day: date, sheet: BalanceSheet, *, waiting: bool
) -> None:
    """Keep a day's snapshot, and mark what its report has told."""
    keys = {"ledger": ledger, "as_of": str(day)}
    with db.transaction():
        row = keys | {"waiting": waiting, "snapshot": sheet.model_dump_json()}
        db.insert("settlements", row, on_conflict="REPLACE")
        db.execute(
            "UPDATE reconciliations SET settlement = :as_of"
            " WHERE ledger = :ledger AND as_of <= :as_of AND settlement IS NULL",
            keys,
        )


def snapshots(db: Database, ledger: str, until: date = date.max) -> dict[date, BalanceSheet]:
    """Return each settlement's balance sheet, the oldest first."""
    sql = "SELECT * FROM settlements WHERE ledger = ? AND as_of <= ? ORDER BY as_of"
    return {
        date.fromisoformat(row["as_of"]): BalanceSheet.model_validate_json(row["snapshot"])
        for row in db.all(sql, (ledger, str(until)))
    }


def waiting_settlement(db: Database, ledger: str) -> date | None:
    """Return the day of the latest settlement, if it still waits for its balance."""
    sql = "SELECT as_of, waiting FROM settlements WHERE ledger = ? ORDER BY as_of DESC LIMIT 1"
    last = db.one(sql, (ledger,))
    return date.fromisoformat(last["as_of"]) if last and last["waiting"] else None
