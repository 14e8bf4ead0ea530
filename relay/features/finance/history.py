"""Net worth over time, and how much of its change was gain."""

from collections.abc import Iterable
from datetime import date
from itertools import groupby

from relay.features.finance import store
from relay.features.finance.local_ledger import LOCAL
from relay.features.finance.model import BalanceSheet, Month
from relay.features.finance.store import DayChange
from relay.store.database import Database


def changes(
    db: Database, ledger: str, until: date, sheet: BalanceSheet | None = None
) -> list[DayChange]:
    """Return each day on which something was entered or settled, the oldest first.

    `sheet` is that of a settlement on the day `until`, which has not been saved yet.

    Of Whooing, relay knows only its own entries and what each settlement saw. So there, whatever
    else changed between two settlements counts as moved in.
    """
    snapshots = store.snapshots(db, ledger, until) | ({until: sheet} if sheet else {})
    if ledger == LOCAL:
        return sorted([*store.day_changes(db, until), *(DayChange(d, 0, 0) for d in snapshots)])
    found, before, worth = [], date.min, 0
    for day, snapshot in snapshots.items():
        gain = store.gain_posted(db, ledger, before, day, None)
        found.append(DayChange(day, snapshot.net_worth - worth - gain, gain))
        before, worth = day, snapshot.net_worth
    return found


def by_month(days: Iterable[DayChange]) -> list[Month]:
    months, worth = [], 0
    for month, group in groupby(days, lambda change: change.day.isoformat()[:7]):
        _, moved, gains = zip(*group, strict=True)
        worth += sum(moved) + sum(gains)
        months.append(Month(month=month, net_worth=worth, moved_in=sum(moved), gain=sum(gains)))
    return months


def months(db: Database, ledger: str) -> list[Month]:
    """Return all the months that the books know, the oldest first."""
    return by_month(changes(db, ledger, date.max))
