"""A question as the chat shows it: its card, after a document if it is too long for one."""

from relay.features.questions.model import Question, QuestionRecord, QuestionState, Resolution
from relay.protocol.ids import new_id
from relay.protocol.text import LINE_LIMIT, excerpt, units
from relay.telegram.post import Button, Post, Upload
from relay.telegram.post_queue import Kind, Priority

POSTS = Kind("question", Priority.QUESTION)
# The rest of a message is kept for the card's last lines, which change.
_ROOM = LINE_LIMIT - 700
# A phone cuts a longer label short, so the card then spells the choices out.
_READABLE_LABEL = 24
_ENDINGS = {
    QuestionState.EXPIRED: "Expired with no answer.",
    QuestionState.WITHDRAWN: "Withdrawn: it was settled at the keyboard, or its order was stopped.",
    QuestionState.ABANDONED: "Closed: its asker has left.",
    QuestionState.MOVED: "Moved: it is asked in another message.",
}


def new_name(question_id: str) -> str:
    """Name a card. Only its buttons hold the second half, so a listed id cannot forge a tap."""
    return f"{question_id}.{new_id()}"


def question_id(name: str) -> str:
    return name.partition(".")[0]


def opening(question: Question, card: str, *, with_buttons: bool) -> list[Post]:
    """Return the posts that ask it. A button's data names the card and the choice's place."""
    buttons = [
        Button(label, f"{POSTS.name}:{card}:{n}") for n, label in enumerate(question.choices)
    ]
    side_by_side = len(buttons) == 2 and sum(map(len, question.choices)) <= _READABLE_LABEL
    rows = [buttons] if side_by_side else [[button] for button in buttons]
    if with_buttons:
        post = _post(question, _how_to_reply(question), rows)
    else:
        post = _post(question, _where_to_answer(question), [])
    if _fits(question):
        return [post]
    file = Upload(f"question-{question.id[:8]}.txt", whole(question).encode())
    return [Post(f"What {question.asker} asks below, in full", file=file, silent=True), post]


def closing(question: Question, outcome: Resolution) -> Post:
    """Return the card once it has no buttons."""
    return _post(question, ending(question, outcome), [], silent=True)


def ending(question: Question, outcome: Resolution) -> str:
    """Say in one line what became of a question that is not open."""
    if outcome.answer is None:
        return _ENDINGS[outcome.state]
    answer = excerpt(outcome.answer, 80)
    if question.is_approval and not outcome.chosen:
        answer = f"Deny, with the words “{answer}”"
    return f"{'Answered' if outcome.state is QuestionState.ANSWERED else 'On its way'}: {answer}"


def too_late(record: QuestionRecord) -> str:
    return f"That came too late, and changes nothing. {ending(record.question, record.outcome)}"


def whole(question: Question) -> str:
    """Return all that the owner must see to answer."""
    return "\n\n".join(filter(None, (_introduction(question), question.detail)))


def _introduction(question: Question) -> str:
    lines = [_heading(question), question.text]
    if any(len(label) > _READABLE_LABEL for label in question.choices):
        lines += [f"• {label}" for label in question.choices]
    return "\n".join(lines)


def _heading(question: Question) -> str:
    return f"{'🔐' if question.is_approval else '❓'} {question.asker} asks"


def _fits(question: Question) -> bool:
    return units(whole(question)) <= _ROOM


def _post(question: Question, last: str, rows: list[list[Button]], silent: bool = False) -> Post:
    entities = [{"type": "bold", "offset": 0, "length": units(_heading(question))}]
    if not _fits(question):
        # No part of the detail is shown, since a harmless start could pass for all of it.
        body = (
            f"{_heading(question)}\n{excerpt(question.text, 300)}\n\n"
            "It is too long for a message. Read all of it in the file above."
        )
    else:
        body = whole(question)
        if size := units(question.detail or ""):
            entities.append({"type": "pre", "offset": units(body) - size, "length": size})
    return Post(f"{body}\n\n{last}", entities, rows, silent=silent)


def _how_to_reply(question: Question) -> str:
    if question.is_approval:
        return "For this one call. A reply in words denies it, and the agent gets your words."
    return f"{'Tap, or reply' if question.choices else 'Reply'} to this message."


def _where_to_answer(question: Question) -> str:
    device, choices = question.asker.partition("/")[0], " | ".join(question.choices)
    return (
        f"relay is not listening to this chat. Answer on {device}, on its page (relay web) or with"
        f"\nrelay answer {question.id[:8]} {choices if 0 < len(choices) <= 80 else 'TEXT'}"
    )
