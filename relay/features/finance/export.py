"""The built-in ledger as a CSV file, and as a journal for hledger."""

import csv
import io
import re

from relay.features.finance import store
from relay.protocol.text import for_terminal
from relay.store.database import Database

COLUMNS = ("id", "date", "debit", "credit", "amount", "item", "memo")
_TOP_ACCOUNTS = {"capital": "equity", "income": "revenues"}


def as_csv(db: Database) -> str:
    """Return every entry as CSV that a spreadsheet reads as text and numbers only."""
    page = io.StringIO()
    writer = csv.writer(page, lineterminator="\n")
    writer.writerow(COLUMNS)
    for entry in store.entries(db):
        debit, credit, item, memo = map(
            _as_text, (entry.debit, entry.credit, entry.item, entry.memo)
        )
        writer.writerow([entry.id, entry.day, debit, credit, entry.amount, item, memo])
    return page.getvalue()


def as_journal(db: Database) -> str:
    """Return the ledger in hledger's format, where the top-level account gives the kind."""
    with db.transaction():  # So that no entry names an account that was opened in between.
        accounts, entries = store.accounts(db), store.entries(db)
    names = {
        name: f"{_TOP_ACCOUNTS.get(account.kind, account.kind)}:{_as_account(name)}"
        for name, account in accounts.items()
    }
    lines = ["commodity 1,000. KRW", *(f"account {name}" for name in names.values())]
    for entry in entries:
        # A semicolon would start a comment, in which hledger reads tags.
        memo = " ".join(for_terminal(entry.memo).replace(";", ",").split())
        lines += [
            f"\n{entry.day} ({entry.id}) {entry.item}{f' | {memo}' if memo else ''}",
            f"    {names[entry.debit]}  {entry.amount} KRW",
            f"    {names[entry.credit]}  {-entry.amount} KRW",
        ]
    return "\n".join(lines) + "\n"


def _as_account(name: str) -> str:
    """Write out what would end a name in a journal, so that two names never become one."""
    ending = r"[^\S ]| (?= )|[\x00-\x1f;]|%(?=[0-9A-F]{2})"
    return re.sub(ending, lambda found: f"%{ord(found[0]):02X}", name)


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from reading a name as a formula, a number or a date."""
    risky = re.match(r"\s*[=+\-@＝＋－＠]|[\d\s.,:/%eE+-]+$", cell)
    # Some spreadsheets split a row at semicolons or tabs, and a formula could start there.
    return ("'" if risky else "") + re.sub(r"(?<=[;\t])(?=[\s\"]*[=+\-@])", "'", cell)
