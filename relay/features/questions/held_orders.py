"""Asking the owner whether to run each order that is held for their confirmation."""

from relay.features.messages.api import Hold, ask_again, decide_hold, find_message, waiting_holds
from relay.features.questions import approvals, lifecycle, store
from relay.features.questions.model import (
    DROP,
    LONGEST_TEXT,
    RUN,
    Question,
    QuestionRecord,
    QuestionState,
    Resolution,
)
from relay.protocol.devices import OWNER
from relay.runtime import Runtime

# The rest wait their turn, so that agents still have room to ask.
MOST_AT_ONCE = 10
# The ids of the questions that are asked from here, each with the id of its order.
_ASKED = "questions.held_orders"


def look(rt: Runtime) -> None:
    """Act on the answers, ask what is due, and withdraw the questions whose orders have ended."""
    if not waiting_holds(rt) and not rt.db.recall(_ASKED):
        return
    with rt.db.transaction():
        for hold in waiting_holds(rt)[:MOST_AT_ONCE]:
            _follow(rt, hold)
        due = {str(hold.question_id): hold for hold in waiting_holds(rt)[:MOST_AT_ONCE]}
        asked = {question_id: hold.message_id for question_id, hold in due.items()}
        if asked == (earlier := rt.db.recall(_ASKED, {})):
            return
        for question_id in earlier.keys() - asked.keys():
            if (record := store.get(rt, question_id)) and record.is_open:
                lifecycle.settle(rt, question_id, Resolution(state=QuestionState.WITHDRAWN))
                if earlier[question_id] in asked.values():
                    lifecycle.close_card(rt, record, Resolution(state=QuestionState.MOVED))
        for question_id, hold in due.items():
            question = _question(rt, question_id, hold)
            store.add(rt, QuestionRecord(question, kept_until=question.deadline))
        rt.db.remember(_ASKED, asked or None)


def _follow(rt: Runtime, hold: Hold) -> None:
    record = store.get(rt, str(hold.question_id))
    if record is None or record.outcome.state is not QuestionState.ANSWERED:
        return
    if record.outcome.chosen:
        decide_hold(rt, hold, run=record.outcome.is_choice(RUN))
    else:  # Other words are neither a yes nor a no.
        ask_again(rt, hold)


def _question(rt: Runtime, question_id: str, hold: Hold) -> Question:
    order = find_message(rt, hold.message_id)
    if order.sender == OWNER.name:
        asks = rt.tr("Run this order of yours for {agent} now?", agent=order.target)
    else:
        asks = rt.tr(
            "Run this order from {sender} for {agent} now?", sender=order.source, agent=order.target
        )
    return Question(
        id=question_id,
        asker=rt.settings.require_device(),
        text=f"{hold.why} {asks}",
        detail=approvals.masked(rt, order.text)[:LONGEST_TEXT],
        choices=(RUN, DROP),
        order=order.id,
        asked_at=rt.now(),
        deadline=order.deadline,
    )
