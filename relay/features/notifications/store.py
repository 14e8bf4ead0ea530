"""The notifications' SQL: the log, which only ever grows, its search index, topics and pushes.

Every query of the log walks an index, and stops when it has enough.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import Any

from relay.errors import RelayError
from relay.features.notifications import search
from relay.features.notifications.model import FOLD_WINDOW, Fold, Mute, Notification, Topic
from relay.protocol.times import LONGEST, moment
from relay.runtime import Runtime
from relay.store.database import MOST_COUNTED, Database, Row

_COLUMNS = "position, id, at, severity, topic, source, device, title, metadata, body"
_FOLDS_BEGUN_BY = "FROM folds WHERE +channel = ? AND first IN (SELECT value FROM json_each(?))"
_END = 1 << 62
_LARGEST_STEP = 200
_INDEXED = "notifications.indexed"
_INDEXED_AT_ONCE, _BYTES_INDEXED_AT_ONCE = 500, 200_000


@dataclass(frozen=True)
class Filter:
    """Which notifications are wanted. `after` and `before` are positions, and are left out."""

    topic: str | None = None
    source: str | None = None
    severity: str | None = None
    channel: str | None = None
    since: float | None = None
    search: str | None = None
    after: int = 0
    before: int | None = None


def append(db: Database, notifications: Sequence[Notification]) -> None:
    """Log new notifications, inside a transaction, and give them their positions."""
    position, rows = last_position(db), []
    for new in notifications:
        at = new.created_at.timestamp()
        new.position = position = max(int(at * 1000), position + 1)
        metadata = None if new.metadata is None else json.dumps(new.metadata, ensure_ascii=False)
        labels = (new.severity, new.topic, new.source, new.device)
        rows.append((position, new.id, at, *labels, new.title, metadata, new.body))
    db.insert_all("notifications", _COLUMNS, rows)


def position_of(db: Database, notification_id: str) -> int | None:
    """Return where a notification is, if it is in the log."""
    sql = "SELECT position FROM notifications WHERE id = ?"
    position: int | None = db.value(sql, (notification_id,))
    return position


def at(db: Database, position: int) -> Notification:
    return from_row(db.all("SELECT * FROM notifications WHERE position = ?", (position,))[0])


def last_position(db: Database) -> int:
    """Return the position of the newest notification, or 0."""
    return db.value("SELECT max(position) FROM notifications") or 0


def from_row(row: Row) -> Notification:
    metadata = None if row["metadata"] is None else json.loads(row["metadata"])
    return Notification(**row | {"created_at": moment(row["at"]), "metadata": metadata})


def earlier_answer(db: Database, key: str) -> Any:
    """Return what `keep_answer` stored under a key, or None."""
    text = db.value("SELECT answer FROM notification_keys WHERE key = ?", (key,))
    return None if text is None else json.loads(text)


def note_author(db: Database, position: int, address: str) -> None:
    row = {"key": f"author:{position}", "answer": json.dumps(address)}
    db.insert("notification_keys", row, on_conflict="IGNORE")


def author(db: Database, position: int) -> str | None:
    """Return the address of the agent that made a notification, if one did."""
    address: str | None = earlier_answer(db, f"author:{position}")
    return address


def keep_answer(db: Database, key: str, answer: Any) -> None:
    """Record, in the transaction that did the work, that a key has been used."""
    db.insert("notification_keys", {"key": key, "answer": json.dumps(answer)})


def newest(db: Database, wanted: Filter, limit: int) -> list[Notification]:
    """Return up to `limit` notifications."""
    return [from_row(row) for row in islice(_rows(db, wanted, limit), limit)]


def count_older(db: Database, wanted: Filter, last: Notification) -> int:
    """Count the matches that are older than a notification, up to MOST_COUNTED."""
    rows = _rows(db, replace(wanted, before=last.position), MOST_COUNTED, texts=bool(wanted.search))
    return sum(1 for _ in islice(rows, MOST_COUNTED))


def position_named(db: Database, notification_id: str, field: str) -> int:
    """Return the position of the notification that a request's `field` names."""
    position = position_of(db, notification_id)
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


def _rows(db: Database, wanted: Filter, step: int, *, texts: bool = True) -> Iterator[Row]:
    terms = search.terms_of(wanted.search or "")
    grams = search.index_query(terms, wanted.topic, wanted.severity)
    while grams and index_some(db):
        pass
    sql = f"SELECT n.{'*' if texts else 'position'} {_query(wanted, indexed=grams is not None)}"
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
    if wanted.source:
        tests.append("n.source = :source")
    if wanted.severity:
        tests.append("n.severity = :severity")
        if wanted.severity != "info":
            tests.append("n.severity != 'info'")  # Spelled out, or the partial indexes go unused.
    if wanted.since:
        tests.append("n.at >= :since")
    tests += [f"{order} > :after", f"{order} < :before"]
    return f"FROM {tables} WHERE {' AND '.join(tests)} ORDER BY {order} DESC LIMIT :step"


