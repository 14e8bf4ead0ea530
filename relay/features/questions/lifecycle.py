"""Ending a question. Every answer, by whichever way it came, goes through `settle`.

An asker holds a lock for as long as it waits, so one that was killed is known to have left.
"""

from dataclasses import replace
from pathlib import Path

from relay.features.questions import card, store, wire
from relay.features.questions.model import QuestionRecord, QuestionState, Resolution
from relay.runtime import Runtime
from relay.store.locks import is_held
from relay.telegram import post_queue


def asker_lock(rt: Runtime, question_id: str) -> Path:
    return rt.paths.locks / f"asker-{question_id}"


def current(rt: Runtime, record: QuestionRecord) -> QuestionRecord:
    """Close a question whose time is up or whose asker has left, and return it as it then is."""
    if lapse := _lapse(rt, record):
        return settle(rt, record.id, lapse)[0]
    return record


def still_open(rt: Runtime) -> list[QuestionRecord]:
    return [now for record in store.still_open(rt) if (now := current(rt, record)).is_open]


def settle(rt: Runtime, question_id: str, outcome: Resolution) -> tuple[QuestionRecord, bool]:
    """Close an open question here. Return it, and whether this outcome was the first."""
    with rt.db.transaction():
        record = store.find(rt, question_id)
        if not record.is_open:
            return record, False
        if outcome.answer is not None and (lapse := _lapse(rt, record)):
            return advance(rt, record, lapse), False
        if record.origin and outcome.answer is not None:
            answer, chosen = outcome.answer, outcome.chosen
            report = wire.WireReport(id=record.id, event="answered", answer=answer, chosen=chosen)
            wire.report(rt, record.origin, report)
            outcome = Resolution(state=QuestionState.RELAYED, answer=answer, chosen=chosen)
        return advance(rt, record, outcome), True


def advance(rt: Runtime, record: QuestionRecord, outcome: Resolution) -> QuestionRecord:
    """Change a state if the table allows, and have every chat that shows the question say so."""
    if record.outcome.then(outcome) is None:
        return record
    close_card(rt, record, outcome)
    for peer in record.holders:
        wire.verdict(rt, peer, record.id, outcome)
    return store.save(rt, replace(record, outcome=outcome))


def close_card(rt: Runtime, record: QuestionRecord, outcome: Resolution) -> None:
    if record.card:
        closed = card.closing(rt, record.question, outcome)
        post_queue.edit(rt, card.POSTS, record.card, closed, soon=True)
        # If the card is still queued, it must not delay those of open questions.
        post_queue.demote(rt, card.POSTS, record.card, post_queue.Priority.EDIT)


def _lapse(rt: Runtime, record: QuestionRecord) -> Resolution | None:
    now = rt.now()
    if not record.is_open:
        return None
    if now >= record.question.deadline:
        return Resolution(state=QuestionState.EXPIRED)
    if record.origin and rt.settings.table.get(record.origin) is None:  # The device was removed.
        return Resolution(state=QuestionState.ABANDONED)
    if not (record.origin or now < record.kept_until or is_held(asker_lock(rt, record.id))):
        return Resolution(state=QuestionState.ABANDONED)
    return None
