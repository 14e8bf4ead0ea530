"""Topics and their subscriptions. A topic lives exactly as long as it has a subscriber."""

import unicodedata

from relay.features.notifications.search import fold
from relay.protocol.lazy import LazyModel
from relay.store.database import Database


class Topic(LazyModel):
    """A category that consumers have asked for."""

    name: str
    description: str
    subscriber_count: int = 0


def every(db: Database) -> list[Topic]:
    """Return all topics, by name."""
    rows = db.all(
        "SELECT name, description, count(*) AS subscriber_count"
        " FROM topics JOIN subscriptions ON topic = name GROUP BY name ORDER BY name"
    )
    return [Topic(**row) for row in rows]


def subscribers(db: Database, topic: str) -> list[str]:
    """Return a topic's channels. An empty list means that there is no such topic."""
    sql = "SELECT channel FROM subscriptions WHERE topic = ? ORDER BY channel"
    return [row["channel"] for row in db.all(sql, (topic,))]


def subscriptions(
    db: Database, topic: str | None, channel: str | None
) -> list[tuple[str, str, float]]:
    """Return topic, channel and time for each subscription. None stands for any."""
    rows = db.all(
        "SELECT * FROM subscriptions"
        " WHERE topic = coalesce(?, topic) AND channel = coalesce(?, channel)"
        " ORDER BY topic, channel",
        (topic, channel),
    )
    return [(row["topic"], row["channel"], row["at"]) for row in rows]


def subscribe(db: Database, topic: str, channel: str, description: str, now: float) -> bool:
    """Subscribe, and return whether that made the topic. A description is never replaced."""
    with db.transaction():
        row = {"name": topic, "description": description}
        created = db.insert("topics", row, on_conflict="IGNORE")
        db.execute(
            "UPDATE topics SET description = :description WHERE name = :name AND description = ''",
            row,
        )
        subscription = {"topic": topic, "channel": channel, "at": now}
        db.insert("subscriptions", subscription, on_conflict="IGNORE")
    return created


def unsubscribe(db: Database, topic: str, channel: str) -> tuple[bool, bool]:
    """Unsubscribe. Return whether the channel was subscribed, and whether the topic went too."""
    with db.transaction():
        sql = "DELETE FROM subscriptions WHERE topic = ? AND channel = ?"
        removed = db.execute(sql, (topic, channel))
        orphaned = not subscribers(db, topic)
        deleted = orphaned and db.execute("DELETE FROM topics WHERE name = ?", (topic,))
    return bool(removed), bool(deleted)


def lookalikes(db: Database, name: str) -> list[str]:
    """Return the other topics whose names differ only by case, spacing or punctuation."""
    skeleton = _skeleton(name)
    names = (row["name"] for row in db.all("SELECT name FROM topics ORDER BY name"))
    return [other for other in names if other != name and _skeleton(other) == skeleton]


def _skeleton(name: str) -> str:
    return "".join(char for char in fold(name) if unicodedata.category(char)[0] not in "PZC")
