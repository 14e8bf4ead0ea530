"""The owner's taps and replies. The chat lets through nobody else's."""

from collections.abc import Iterable

from relay.faces.chat.part import ChatPart, Command, Said, Tap
from relay.features.questions import card, lifecycle, placement, store, wording
from relay.features.questions.model import QuestionRecord, QuestionState, Resolution
from relay.features.questions.operations import list_questions
from relay.operations.context import Context
from relay.operations.models import Nothing
from relay.protocol.language import phrase
from relay.protocol.text import excerpt, is_blank
from relay.runtime import Runtime

UNKNOWN = phrase("This question is no longer known, so nothing was done.")


def _order_asked_about(rt: Runtime, subjects: Iterable[tuple[str, str]]) -> str | None:
    """Return the order that a question belongs to, given what a post in the chat is about."""
    names = (subject for kind, subject in subjects if kind == card.POSTS.name)
    records = (store.get(rt, card.question_id(name)) for name in names)
    return next((record.question.order for record in records if record), None)


def _tapped(context: Context, tap: Tap) -> str:
    name, _, place = tap.data.partition(":")
    record = store.get(context.rt, card.question_id(name))
    if record is None:
        return context.rt.tr(UNKNOWN)
    choices = {str(number): label for number, label in enumerate(record.question.choices)}
    # A card whose id was lost in a crash has no subjects, and is known by its secret name alone.
    is_on_its_card = not tap.subjects or (card.POSTS.name, name) in tap.subjects
    if name != record.card or place not in choices or not is_on_its_card:
        return context.rt.tr(
            "This button does not answer the question. Use the newest message that asks it."
        )
    outcome = Resolution(state=QuestionState.ANSWERED, answer=choices[place], chosen=True)
    return _settle(context, record, outcome)[0]


def _replied(context: Context, said: Said, name: str) -> str | None:
    record = store.get(context.rt, card.question_id(name))
    if record is None:
        return context.rt.tr(UNKNOWN)
    if is_blank(said.text) or said.files or said.forwarded:
        return context.rt.tr(
            "A question takes only a tap or your own words, so it is still unanswered."
        )
    question = record.question
    # A choice may be typed as its button shows it.
    shown = {card.label(context.rt, question, choice): choice for choice in question.choices}
    typed = said.text if question.is_approval else shown.get(said.text.strip(), said.text)
    outcome = question.read(typed, has_buttons=True)
    words, is_first = _settle(context, record, outcome)
    return None if is_first else words


def _settle(context: Context, asked: QuestionRecord, outcome: Resolution) -> tuple[str, bool]:
    record, is_first = lifecycle.settle(context.rt, asked.id, outcome)
    if not is_first:
        return wording.too_late(context.rt.tr, record), False
    return wording.ending(context.rt.tr, record.question, record.outcome), True


def _pending(context: Context, said: Said) -> str | None:
    views = list_questions(context, Nothing()).questions
    lines = [f"{view.asker}: {excerpt(view.detail or view.text)}" for view in views]
    return "\n".join([context.rt.tr("Open questions"), *lines]) if views else None


CHAT: ChatPart = ChatPart(
    commands=[Command("pending", phrase("Open questions, and open and failed orders"), _pending)],
    kinds=[placement.CARDS],
    taps={card.POSTS.name: _tapped},
    replies={card.POSTS.name: _replied},
    order_of=_order_asked_about,
)
