"""All of finance's SQL. `ledger` is always a value of the setting ledger.kind."""

from datetime import date

from relay.features.finance.model import BalanceSheet, Entry, Reconciled
from relay.store.database import Database, Row


def accounts(db: Database, day: date = date.max) -> dict[str, Row]:
    """Return the accounts that are open by a day. `net` is the debits less the credits."""
    net = "SELECT coalesce(sum(net), 0) FROM ledger_days WHERE account = name AND day <= ?1"
    sql = f"SELECT *, ({net}) AS net FROM ledger_accounts WHERE opened <= ?1 ORDER BY kind, name"
    return {row["name"]: row for row in db.all(sql, (str(day),))}


def add_account(db: Database, name: str, kind: str, opened: date = date.min) -> None:
    db.execute("INSERT OR IGNORE INTO ledger_accounts VALUES (?, ?, ?)", (name, kind, str(opened)))


def remove_account(db: Database, name: str) -> None:
    db.execute("DELETE FROM ledger_entries WHERE debit = ?", (name,))
    db.execute("DELETE FROM ledger_accounts WHERE name = ?", (name,))


def add_entry(db: Database, day: date, sides: tuple[str, str], amount: int, *words: str) -> None:
    sql = "INSERT INTO ledger_entries VALUES (NULL, ?, ?, ?, ?, ?, ?)"
    db.execute(sql, (str(day), *sides, amount, *words))


def entries(db: Database) -> list[Row]:
    return db.all("SELECT * FROM ledger_entries ORDER BY day, id")


def begin_posting(db: Database, ledger: str, entry: Entry, target: int, at: float) -> int:
    sql = "INSERT INTO postings VALUES (NULL, ?, ?, ?, ?, ?, ?, 'sent', NULL) RETURNING id"
    with db.transaction():
        values = (ledger, entry.asset, str(entry.day), entry.difference, target, at)
        return int(db.value(sql, values))


def open_posting(db: Database, ledger: str, account: str) -> Row | None:
    sql = "SELECT * FROM postings WHERE (ledger, account) = (?, ?) AND state IN (?, ?)"
    return db.one(sql, (ledger, account, "sent", "accepted"))


def mark_posting(db: Database, posting: int, state: str) -> None:
    db.execute("UPDATE postings SET state = ? WHERE id = ?", (state, posting))


def note_failed_envelope(db: Database, posting: int, message_id: str) -> None:
    db.execute("UPDATE postings SET failed_envelope = ? WHERE id = ?", (message_id, posting))


def gain_posted(db: Database, ledger: str, asset: str, day: date) -> int:
    sql = (
        "SELECT coalesce(sum(difference), 0) FROM postings"
        " WHERE ledger = ? AND as_of = ? AND account = ? AND state IN ('accepted', 'seen')"
    )
    return int(db.value(sql, (ledger, str(day), asset)))


def last_applied(db: Database, ledger: str) -> str:
    sql = (
        "SELECT as_of FROM reconciliations WHERE ledger = ?1 AND applied UNION"
        " SELECT as_of FROM postings WHERE ledger = ?1 AND state != 'void' ORDER BY 1 DESC"
    )
    return db.value(sql, (ledger,)) or ""


def record_reconciled(db: Database, ledger: str, day: date, owner: str, result: Reconciled) -> None:
    """Replace the day's result, but never one that was applied by one that is superseded."""
    applied = result.status in ("aligned", "journaled")
    db.execute(
        "INSERT INTO reconciliations VALUES (?, ?, ?, ?, ?, NULL) ON CONFLICT DO UPDATE"
        " SET result = excluded.result, applied = applied OR excluded.applied, settlement = NULL"
        " WHERE NOT (applied AND excluded.result ->> 'status' = 'superseded')",
        (ledger, str(day), owner, result.model_dump_json(), applied),
    )


def has_unreported(db: Database, ledger: str, day: date) -> bool:
    sql = "SELECT 1 FROM reconciliations WHERE ledger = ? AND as_of <= ? AND settlement IS NULL"
    return bool(db.value(sql, (ledger, str(day))))


def to_report(db: Database, ledger: str, day: date) -> dict[tuple[date, str], Reconciled]:
    """Return, by day and owner, this month's results and those that no other report has told."""
    rows = db.all(
        "SELECT * FROM reconciliations WHERE ledger = ?1 AND as_of <= ?2"
        " AND (coalesce(settlement, ?2) = ?2 OR as_of >= ?3)",
        (ledger, str(day), str(day.replace(day=1))),
    )
    read = Reconciled.model_validate_json
    return {(date.fromisoformat(row["as_of"]), row["owner"]): read(row["result"]) for row in rows}


def save_settlement(db: Database, ledger: str, day: date, sheet: BalanceSheet, waits: bool) -> None:
    with db.transaction():
        sql = "REPLACE INTO settlements VALUES (?, ?, ?, ?)"
        db.execute(sql, (ledger, str(day), sheet.model_dump_json(), waits))
        sql = "UPDATE reconciliations SET settlement = ?2 WHERE ledger = ?1 AND as_of <= ?2"
        db.execute(f"{sql} AND settlement IS NULL", (ledger, str(day)))


def previous_snapshot(db: Database, ledger: str, day: date) -> tuple[date, BalanceSheet] | None:
    """Return the last earlier month's snapshot: of several, the one nearest to this day."""
    row = db.one(
        "SELECT as_of, snapshot FROM settlements WHERE ledger = ? AND as_of < ?"
        " ORDER BY substr(as_of, 1, 7) DESC, abs(substr(as_of, 9) - ?) LIMIT 1",
        (ledger, str(day.replace(day=1)), day.day),
    )
    read = BalanceSheet.model_validate_json
    return (date.fromisoformat(row["as_of"]), read(row["snapshot"])) if row else None


def waiting_settlement(db: Database, ledger: str) -> date | None:
    """Return the day of the latest settlement, if it still waits for its balance."""
    sql = "SELECT as_of, waiting FROM settlements WHERE ledger = ? ORDER BY as_of DESC LIMIT 1"
    last = db.one(sql, (ledger,))
    return date.fromisoformat(last["as_of"]) if last and last["waiting"] else None
