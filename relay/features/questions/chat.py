"""The owner's taps and replies. The chat lets through nobody else's."""

from relay.faces.chat.part import ChatPart, Command, Said, Tap
from relay.features.questions import card, lifecycle, placement, store
from relay.features.questions.model import QuestionRecord, QuestionState, Resolution
from relay.features.questions.operations import list_questions
from relay.operations.context import Context
from relay.operations.models import Nothing
from relay.protocol.text import excerpt, is_blank

UNKNOWN = "This question is no longer known, so nothing was done."


def _tapped(context: Context, tap: Tap) -> str:
    name, _, place = tap.data.partition(":")
    record = store.get(context.rt, card.question_id(name))
    if record is None:
        return UNKNOWN
    choices = {str(number): label for number, label in enumerate(record.question.choices)}
    # A card whose id was lost in a crash has no subjects, and is known by its secret name alone.
    is_on_its_card = not tap.subjects or (card.POSTS.name, name) in tap.subjects
    if name != record.card or place not in choices or not is_on_its_card:
        return "This button does not answer the question. Use the newest message that asks it."
    outcome = Resolution(state=QuestionState.ANSWERED, answer=choices[place], chosen=True)
    return _settle(context, record, outcome)[0]


def _replied(context: Context, said: Said, name: str) -> str | None:
    record = store.get(context.rt, card.question_id(name))
    if record is None:
        return UNKNOWN
    if is_blank(said.text) or said.files or said.forwarded:
        return "A question takes only a tap or your own words, so it is still unanswered."
    outcome = record.question.read(said.text, has_buttons=True)
    words, is_first = _settle(context, record, outcome)
    return None if is_first else words


def _settle(context: Context, asked: QuestionRecord, outcome: Resolution) -> tuple[str, bool]:
    record, is_first = lifecycle.settle(context.rt, asked.id, outcome)
    words = card.ending(record.question, record.outcome) if is_first else card.too_late(record)
    return words, is_first


def _pending(context: Context, said: Said) -> str | None:
    views = list_questions(context, Nothing()).questions
    lines = [f"{view.id[:8]} {view.asker}: {excerpt(view.text)}" for view in views]
    return "\n".join(["Open questions", *lines]) if views else None


CHAT: ChatPart = ChatPart(
    commands=[Command("pending", "Open questions", _pending)],
    kinds=[placement.CARDS],
    taps={card.POSTS.name: _tapped},
    replies={card.POSTS.name: _replied},
)
