"""An agent's prompt as questions for the owner. Only a choice allows anything, and no words do.

Nothing here waits. A prompt's questions have ids that follow from its own, so its asker finds
them again after a restart, and they stay open until they are answered, withdrawn or overdue.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from relay.features.questions import asker, lifecycle, store, wording
from relay.features.questions.model import (
    ALLOW,
    ALLOW_ALL,
    DENY,
    LONGEST_TEXT,
    MOST_CHOICES,
    Call,
    Question,
    QuestionRecord,
    QuestionState,
    Resolution,
    Rule,
    Section,
)
from relay.features.questions.prompts import (
    Choices,
    Decision,
    Subject,
    ToolUse,
    on_one_line,
    titled,
    visible,
)
from relay.protocol.credentials import credential_spans
from relay.protocol.language import phrase
from relay.protocol.masking import covered, own_spans
from relay.protocol.text import excerpt
from relay.runtime import Runtime

# How the summary of a permission prompt begins.
APPROVAL = phrase("approval")
# The most of a plan that comes as posts, and not as a file.
_LONGEST_SHOWN = 12_000


@dataclass(frozen=True)
class Asker:
    """`prompt` is twelve hex digits, with which the ids of the prompt's questions start."""

    agent: str
    folder: str
    prompt: str
    deadline: float
    order: str | None = None


class PromptVerdict(NamedTuple):
    """With no `decision`, the owner has let the prompt pass."""

    decision: Decision | None


def fits(rt: Runtime, subject: Subject) -> bool:
    """Whether the chat can show all of it, and has room for another question."""
    if isinstance(subject, ToolUse):
        is_small = len(_detail(subject.sections())) <= LONGEST_TEXT
    else:
        is_small = all(len(each.options or ()) <= MOST_CHOICES for each in subject.questions)
    return is_small and asker.has_room(rt)


def summary(rt: Runtime, subject: Subject, folder: str = "") -> str:
    """A file inside `folder` goes by its path from there."""
    if isinstance(subject, ToolUse):
        inside = folder and f"{folder}/"
        parts = [each for each in subject.sections() if each.kind != "fields"]
        what = " ".join(each.path.removeprefix(inside) or _gist(each) for each in parts)
        said = f"{APPROVAL}: {what or f'{subject.tool} {dict(subject.fields)}'}"
    else:
        said = f"{phrase('an answer')}: {' '.join(each.question for each in subject.questions)}"
    return excerpt(rt.redact(said), 300)


def _gist(section: Section) -> str:
    """A plan goes by its first line, since its Markdown cannot be read on one."""
    if section.kind == "plan":
        return section.text.lstrip("# \n").partition("\n")[0]
    return section.text


def ask(rt: Runtime, by: Asker, subject: Subject) -> PromptVerdict | None:
    """Put the next question that is due. Return None while the owner has yet to answer."""
    if isinstance(subject, Choices):
        return _choose(rt, by, subject)
    # Its asker calls again and again, and a long diff takes time to work out.
    known = store.get(rt, _id(by, 0))
    if (outcome := pose(rt, known.question if known else _approval(rt, by, subject))) is None:
        return None
    if outcome.state is not QuestionState.ANSWERED:
        return PromptVerdict(None)
    if outcome.is_choice(ALLOW) or outcome.is_choice(ALLOW_ALL):
        return PromptVerdict(Decision(allow=True, with_rule=outcome.is_choice(ALLOW_ALL)))
    words = "" if outcome.chosen else f" They say: {outcome.answer}"
    message = f"The owner denied this.{words}"
    return PromptVerdict(Decision(allow=False, message=message, is_explained=bool(words)))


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
        text = masked(rt, visible(each.wording(rt)))
        outcome = pose(rt, _question(rt, by, number, text, labels))
        if outcome is None or outcome.answer is None:
            return None if outcome is None else PromptVerdict(None)
        answers[each.question] = labels.get(outcome.answer, outcome.answer)
    return PromptVerdict(Decision(allow=True, answers=answers))


def _approval(rt: Runtime, by: Asker, use: ToolUse) -> Question:
    def shown(text: str) -> str:
        return masked(rt, on_one_line(text))

    def folder(path: str) -> str:
        return shown(rt.paths.abbreviate(Path(path)))

    whole = use.sections()
    sections = tuple(
        Section(
            kind=each.kind,
            path=masked(rt, each.path.removeprefix(f"{by.folder}/")),
            text=masked(rt, each.text),
        )
        for each in whole
    )
    detail, rule = _detail(sections), use.rule
    call = Call(
        tool=shown(use.tool),
        folder=folder(by.folder),
        sections=sections if len(detail) <= _LONGEST_SHOWN else None,
        rule=rule
        and Rule(
            calls=tuple(map(shown, rule.calls)),
            files=tuple(shown(each.removeprefix(f"{by.folder}/")) for each in rule.files),
            folders=tuple(map(folder, rule.folders)),
            edits=rule.edits,
        ),
        is_masked=[each.text for each in sections] != [each.text for each in whole],
    )
    choices = (ALLOW, DENY, ALLOW_ALL) if rule else (ALLOW, DENY)
    question = _question(rt, by, 0, wording.request(wording.english, call), choices)
    return question.model_copy(update={"detail": detail, "call": call, "is_approval": True})


def _question(rt: Runtime, by: Asker, number: int, text: str, choices: Iterable[str]) -> Question:
    return Question(
        id=_id(by, number),
        asker=f"{rt.settings.require_device()}/{by.agent}",
        text=text,
        choices=tuple(choices),
        order=by.order,
        asked_at=rt.now(),
        deadline=by.deadline,
    )


def _id(by: Asker, number: int) -> str:
    return f"{by.prompt}{number:04x}"


def _detail(sections: Iterable[Section]) -> str:
    """Return all of a call as plain text, in which no part can pass for the name of another."""
    return "\n".join(
        each.text
        if each.kind == "fields"
        else titled(f"{each.kind} {each.path}".strip(), each.text)
        for each in sections
    )


def masked(rt: Runtime, text: str) -> str:
    own = own_spans(text, rt.settings.own_secrets())
    return covered(text, [*own, *credential_spans(text, to_approve=True)])
