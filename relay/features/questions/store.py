"""All the SQL of questions."""

import json

from relay.errors import RelayError
from relay.features.questions.model import Question, QuestionRecord, Resolution
from relay.protocol.times import DAY
from relay.runtime import Runtime
from relay.store.database import Row

KEPT_SECONDS = 30 * DAY


def add(rt: Runtime, record: QuestionRecord) -> None:
    """Store a question, unless it is known."""
    question = record.question
    fixed = {"origin": record.origin, "deadline": question.deadline}
    row = _changing(record) | fixed | {"question": question.model_dump_json()}
    rt.db.insert("questions", row, on_conflict="IGNORE")


def save(rt: Runtime, record: QuestionRecord) -> QuestionRecord:
    """Store the changes to a record that was read in this same transaction."""
    rt.db.execute(
        "UPDATE questions SET state = :state, answer = :answer, chosen = :chosen, way = :way,"
        " card = :card, take_by = :take_by, tried = :tried, problem = :problem,"
        " listed_on = :listed_on, kept_until = :kept_until WHERE id = :id",
        _changing(record),
    )
    return record


def get(rt: Runtime, question_id: str) -> QuestionRecord | None:
    row = rt.db.one("SELECT * FROM questions WHERE id = ?", (question_id,))
    return _record(row) if row else None


def find(rt: Runtime, prefix: str) -> QuestionRecord:
    """Return the one question whose id starts so."""
    start = prefix.strip().lower()
    if len(start) < 4:
        raise RelayError("give at least 4 characters of the question's id.", field="id")
    sql = "SELECT * FROM questions WHERE substr(id, 1, ?) = ? LIMIT 2"
    rows = rt.db.all(sql, (len(start), start))
    if len(rows) != 1:
        how_many = "more than one question" if rows else "no question"
        advice = "`relay questions` lists the open ones."
        raise RelayError(f"{how_many} here has an id like {start[:40]!r}. {advice}", field="id")
    return _record(rows[0])


def still_open(rt: Runtime) -> list[QuestionRecord]:
    """Oldest first."""
    rows = rt.db.all("SELECT * FROM questions WHERE state = 'open' ORDER BY rowid")
    return [*map(_record, rows)]


def rename_device(rt: Runtime, old: str, new: str) -> None:
    rt.db.execute("UPDATE questions SET origin = ? WHERE origin = ?", (new, old))


def prune(rt: Runtime) -> None:
    rt.db.execute("DELETE FROM questions WHERE deadline < ?", (rt.now() - KEPT_SECONDS,))


def _changing(record: QuestionRecord) -> Row:
    return record.outcome.model_dump(mode="json") | {
        "id": record.id,
        "way": record.way,
        "card": record.card,
        "take_by": record.take_by,
        "tried": json.dumps(record.tried),
        "listed_on": json.dumps(record.listed_on),
        "problem": record.problem,
        "kept_until": record.kept_until,
    }


def _record(row: Row) -> QuestionRecord:
    return QuestionRecord(
        Question.model_validate_json(row["question"]),
        row["origin"],
        Resolution.model_validate(row),
        row["way"],
        row["card"],
        row["take_by"],
        tuple(json.loads(row["tried"])),
        tuple(json.loads(row["listed_on"])),
        row["problem"],
        row["kept_until"],
    )
