"""Writing to the log, which only ever grows."""

import json
from typing import Any

from relay.notifications.model import Notification
from relay.protocol.times import moment
from relay.store.database import Database, Row

_APPEND = """
INSERT INTO notifications (position, id, at, severity, topic, source, device, title, metadata, body)
VALUES (
    max(CAST(?2 * 1000 AS INTEGER), coalesce((SELECT max(position) FROM notifications), 0) + 1),
    ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9
)
ON CONFLICT (id) DO NOTHING RETURNING position
"""


def append(db: Database, new: Notification) -> int | None:
    """Log a notification, inside a transaction. Return its position, or None if it was there."""
    metadata = None if new.metadata is None else json.dumps(new.metadata, ensure_ascii=False)
    labels = (new.severity, new.topic, new.source, new.device)
    at = new.created_at.timestamp()
    position: int | None = db.value(_APPEND, (new.id, at, *labels, new.title, metadata, new.body))
    return position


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
