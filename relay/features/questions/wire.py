"""What a question's origin and the peer that shows it tell each other."""

from typing import Literal

from relay.features.questions.model import Question, Resolution
from relay.protocol.ids import new_id
from relay.protocol.lazy import LazyModel
from relay.protocol.times import DAY
from relay.runtime import Runtime
from relay.sync import outbox
from relay.sync.envelopes import Envelope

OFFER, COPY = "question", "question.copy"
REPORT, VERDICT = "question.report", "question.verdict"
NEWS_SECONDS = 7 * DAY


class WireReport(LazyModel):
    """From the peer: it shows the question, it cannot (any longer), or the owner has answered."""

    id: str
    event: Literal["taken", "declined", "answered"]
    answer: str = ""
    chosen: bool = False


class WireResolution(LazyModel):
    """From the origin: how the question ended, or that it has moved."""

    id: str
    outcome: Resolution


def offer(rt: Runtime, peer: str, question: Question, take_by: float) -> None:
    _send(rt, peer, OFFER, question, take_by)


def copy(rt: Runtime, peer: str, question: Question) -> None:
    _send(rt, peer, COPY, question, question.deadline)


def report(rt: Runtime, origin: str, body: WireReport) -> None:
    _send(rt, origin, REPORT, body, rt.now() + NEWS_SECONDS)


def verdict(rt: Runtime, peer: str, question_id: str, outcome: Resolution) -> None:
    body = WireResolution(id=question_id, outcome=outcome)
    _send(rt, peer, VERDICT, body, rt.now() + NEWS_SECONDS)


def _send(rt: Runtime, peer: str, kind: str, body: LazyModel, expires: float) -> None:
    fields = body.model_dump(mode="json")
    outbox.enqueue(rt.db, Envelope(peer, kind, new_id(), fields, expires=expires))
