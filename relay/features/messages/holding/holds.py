"""The table of messages that may not begin yet. `confirmation` decides when they do.

A held message is stored, and can be shown, edited and cancelled. It is in no queue, so no reader,
hook, agent or peer can get it.
"""

from dataclasses import asdict, dataclass
from typing import Literal

from relay.runtime import Runtime

TABLE = "holds"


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
