"""An agent's prompt as questions for the owner. Only the choice `Allow` allows anything.

Nothing here waits. A prompt's questions have ids that follow from its own, so its asker finds
them again after a restart, and they stay open until they are answered, withdrawn or overdue.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from relay.features.questions import asker, lifecycle, store
from relay.features.questions.model import (
    ALLOW,
    DENY,
    LONGEST_TEXT,
    MOST_CHOICES,
    Question,
    QuestionRecord,
    QuestionState,
    Resolution,
)
from relay.features.questions.prompts import (
    Choices,
    Decision,
    Subject,
    ToolUse,
    on_one_line,
    spelled_out,
    visible,
)
from relay.protocol.credentials import credential_spans
from relay.protocol.language import phrase
from relay.protocol.masking import covered, own_spans
from relay.protocol.text import excerpt
from relay.runtime import Runtime

# How the summary of a permission prompt begins.
APPROVAL = phrase("approval")
_MASKED = "\nrelay has masked credentials below. The call itself has them."


@dataclass(frozen=True)
class Asker:
    """`prompt` is twelve hex digits, with which the ids of the prompt's questions start."""

    agent: str
    folder: str
    prompt: str
    deadline: float


class PromptVerdict(NamedTuple):
    """With no `decision`, the owner has let the prompt pass."""

    decision: Decision | None


def fits(rt: Runtime, subject: Subject) -> bool:
    """Whether the chat can show all of it, and has room for another question."""
    if isinstance(subject, ToolUse):
        is_small = len(_detail(subject)) <= LONGEST_TEXT
    else:
        is_small = all(len(each.options or ()) <= MOST_CHOICES for each in subject.questions)
    return is_small and asker.has_room(rt)


def summary(rt: Runtime, subject: Subject) -> str:
    if isinstance(subject, ToolUse):
        what = " ".join(each.path or each.text for each in subject.sections())
        said = f"{APPROVAL}: {what if subject.actions else f'{subject.tool} {what}'}"
    else:
        said = f"{phrase('an answer')}: {' '.join(each.question for each in subject.questions)}"
    return excerpt(rt.redact(said), 300)


def ask(rt: Runtime, by: Asker, subject: Subject) -> PromptVerdict | None:
    """Put the next question that is due. Return None while the owner has yet to answer."""
    if isinstance(subject, Choices):
        return _choose(rt, by, subject)
    detail = _masked(rt, whole := _detail(subject))
    text = f"may it use {on_one_line(subject.tool)}?{'' if detail == whole else _MASKED}"
    if (outcome := pose(rt, _question(rt, by, 0, text, (ALLOW, DENY), detail))) is None:
        return None
    if outcome.state is not QuestionState.ANSWERED:
        return PromptVerdict(None)
    if outcome.is_choice(ALLOW):
        return PromptVerdict(Decision(allow=True))
    words = "" if outcome.chosen else f" They say: {outcome.answer}"
    return PromptVerdict(Decision(allow=False, message=f"The owner denied this.{words}"))


def pose(rt: Runtime, question: Question) -> Resolution | None:
    """Put a question unless it is known. Return its outcome, once it has closed."""
    if (record := store.get(rt, question.id)) is None:
        store.add(rt, record := QuestionRecord(question, kept_until=question.deadline))
    return None if (record := lifecycle.current(rt, record)).is_open else record.outcome


def withdraw(rt: Runtime, prompt: str) -> None:
    """Close whichever question of a prompt is open."""
    for record in store.still_open(rt):
        if record.id.startswith(prompt):
            lifecycle.settle(rt, record.id, Resolution(state=QuestionState.WITHDRAWN))


def _choose(rt: Runtime, by: Asker, subject: Choices) -> PromptVerdict | None:
    """The agent's own questions are put one after another. Words are an answer of one's own."""
    answers = {}
    for number, each in enumerate(subject.questions):
        labels = {rt.redact(on_one_line(o.label)): o.label for o in each.options or ()}
        outcome = pose(rt, _question(rt, by, number, visible(each.wording()), labels, None))
        if outcome is None or outcome.answer is None:
            return None if outcome is None else PromptVerdict(None)
        answers[each.question] = labels.get(outcome.answer, outcome.answer)
    return PromptVerdict(Decision(allow=True, answers=answers))


def _question(
    rt: Runtime, by: Asker, number: int, text: str, choices: Iterable[str], detail: str | None
) -> Question:
    return Question(
        id=f"{by.prompt}{number:04x}",
        asker=f"{rt.settings.require_device()}/{by.agent}",
        text=_masked(rt, f"In {on_one_line(rt.paths.abbreviate(Path(by.folder)))}: {text}"),
        detail=detail,
        choices=tuple(choices),
        is_approval=detail is not None,
        asked_at=rt.now(),
        deadline=by.deadline,
    )


def _detail(call: ToolUse) -> str:
    return "\n".join(
        each.text
        if each.kind == "fields"
        else spelled_out({"path": each.path} if each.path else {})
        + "\n" * bool(each.path)
        + spelled_out({each.kind: each.text})
        for each in call.sections()
    )


def _masked(rt: Runtime, text: str) -> str:
    own = own_spans(text, rt.settings.own_secrets())
    return covered(text, [*own, *credential_spans(text, to_approve=True)])
