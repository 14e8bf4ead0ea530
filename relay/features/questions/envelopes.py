"""Taking in what peers say about questions."""

from dataclasses import replace

from relay.features.questions import lifecycle, placement, store, ways, wire
from relay.features.questions.model import Question, QuestionRecord, QuestionState, Resolution
from relay.runtime import Runtime
from relay.sync.envelopes import Envelope, Handler


def _offered(rt: Runtime, envelope: Envelope) -> None:
    question = Question.model_validate(envelope.body)
    # A sleeping origin's mailbox may still hold a request that has expired.
    if rt.now() < (envelope.expires or 0):
        store.add(rt, QuestionRecord(question, origin=envelope.peer))
        record = store.find(rt, question.id)
        if record.way == ways.LISTED:
            store.save(rt, replace(record, way=None))


def _copied(rt: Runtime, envelope: Envelope) -> None:
    question = Question.model_validate(envelope.body)
    store.add(rt, QuestionRecord(question, origin=envelope.peer, way=ways.LISTED))


def _reported(rt: Runtime, envelope: Envelope) -> None:
    report, way = wire.WireReport.model_validate(envelope.body), ways.through(envelope.peer)
    record = store.get(rt, report.id)
    if record is None or envelope.peer not in record.holders:  # After a wipe or a restore.
        wire.verdict(rt, envelope.peer, report.id, Resolution(state=QuestionState.ABANDONED))
    elif not record.is_open:
        return
    elif report.event == "answered":
        # Accept it even from a peer that has timed out, since the owner answered there.
        outcome = Resolution(
            state=QuestionState.ANSWERED, answer=report.answer, chosen=report.chosen
        )
        lifecycle.settle(rt, record.id, outcome)
    elif record.way == way and report.event == "taken":
        store.save(rt, replace(record, take_by=None))
    elif record.way == way:
        placement.leave(rt, record)


def _decided(rt: Runtime, envelope: Envelope) -> None:
    verdict = wire.WireResolution.model_validate(envelope.body)
    record = store.get(rt, verdict.id)
    if record is None or record.origin != envelope.peer:
        return
    if verdict.outcome.state is not QuestionState.MOVED:
        lifecycle.advance(rt, record, verdict.outcome)
    elif record.is_open:
        store.save(rt, replace(placement.leave(rt, record), way=ways.LISTED))


HANDLERS: dict[str, Handler] = {
    wire.OFFER: Handler(_offered),
    wire.COPY: Handler(_copied, unhurried=True),
    wire.REPORT: Handler(_reported),
    wire.VERDICT: Handler(_decided),
}
