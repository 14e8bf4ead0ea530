"""The daemon's side of remote calls: running those of other devices, and answering them."""

import asyncio
import json

from pydantic import ValidationError

from relay.errors import Crashed, RelayError, TimedOut
from relay.operations import registry, store
from relay.operations.calls import LARGEST_BODY, Answer, Call
from relay.operations.context import Context, Face
from relay.operations.dispatch import dispatch
from relay.operations.steps import Steps, attend
from relay.protocol.ids import new_id
from relay.protocol.language import phrase
from relay.protocol.times import DAY
from relay.runtime import Runtime
from relay.sync import outbox
from relay.sync.envelopes import Envelope, Handler
from relay.system import runner
from relay.tasks import Task

# A call outlives the task that began it, which a change of the settings restarts.
_under_way: set[asyncio.Task[None]] = set()


async def _answer_calls(rt: Runtime) -> None:
    with rt.db.signal(store.DUE) as changed:
        while True:
            starting = asyncio.create_task(_start_due(rt))
            await asyncio.shield(starting)
            await changed.wait()


async def _start_due(rt: Runtime) -> None:
    for row in await runner.run(store.start_due, rt.db):
        steps = run_call(rt, row["id"], row["peer"], Call.model_validate_json(row["body"]))
        _under_way.add(task := asyncio.create_task(attend(steps, runner.WRITES)))
        task.add_done_callback(_under_way.discard)


def run_call(rt: Runtime, call_id: str, peer: str, call: Call) -> Steps[None]:
    """Run a peer's call, and send it the answer."""
    answer = Answer(call=call_id)
    context = Context(
        rt,
        answer.warnings.append,
        gone=lambda: rt.now() > call.deadline,
        face=Face.PEER,
        remote=peer,
    )
    try:
        if context.gone():
            raise TimedOut(phrase("the call arrived after its deadline, and was not run."))
        if (operation := registry.find(rt, call.operation)) is None:
            raise RelayError(
                f"relay on {rt.settings.here} has no {call.operation[:60]!r}. "
                "`relay status` says which device to upgrade."
            )
        result = yield from dispatch(operation, context, call.request)
        answer.result = result.model_dump(mode="json")
    except Crashed:
        answer = _failure(call_id, f"{call.operation} crashed there. See that device's log.")
    except RelayError as error:
        answer.error, answer.field, answer.exit_code = str(error), error.field, error.exit_code
        answer.translated = rt.tr(error.words)
    if peer != rt.settings.here and len(answer.model_dump_json().encode()) > LARGEST_BODY:
        answer = _failure(call_id, "it ran, but its output is over 2 MiB. Ask for less.")
    _send(rt, peer, answer)


def fail_interrupted_calls(rt: Runtime) -> None:
    """Answer the calls that the last daemon was running when it died.

    One that only reads is run again instead.
    """
    for row in store.running(rt.db):
        operation = registry.find(rt, Call.model_validate_json(row["body"]).operation)
        if operation and operation.read_only:
            store.make_due_again(rt.db, row["id"])
            continue
        text = "the daemon there stopped during the call, so the outcome is unknown."
        _send(rt, row["peer"], _failure(row["id"], text, TimedOut.exit_code))


def prune(rt: Runtime) -> None:
    store.prune(rt.db, rt.now() - DAY)


def _receive_call(rt: Runtime, envelope: Envelope) -> None:
    try:
        call = Call.model_validate(envelope.body)
    except ValidationError:
        _send(rt, envelope.peer, _failure(envelope.id, "the call is malformed. Upgrade relay."))
    else:
        store.add_due(rt.db, envelope.id, envelope.peer, call.deadline, json.dumps(envelope.body))


def _receive_answer(rt: Runtime, envelope: Envelope) -> None:
    answer = Answer.model_validate(envelope.body)
    store.keep_answer(rt.db, answer.call, answer.model_dump_json())


def _failure(call_id: str, text: str, exit_code: int = 1) -> Answer:
    return Answer(call=call_id, error=text, exit_code=exit_code)


def _send(rt: Runtime, peer: str, answer: Answer) -> None:
    with rt.db.transaction():
        if peer == rt.settings.here:
            store.keep_answer(rt.db, answer.call, answer.model_dump_json(), stage="running")
            return
        store.finish(rt.db, answer.call)
        envelope = Envelope(peer, "answer", new_id(), answer.model_dump(), expires=rt.now() + DAY)
        outbox.enqueue(rt.db, envelope)


HANDLERS: dict[str, Handler] = {"call": Handler(_receive_call), "answer": Handler(_receive_answer)}
TASKS: tuple[Task, ...] = (Task("remote calls", _answer_calls),)
