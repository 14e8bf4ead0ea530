"""The SQL of messages that may not begin yet, until `confirmation` or `restoration` says so.

A held message is stored, and can be shown, edited and cancelled. It is in no queue, so no reader,
hook, agent or peer can get it.
"""

from dataclasses import asdict, dataclass
from typing import Literal

from relay.features.messages.model import Message
from relay.features.messages.store import select
from relay.runtime import Runtime

TABLE = "holds"
# These two queries, and `untaken.PAUSE`, run on the database that a restore replaces, so they must
# work with every version of the schema.
ORDERS_DEALT_WITH = """
    SELECT id, detail FROM messages
    WHERE type = '명령' AND detail IN ('taken', 'answered', 'cancelled')"""
ORDERS_ON_THEIR_WAY = """
    SELECT id, attempt FROM messages
    WHERE type = '명령' AND (delivered_at NOTNULL OR id IN (SELECT id FROM outbox))"""


@dataclass(frozen=True)
class Hold:
    """One that is `typed` or `confirmed` waits for the chat to be read, `asking` for the owner."""

    message_id: str
    stage: Literal["typed", "asking", "confirmed"]
    # The bot in whose chat it was typed, as `Place` names it, and when.
    bot: str | None = None
    typed_at: float | None = None
    # Whether its files are here.
    ready: bool = True
    # What the owner is told, and the id of the question that tells them.
    why: str | None = None
    question_id: str | None = None


def put(rt: Runtime, hold: Hold) -> None:
    """Add a hold or change it. It keeps its place in the order."""
    row = asdict(hold)
    changes = ", ".join(f"{name} = :{name}" for name in row)
    with rt.db.transaction():
        if not rt.db.execute(f"UPDATE holds SET {changes} WHERE message_id = :message_id", row):
            rt.db.insert(TABLE, row)


def get(rt: Runtime, message_id: str) -> Hold | None:
    return next(iter(_select(rt, "WHERE message_id = ?", message_id)), None)


def oldest_first(rt: Runtime) -> list[Hold]:
    return _select(rt, "ORDER BY position")


def remove(rt: Runtime, message_id: str) -> None:
    rt.db.execute("DELETE FROM holds WHERE message_id = ?", (message_id,))


def _select(rt: Runtime, clauses: str, *parameters: object) -> list[Hold]:
    columns = "message_id, stage, bot, typed_at, ready, why, question_id"
    return [Hold(**row) for row in rt.db.all(f"SELECT {columns} FROM holds {clauses}", parameters)]


def waiting_without_a_peer(rt: Runtime) -> list[tuple[str, bool]]:
    """Return each order that is in the queue or held, with whether its files are here."""
    rows = rt.db.all("""
        SELECT id, ready FROM messages JOIN (
            SELECT message_id, ready FROM untaken UNION SELECT message_id, ready FROM holds
        ) ON message_id = id WHERE type = '명령' ORDER BY position""")
    return [(row["id"], bool(row["ready"])) for row in rows]


def leaving_orders(rt: Runtime) -> list[tuple[str, int]]:
    """Return the id and attempt of each order that has yet to be posted or acknowledged."""
    rows = rt.db.all("""
        SELECT id, attempt FROM messages WHERE type = '명령' AND open AND delivered_at ISNULL
        AND (queue OR released) AND id NOT IN (SELECT message_id FROM holds) ORDER BY position""")
    return [(row["id"], row["attempt"]) for row in rows]


def note_hold(rt: Runtime, message_id: str, trouble: str) -> None:
    """Record why it is held, and mark it as queued: no caller waits to post it any more."""
    sql = "UPDATE messages SET trouble = ?, queue = queue OR via ISNULL WHERE id = ?"
    rt.db.execute(sql, (trouble, message_id))


def doubted_ids(rt: Runtime) -> list[str]:
    return [row["message_id"] for row in rt.db.all("SELECT message_id FROM doubted")]


def doubt_waiting_orders(rt: Runtime) -> None:
    """Move other devices' orders out of the queue, until `restoration` has asked about them."""
    rt.db.execute("""
        INSERT OR REPLACE INTO doubted (message_id, attempt, ready)
        SELECT id, attempt, ready FROM untaken u JOIN messages m ON id = message_id
        WHERE type = '명령' AND m.via != 'owner' ORDER BY u.position""")
    rt.db.execute("DELETE FROM untaken WHERE message_id IN (SELECT message_id FROM doubted)")


def in_doubt(rt: Runtime) -> list[Message]:
    sql = """
        JOIN doubted d ON id = message_id
        WHERE d.attempt = messages.attempt AND detail = 'delivered' ORDER BY d.position"""
    return select(rt, sql)


def is_doubted(rt: Runtime, message: Message) -> bool:
    sql = "SELECT 1 FROM doubted WHERE message_id = ? AND attempt = ?"
    return bool(rt.db.value(sql, (message.id, message.attempt)))


def end_doubt(rt: Runtime, message_id: str) -> bool:
    """Return whether the message's files are here."""
    return bool(
        rt.db.value("DELETE FROM doubted WHERE message_id = ? RETURNING ready", (message_id,))
    )
