"""Asking the owner, listing what is asked, and answering."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from relay.errors import RelayError, TimedOut
from relay.faces.mcp.tools import seconds_left
from relay.features.questions import asker, lifecycle, placement, store, wording
from relay.features.questions.model import (
    LONGEST_CHOICE,
    LONGEST_TEXT,
    MOST_CHOICES,
    NO,
    YES,
    Question,
    QuestionRecord,
    QuestionState,
    folded,
)
from relay.operations.context import Context, Face
from relay.operations.models import Nothing, Request, Result
from relay.operations.registry import operation
from relay.operations.steps import Steps
from relay.protocol.text import for_terminal, is_blank, not_blank
from relay.protocol.times import HOUR, LONGEST, moment
from relay.runtime import Runtime


def _labels(choices: list[str]) -> list[str]:
    if any(is_blank(each) or "\n" in each or for_terminal(each) != each for each in choices):
        raise ValueError("each must be one line of plain text")
    if len(set(map(folded, choices))) < len(choices):
        raise ValueError("two of them read the same")
    return choices


Words = Annotated[str, Field(max_length=LONGEST_TEXT), AfterValidator(not_blank)]
Choices = Annotated[
    list[Annotated[str, Field(max_length=LONGEST_CHOICE)]],
    Field(max_length=MOST_CHOICES),
    AfterValidator(_labels),
]


class AskRequest(Request):
    text: Words
    choices: Choices = Field([], description="A button for each. The owner may also use words.")
    yes_no: bool = Field(False, description="Offer Yes and No.")
    wait: float = Field(HOUR, gt=0, le=LONGEST, description="Seconds until it expires.")

    @model_validator(mode="after")
    def _one_set_of_buttons(self) -> Self:
        if self.yes_no and self.choices:
            raise ValueError("a yes-or-no question has no other choices")
        return self


class AskAgain(AskRequest):
    id: str | None = Field(None, description="Go on waiting for this question.")


class AnswerRequest(Request):
    id: str
    text: Words
    beside_buttons: bool = Field(False, description="It was typed where a button was at hand.")


class Reply(Result):
    """What became of a question. `chosen` is true if `answer` is one of its choices."""

    id: str
    state: QuestionState
    answer: str | None
    chosen: bool

    @property
    def is_yes(self) -> bool:
        return self.state is QuestionState.ANSWERED and self.chosen and self.answer == YES

    def __bool__(self) -> bool:
        """`if client.ask(…):` must not take a No for a yes."""
        return self.is_yes

    @classmethod
    def of(cls, record: QuestionRecord) -> Self:
        return cls(id=record.id, **record.outcome.model_dump())


class QuestionView(Result):
    """An open question. Whoever answers an approval must be shown all of its `detail`."""

    id: str
    asker: str
    text: str
    detail: str | None
    choices: list[str]
    is_approval: bool
    order: str | None
    asked_at: datetime
    deadline: datetime


class Questions(Result):
    questions: list[QuestionView]


@operation("questions.ask")
def ask(context: Context, request: AskRequest) -> Steps[Reply]:
    """Ask the owner, and wait for the answer."""
    record = yield from asker.ask(context, _question(context, request))
    if record.outcome.state is not QuestionState.ANSWERED:
        raise TimedOut("nobody answered in time, so the question is closed. Allow a longer wait.")
    return Reply.of(record)


@operation("questions.ask_briefly", tool="ask", repeatable=True)
def ask_briefly(context: Context, request: AskAgain) -> Steps[Reply]:
    """Ask the owner on their phone. If `state` is still "open", call again with the `id`.

    Only "answered" is an answer, and only "Yes" with `chosen` is a yes.
    """
    if request.id is None:
        question = _question(context, request)
    else:
        record = lifecycle.current(context.rt, store.find(context.rt, request.id))
        question = record.question
        # A yes to one question must never be reported as a yes to another.
        if record.origin or question.text != _cleaned(context, request.text):
            raise RelayError("that id is another question's. Repeat its text exactly.", field="id")
    return Reply.of((yield from asker.ask(context, question, patience=seconds_left(context))))


@operation("questions.list", read_only=True, chat=True, page=True)
def list_questions(context: Context, request: Nothing) -> Questions:
    """List the open questions of every device, the oldest first."""
    records = lifecycle.still_open(context.rt)
    return Questions(questions=[_view(context.rt, record.question) for record in records])


def _view(rt: Runtime, question: Question) -> QuestionView:
    fields = question.model_dump(include=set(QuestionView.model_fields))
    fields |= {"asked_at": moment(question.asked_at), "deadline": moment(question.deadline)}
    if question.call:
        fields["text"] = wording.request(rt.tr, question.call)
    return QuestionView(**fields)


@operation("questions.answer", page=True)
def answer(context: Context, request: AnswerRequest) -> Reply:
    """Answer as the owner. A choice's label picks it, and other words are passed on."""
    rt = context.rt
    if context.face is Face.OWN and context.caller().is_program:
        raise RelayError("only the owner answers a question, and this is an agent or a hook.")
    asked = store.find(rt, request.id)
    outcome = asked.question.read(request.text, has_buttons=request.beside_buttons)
    record, is_first = lifecycle.settle(rt, asked.id, outcome)
    if not is_first:
        raise RelayError(wording.too_late(wording.english, record))
    return Reply.of(record)


def _question(context: Context, request: AskRequest) -> Question:
    rt = context.rt
    now, caller = rt.now(), context.caller()
    if any(rt.redact(choice) != choice for choice in request.choices):
        raise RelayError("a choice holds a secret. Give it a name instead.", field="choices")
    return Question(
        id=context.id,
        asker="/".join(filter(None, (rt.settings.require_device(), caller.agent))),
        text=_cleaned(context, request.text),
        choices=(YES, NO) if request.yes_no else tuple(request.choices),
        takes_plain_yes=request.yes_no,
        order=placement.order_of(rt, caller.handling),
        may_go_to_group=True,
        asked_at=now,
        deadline=now + request.wait,
    )


def _cleaned(context: Context, text: str) -> str:
    return context.rt.redact(for_terminal(text).strip())
