"""All of sync's SQL: the outbox, the ids of what has arrived, and what is known of each peer.

An envelope stays in the outbox until its peer acknowledges it, or it expires.
"""

import json
from collections.abc import Callable, Collection, Iterable

from relay.store.database import Database, Row
from relay.sync.envelopes import Envelope, Key

WINDOW_BYTES = 256 << 10
_OVERHEAD = 80  # bytes of JSON around a body
_MOST = WINDOW_BYTES // _OVERHEAD


def enqueue(db: Database, envelope: Envelope, *, held: bool = False) -> None:
    """Hand an envelope to the daemon, running or not. The same id and attempt goes in once.

    Call it inside the transaction that records the envelope's reason. A `held` one keeps its
    place in the order until `release`.
    """
    row = _row(envelope) | {"held": held}
    db.insert("outbox", row, on_conflict="IGNORE" if envelope.news_key is None else "REPLACE")


def enqueue_first(db: Database, envelope: Envelope) -> None:
    """Put an envelope ahead of all others, so that the very next parcel offers it."""
    db.insert("outbox", _row(envelope) | {"position": _front(db) - 1}, on_conflict="REPLACE")


def release(db: Database, envelope: Envelope) -> None:
    """Let a held envelope leave, with its final body."""
    db.execute(
        "UPDATE outbox SET held = 0, body = :body, size = :size"
        " WHERE id = :id AND attempt = :attempt AND held",
        {key: _row(envelope)[key] for key in ("body", "size", "id", "attempt")},
    )


def restore(db: Database, envelopes: list[Envelope]) -> list[Envelope]:
    """Put published envelopes back, ahead of all others, and return those that were missing."""
    first = _front(db) - len(envelopes)
    return [
        envelope
        for position, envelope in enumerate(envelopes, first)
        if db.insert(
            "outbox", _row(envelope) | {"position": position, "offered": True}, on_conflict="IGNORE"
        )
    ]


def withdraw(db: Database, envelope_id: str) -> None:
    db.execute("DELETE FROM outbox WHERE id = ?", (envelope_id,))


def has_not_left(db: Database, key: Key) -> bool:
    """Whether an envelope is here and has never been in a parcel."""
    return bool(db.value("SELECT NOT offered FROM outbox WHERE id = ? AND attempt = ?", key))


def held_before(db: Database, peer: str, envelope_id: str) -> str | None:
    """Return the id of a held envelope that keeps this one from leaving."""
    held: str | None = db.value(
        "SELECT id FROM outbox INDEXED BY outbox_held WHERE held AND peer = ?"
        " AND position < (SELECT max(position) FROM outbox WHERE id = ?) LIMIT 1",
        (peer, envelope_id),
    )
    return held


def window(db: Database, peer: str, ordered: Collection[str]) -> list[Row]:
    """Return what the peer's next parcel offers: the oldest 256 KiB, or one larger envelope.

    Envelopes of the `ordered` kinds wait behind one that is held. News comes last, unless it was
    put first, which gave it a negative position.
    """
    sql = (
        "SELECT position, id, attempt, kind, size, held, offered FROM outbox INDEXED BY {}"
        " WHERE peer = ? AND ({}) ORDER BY position LIMIT ?"
    )
    rows = db.all(sql.format("outbox_by_peer", "news_key IS NULL OR position < 0"), (peer, _MOST))
    rows += db.all(sql.format("outbox_news", "news_key NOT NULL AND position > 0"), (peer, _MOST))
    chosen: list[Row] = []
    room, blocked = WINDOW_BYTES, False
    for row in rows:
        blocked = blocked or row["held"]
        if blocked and row["kind"] in ordered:
            continue
        room -= row["size"]
        if room < 0 and chosen:
            break
        chosen.append(row)
    return chosen


