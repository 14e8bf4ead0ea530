"""Reading the log, newest first. Every query walks an index and stops when it has enough."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import islice

from relay.errors import RelayError
from relay.features.notifications import log, search
from relay.features.notifications.model import Notification
from relay.store.database import Database, Row

_END = 1 << 62
_LARGEST_STEP = 200


@dataclass(frozen=True)
class Filter:
    """Which notifications are wanted. `after` and `before` are positions, and are left out."""

    topic: str | None = None
    severity: str | None = None
    channel: str | None = None
    since: float | None = None
    search: str | None = None
    after: int = 0
    before: int | None = None


def newest(db: Database, wanted: Filter, limit: int) -> list[Notification]:
    """Return up to `limit` notifications."""
    return [log.from_row(row) for row in islice(_rows(db, wanted, limit), limit)]


def position_of(db: Database, notification_id: str, field: str) -> int:
    """Return the position of the notification that a request's `field` names."""
    position = log.position_of(db, notification_id)
    if position is None:
        raise RelayError(
            f"{field}: no notification has that id. Give the whole id of one.", field=field
        )
    return position


def count_since(db: Database, topic: str, since: float) -> int:
    """Count a topic's notifications from a time on."""
    sql = "SELECT count(*) FROM notifications WHERE topic = ?1 AND position >= ?2 AND at >= ?3"
    count: int = db.value(sql, (topic, int(since * 1000), since))
    return count


def _rows(db: Database, wanted: Filter, step: int) -> Iterator[Row]:
    terms = search.terms_of(wanted.search or "")
    grams = search.index_query(terms, wanted.topic, wanted.severity)
    while grams and search.index_some(db):
        pass
    sql = _query(wanted, indexed=grams is not None)
    after = max(wanted.after, int((wanted.since or 0) * 1000) - 1)
    values = asdict(wanted) | {"grams": grams, "after": after, "before": wanted.before or _END}
    while True:
        rows = db.all(sql, values | {"step": step})
        yield from (row for row in rows if not terms or search.matches(row, terms))
        if len(rows) < step:
            return
        values["before"], step = rows[-1]["position"], min(step * 2, _LARGEST_STEP)


def _query(wanted: Filter, *, indexed: bool) -> str:
    tables, order, tests = "notifications n", "n.position", []
    if wanted.channel:
        tables, order = "web_entries w CROSS JOIN notifications n", "w.position"
        tests += ["w.channel = :channel", "w.position = n.position"]
    if indexed:
        tables, order = f"notification_grams g CROSS JOIN {tables}", "g.rowid"
        joined = "w" if wanted.channel else "n"
        tests += ["notification_grams MATCH :grams", f"{joined}.position = g.rowid"]
    if wanted.topic:
        tests.append("n.topic = :topic")
    if wanted.severity:
        tests.append("n.severity = :severity")
        if wanted.severity != "info":
            tests.append("n.severity != 'info'")  # Spelled out, or the partial indexes go unused.
    if wanted.since:
        tests.append("n.at >= :since")
    tests += [f"{order} > :after", f"{order} < :before"]
    return f"SELECT n.* FROM {tables} WHERE {' AND '.join(tests)} ORDER BY {order} DESC LIMIT :step"
