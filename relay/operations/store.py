"""Remote calls. One made here is asked, then answered. A peer's is due, running, then done.

One that this device makes to itself is due, running, then answered.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from relay.store.database import Database, Row

DUE, ANSWERED = "due calls", "answered calls"


def key_of(call_id: str) -> str:
    """Return what to wait on for a call's answer."""
    return f"call {call_id}"


def add_asked(db: "Database", call_id: str, peer: str, deadline: float) -> None:
    db.insert("calls", {"id": call_id, "peer": peer, "stage": "asked", "deadline": deadline})


def keep_answer(db: "Database", call_id: str, body: str, *, stage: str = "asked") -> None:
    sql = "UPDATE calls SET stage = 'answered', body = ? WHERE id = ? AND stage = ?"
    db.execute(sql, (body, call_id, stage))
    db.touch(key_of(call_id), ANSWERED)


def take_answer(db: "Database", call_id: str) -> str | None:
    sql = "SELECT body FROM calls WHERE id = ? AND stage = 'answered'"
    body: str | None = db.value(sql, (call_id,))
    if body:
        db.execute("DELETE FROM calls WHERE id = ?", (call_id,))
    return body


def add_due(db: "Database", call_id: str, peer: str, deadline: float, body: str) -> None:
    row = {"id": call_id, "peer": peer, "stage": "due", "deadline": deadline, "body": body}
    db.insert("calls", row, on_conflict="IGNORE")
    db.touch(DUE)


def start_due(db: "Database") -> list["Row"]:
    """Mark the due calls as running, durably, so that no crash can run one twice."""
    if not db.value("SELECT 1 FROM calls WHERE stage = 'due'"):
        return []
    with db.transaction():
        return db.all("UPDATE calls SET stage = 'running' WHERE stage = 'due' RETURNING *")


def running(db: "Database") -> list["Row"]:
    return db.all("SELECT id, peer, body FROM calls WHERE stage = 'running'")


def make_due_again(db: "Database", call_id: str) -> None:
    db.execute("UPDATE calls SET stage = 'due' WHERE id = ?", (call_id,))


def finish(db: "Database", call_id: str) -> None:
    db.execute("UPDATE calls SET stage = 'done', body = NULL WHERE id = ?", (call_id,))


def prune(db: "Database", before: float) -> None:
    db.execute("DELETE FROM calls WHERE deadline < ?", (before,))