def offer(db: Database, look: Callable[[], list[Row]]) -> list[Envelope]:
    """Return a window's envelopes, having first recorded that the peer may get them."""
    rows = look()
    if not all(row["offered"] for row in rows):
        with db.transaction():
            rows = look()
            db.execute(
                "UPDATE outbox SET offered = 1"
                " WHERE position IN (SELECT value FROM json_each(?)) AND NOT offered",
                (_positions(rows),),
            )
    found = db.all(
        "SELECT * FROM outbox WHERE position IN (SELECT value FROM json_each(?)) ORDER BY position",
        (_positions(rows),),
    )
    return [_envelope(row) for row in found]


def settle(db: Database, peer: str, keys: Iterable[Key]) -> list[Envelope]:
    """Remove the envelopes that the peer has acknowledged, and return them."""
    sql = "DELETE FROM outbox WHERE id = ? AND attempt = ? AND peer = ? RETURNING *"
    return [_envelope(row) for key in keys for row in db.all(sql, (*key, peer))]


def drop_expired(db: Database, now: float) -> None:
    if db.value("SELECT 1 FROM outbox WHERE expires < ? LIMIT 1", (now,)):
        db.execute("DELETE FROM outbox WHERE expires < ?", (now,))


def backlog(db: Database) -> dict[str, int]:
    """Count the envelopes that each peer has yet to acknowledge."""
    rows = db.all("SELECT peer, count(*) AS waiting FROM outbox GROUP BY peer")
    return {row["peer"]: row["waiting"] for row in rows}


def note_received(db: Database, peer: str, key: Key, now: float) -> bool:
    """Return whether this envelope is new."""
    return db.insert("received", {"peer": peer, **key._asdict(), "at": now}, on_conflict="IGNORE")


def set_aside(db: Database, peer: str, key: Key, raw: object | None) -> None:
    """Keep an envelope that cannot be understood yet. None means that it now has been."""
    sql = "UPDATE received SET set_aside = ? WHERE peer = ? AND id = ? AND attempt = ?"
    db.execute(sql, (None if raw is None else json.dumps(raw), peer, *key))


def all_set_aside(db: Database) -> list[Row]:
    return db.all("SELECT * FROM received WHERE set_aside IS NOT NULL ORDER BY at, rowid")


def forget_received(db: Database, now: float, seconds: float) -> None:
    """Forget the ids of envelopes that have not been offered for so long."""
    offered = "SELECT name, value ->> 0 FROM peers, json_each(acks)"
    sql = f"UPDATE received SET at = ? WHERE (peer, id) IN ({offered}) AND set_aside IS NULL"
    db.execute(sql, (now,))
    db.execute("DELETE FROM received WHERE at < ? AND set_aside IS NULL", (now - seconds,))


def peer_row(db: Database, name: str) -> Row | None:
    return db.one("SELECT * FROM peers WHERE name = ?", (name,))


def save_peer_row(db: Database, row: Row) -> None:
    db.insert("peers", row, on_conflict="REPLACE")


def rename_peer(db: Database, old: str, new: str) -> None:
    for table, column in (("outbox", "peer"), ("received", "peer"), ("peers", "name")):
        db.execute(f"UPDATE OR REPLACE {table} SET {column} = ? WHERE {column} = ?", (new, old))


def _front(db: Database) -> int:
    return min(int(db.value("SELECT min(position) FROM outbox") or 0), 0)


def _positions(rows: list[Row]) -> str:
    return json.dumps([row["position"] for row in rows])


def _row(envelope: Envelope) -> Row:
    body = json.dumps(envelope.body, ensure_ascii=False, separators=(",", ":"))
    return {
        "peer": envelope.peer,
        "id": envelope.id,
        "attempt": envelope.attempt,
        "kind": envelope.kind,
        "expires": envelope.expires,
        "news_key": envelope.news_key,
        "body": body,
        "size": len(body.encode()) + _OVERHEAD,
    }


def _envelope(row: Row) -> Envelope:
    body = json.loads(row["body"])
    return Envelope(row["peer"], row["kind"], row["id"], body, row["attempt"], row["expires"])
