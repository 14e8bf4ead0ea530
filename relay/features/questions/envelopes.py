"""Taking in what peers say about questions."""

from dataclasses import replace

from relay.features.questions import lifecycle, placement, store, ways, wire
from relay.features.questions.model import Outcome, Question, Record, State
from relay.runtime import Runtime
from relay.sync.envelopes import Envelope, Handler


def _offered(rt: Runtime, envelope: Envelope) -> None:
    question = Question.model_validate(envelope.body)
    # The mailbox of a sleeping origin goes on offering what that origin has given up on.
    if rt.now() < (envelope.expires or 0):
        store.add(rt, Record(question, origin=envelope.peer))


def _reported(rt: Runtime, envelope: Envelope) -> None:
    report, way = wire.Report.model_validate(envelope.body), ways.through(envelope.peer)
    record = store.get(rt, report.id)
    if record is None or way not in record.tried:  # This device's state was wiped or restored.
        wire.verdict(rt, envelope.peer, report.id, Outcome(state=State.ABANDONED))
    elif not record.is_open:
        return
    elif report.event == "answered":
        # It counts even from a peer that was too slow, since the owner saw the question there.
        outcome = Outcome(state=State.ANSWERED, answer=report.answer, chosen=report.chosen)
        lifecycle.settle(rt, record.id, outcome)
    elif record.way == way and report.event == "taken":
        store.save(rt, replace(record, take_by=None))
    elif record.way == way:
        placement.leave(rt, record)


def _decided(rt: Runtime, envelope: Envelope) -> None:
    verdict = wire.Verdict.model_validate(envelope.body)
    if (record := store.get(rt, verdict.id)) and record.origin == envelope.peer:
        lifecycle.advance(rt, record, verdict.outcome)


HANDLERS = {
    wire.OFFER: Handler(_offered),
    wire.REPORT: Handler(_reported),
    wire.VERDICT: Handler(_decided),
}
