"""The owner's yes to something that another feature will not do unasked."""

import hashlib
from itertools import count

from relay.errors import RelayError
from relay.faces.mcp.tools import seconds_left
from relay.features.questions import asker, lifecycle, placement, store
from relay.features.questions.model import NO, YES, Question, QuestionState
from relay.features.questions.prompts import on_one_line
from relay.operations.context import Context, Face
from relay.operations.steps import block
from relay.protocol.times import MINUTE
from relay.runtime import Runtime

# How long the question waits, and how long from its asking an answer holds.
LIFETIME = 15 * MINUTE


def require(context: Context, subject: str, text: str) -> None:
    """Raise RelayError unless the owner says yes. A repeat about one `subject` asks only once."""
    rt, who = context.rt, str(context.address())
    question = Question(
        id=_question_id(rt, f"{who} {subject}"),
        asker=who,
        text=on_one_line(text),
        choices=(YES, NO),
        order=placement.order_of(rt, context.caller().handling),
        asked_at=rt.now(),
        deadline=rt.now() + LIFETIME,
    )
    patience = seconds_left(context) if context.face is Face.MCP else None
    outcome = block(asker.ask(context, question, patience=patience)).outcome
    if outcome.is_choice(YES):
        return
    step = "They have not answered yet. Make the same call again to go on waiting."
    if outcome.state is QuestionState.ANSWERED:
        step = f"They answered “{outcome.answer}”. Go on without it."
    elif outcome.state is not QuestionState.OPEN:
        step = "They did not answer. Go on without it, or try again later."
    raise RelayError(f"nothing was done, since it needs the owner's yes to this: {text} {step}")


def _question_id(rt: Runtime, subject: str) -> str:
    """Return the id of the question about a subject that is open or was just answered, or a new."""
    for attempt in count():
        found = hashlib.sha256(repr((subject, attempt)).encode()).hexdigest()[:16]
        if (record := store.get(rt, found)) is None:
            break
        state, deadline = lifecycle.current(rt, record).outcome.state, record.question.deadline
        if state in (QuestionState.OPEN, QuestionState.ANSWERED) and rt.now() < deadline:
            break
    return found