def index_some(db: Database) -> bool:
    """Index the next few notifications, and return whether there were any."""
    done = db.recall(_INDEXED, 0)
    sizes = db.all(
        "SELECT position, coalesce(octet_length(body), 0) AS size FROM notifications"
        " WHERE position > ? ORDER BY position LIMIT ?",
        (done, _INDEXED_AT_ONCE),
    )
    if not sizes:
        return False
    room = _BYTES_INDEXED_AT_ONCE
    for row in sizes:
        last, room = row["position"], room - row["size"]
        if room < 0:
            break
    rows = db.all("SELECT * FROM notifications WHERE position > ? AND position <= ?", (done, last))
    documents = [(row["position"], search.document(row)) for row in rows]
    with db.transaction():
        if db.recall(_INDEXED, 0) == done:  # Else another process has just done it.
            for document in documents:
                db.execute("INSERT INTO notification_grams (rowid, grams) VALUES (?, ?)", document)
            db.remember(_INDEXED, last)
    return True


def gravest(db: Database, positions: Sequence[int], limit: int) -> dict[int, Notification]:
    """Return some of these by position, the gravest first, so that no storm can hide one."""
    order = "ORDER BY severity != 'critical', severity != 'alert', position"
    sql = f"""
        SELECT * FROM notifications WHERE position IN (
            SELECT position FROM notifications WHERE position IN (SELECT value FROM json_each(?))
            {order} LIMIT ?) {order}"""
    return {row["position"]: from_row(row) for row in db.all(sql, (json.dumps(positions), limit))}


def note_refusal(db: Database, channel: str, positions: Sequence[int], problem: str) -> None:
    rows = [(channel, position, problem) for position in positions]
    db.insert_all("refused_pushes", "channel, position, problem", rows)


def refusal(db: Database, channel: str, position: int) -> str | None:
    """Return why Telegram refused a push for good, if it did."""
    sql = "SELECT problem FROM refused_pushes WHERE channel = ? AND position = ?"
    problem: str | None = db.value(sql, (channel, position))
    return problem


def fold_of(db: Database, channel: str, new: Notification) -> Fold | None:
    sql = "SELECT * FROM folds WHERE channel = ? AND source = ? AND title = ?"
    row = db.one(sql, (channel, new.source or "", new.title))
    return Fold(**row) if row else None


def folds_begun_by(db: Database, channel: str, positions: Sequence[int]) -> dict[int, Fold]:
    rows = db.all(f"SELECT * {_FOLDS_BEGUN_BY}", (channel, json.dumps(positions)))
    return {row["first"]: Fold(**row) for row in rows}


def unshown_folds(db: Database) -> list[Fold]:
    """Return the folds whose message is in the chat with an older count."""
    rows = db.all("SELECT * FROM folds WHERE count != shown AND listed IS NOT NULL")
    return [Fold(**row) for row in rows]


def save_fold(db: Database, fold: Fold) -> None:
    db.insert("folds", vars(fold), on_conflict="REPLACE")


def end_folds(db: Database, channel: str, positions: Sequence[int]) -> None:
    db.execute(f"DELETE {_FOLDS_BEGUN_BY}", (channel, json.dumps(positions)))


def mutes(db: Database, now: float) -> list[Mute]:
    rows = db.all("SELECT * FROM mutes WHERE until > ? ORDER BY name", (now,))
    return [Mute(**row) for row in rows]


def save_mute(db: Database, mute: Mute, *, is_newest: bool) -> None:
    """Keep a mute, unless a newer one has its name. One that is extended keeps its count."""
    db.execute(
        "INSERT INTO mutes VALUES (:name, :until, :set_at, 0) ON CONFLICT DO UPDATE SET"
        " held = iif(until > :set_at, held, 0), until = :until, set_at = :set_at"
        " WHERE :is_newest OR set_at < :set_at",
        mute.model_dump() | {"is_newest": is_newest},
    )


def count_held(db: Database, mute: Mute) -> None:
    db.execute("UPDATE mutes SET held = held + 1 WHERE name = ?", (mute.name,))


def prune(rt: Runtime) -> None:
    """Forget the folds and the mutes that have long ended. The log is never pruned."""
    rt.db.execute("DELETE FROM folds WHERE began_at < ?", (rt.now() - 2 * FOLD_WINDOW,))
    rt.db.execute("DELETE FROM mutes WHERE set_at < ?", (rt.now() - LONGEST,))


def add_to_page(db: Database, channel: str, position: int) -> None:
    db.execute("INSERT INTO web_entries VALUES (?, ?)", (channel, position))


def page_channels(db: Database) -> list[str]:
    """List the `web:` channels that were sent anything."""
    return list(_distinct(db, "web_entries", "channel"))


def logged_topics(db: Database, limit: int) -> list[str]:
    return list(islice(_distinct(db, "notifications", "topic"), limit))


def _distinct(db: Database, table: str, column: str) -> Iterator[str]:
    """One seek in the column's index for each value, where DISTINCT would read it all."""
    value = ""
    while value := db.value(f"SELECT min({column}) FROM {table} WHERE {column} > ?", (value,)):
        yield value


def topics(db: Database) -> list[Topic]:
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
    skeleton = search.skeleton(name)
    names = (row["name"] for row in db.all("SELECT name FROM topics ORDER BY name"))
    return [other for other in names if other != name and search.skeleton(other) == skeleton]
