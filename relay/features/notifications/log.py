"""Writing to the log, which only ever grows."""

import json
from collections.abc import Sequence
from typing import Any

from relay.features.notifications.model import Notification
from relay.protocol.times import moment
from relay.store.database import Database, Row

_COLUMNS = "position, id, at, severity, topic, source, device, title, metadata, body"


def append(db: Database, notifications: Sequence[Notification]) -> list[int]:
    """Log new notifications, inside a transaction, and return their positions."""
    position, rows = last_position(db), []
    for new in notifications:
        at = new.created_at.timestamp()
        position = max(int(at * 1000), position + 1)
        metadata = None if new.metadata is None else json.dumps(new.metadata, ensure_ascii=False)
        labels = (new.severity, new.topic, new.source, new.device)
        rows.append((position, new.id, at, *labels, new.title, metadata, new.body))
    db.insert_all("notifications", _COLUMNS, rows)
    return [row[0] for row in rows]


def position_of(db: Database, notification_id: str) -> int | None:
    """Return where a notification is, if it is in the log."""
    sql = "SELECT position FROM notifications WHERE id = ?"
    position: int | None = db.value(sql, (notification_id,))
    return position


def last_position(db: Database) -> int:
    """Return the position of the newest notification, or 0."""
    return db.value("SELECT max(position) FROM notifications") or 0


def from_row(row: Row) -> Notification:
    """Rebuild a notification from its row."""
    metadata = None if row["metadata"] is None else json.loads(row["metadata"])
    return Notification(**row | {"created_at": moment(row["at"]), "metadata": metadata})


def earlier_answer(db: Database, key: str) -> Any:
    """Return what `keep_answer` stored under a key, or None."""
    text = db.value("SELECT answer FROM notification_keys WHERE key = ?", (key,))
    return None if text is None else json.loads(text)


def keep_answer(db: Database, key: str, answer: Any) -> None:
    """Record, in the transaction that did the work, that a key has been used."""
    db.insert("notification_keys", {"key": key, "answer": json.dumps(answer)})
