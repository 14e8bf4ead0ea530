"""Sentences that the chat and the page show in the owner's language, and the shell in English."""

from collections.abc import Callable

from relay.features.questions.model import (
    OWN_CHOICES,
    Call,
    Question,
    QuestionRecord,
    QuestionState,
    Resolution,
    Rule,
)
from relay.protocol.language import phrase
from relay.protocol.text import excerpt

# `rt.tr`, or `english`.
Say = Callable[..., str]
english: Say = str.format

_LEADS = {
    "command": phrase("May it run this command in {folder}?"),
    "edit": phrase("May it make this edit in {folder}?"),
    "file": phrase("May it write this file, working in {folder}?"),
    "plan": phrase("May it carry out this plan in {folder}?"),
    None: phrase("May it use {tool} in {folder}?"),
}
_ENDINGS = {
    QuestionState.EXPIRED: phrase("Expired with no answer."),
    QuestionState.WITHDRAWN: phrase(
        "Withdrawn: it was settled at the keyboard, or its order was stopped."
    ),
    QuestionState.ABANDONED: phrase("Closed: its asker has left."),
    QuestionState.MOVED: phrase("Moved: it is asked in another message."),
}


def lead(say: Say, call: Call) -> str:
    kinds = {each.kind for each in call.sections or ()} - {"fields"}
    asks = _LEADS[kinds.pop() if len(kinds) == 1 else None]
    lines = [say(asks, folder=call.folder, tool=call.tool)]
    if call.is_masked:
        lines.append(say(phrase("relay has masked credentials below. The call itself has them.")))
    return "\n".join(lines)


def rule(say: Say, offered: Rule) -> str:
    items = list(offered.calls)
    items += [say(phrase("every change to {file}"), file=each) for each in offered.files]
    items += [say(phrase("working in {folder}"), folder=each) for each in offered.folders]
    if offered.edits:
        words = phrase("every change to files in its folders, also by commands such as rm and mv")
        items.append(say(words))
    head = say(phrase("“Allow all like this” also allows, in this conversation only:"))
    return "\n• ".join([head, *items])


def request(say: Say, call: Call) -> str:
    """Return an approval's text: what is asked, and the rule that it offers."""
    return lead(say, call) + (f"\n{rule(say, call.rule)}" if call.rule else "")


def ending(say: Say, question: Question, outcome: Resolution) -> str:
    """Say in one line what became of a question that is not open."""
    if outcome.answer is None:
        return say(_ENDINGS[outcome.state])
    answer = excerpt(outcome.answer, 80)
    if outcome.chosen and question.choices in OWN_CHOICES and answer in question.choices:
        answer = say(answer)
    elif question.is_approval and not outcome.chosen:
        answer = say(phrase("Deny, with the words “{words}”"), words=answer)
    if outcome.state is QuestionState.ANSWERED:
        return say(phrase("Answered: {answer}"), answer=answer)
    return say(phrase("On its way: {answer}"), answer=answer)


def too_late(say: Say, record: QuestionRecord) -> str:
    late = say(phrase("That came too late, and changes nothing."))
    return f"{late} {ending(say, record.question, record.outcome)}"
