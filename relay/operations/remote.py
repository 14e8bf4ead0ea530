"""Running an operation on another device, at most once, through parcels."""

import json
import time
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, ValidationError

from relay.errors import RelayError, TimedOut
from relay.logs import log
from relay.operations.base import Context, LocalOnly, Operation, Q, R, Request, find_operation
from relay.protocol.ids import new_id
from relay.protocol.times import DAY
from relay.runtime import Runtime
from relay.sync.envelopes import Envelope, Handler

DEADLINE_SECONDS = 60.0
LARGEST_BODY = 2 << 20


class Call(BaseModel):
    """The body of a `call` envelope."""

    operation: str
    request: dict[str, Any]
    deadline: float


class Answer(BaseModel):
    """The body of an `answer` envelope: a result, or an error with its exit code."""

    call: str
    result: dict[str, Any] | None = None
    warnings: list[str] = []
    error: str | None = None
    field: str | None = None
    exit_code: int = 0


def invoke(
    operation: Operation[Q, R],
    context: Context,
    request: Q,
    *,
    on: str | None = None,
    timeout: float = DEADLINE_SECONDS,
) -> R:
    """Run an operation here, or on the device that `on` names."""
    if on is None:
        return operation(context, request)
    settings = context.rt.settings
    peer = settings.table.find(on).name
    if peer == settings.require_device():
        return operation(context, request)
    _check_remote(operation, request)
    answer = _ask(context, peer, operation.name, request, timeout + request.waits())
    for warning in answer.warnings:
        context.warn(warning)
    if answer.error is not None:
        error = RelayError(answer.error, field=answer.field)
        error.exit_code = answer.exit_code
        raise error
    try:
        return operation.result.model_validate(answer.result)
    except ValidationError:
        raise RelayError(
            f"{peer} ran the command, but this version cannot read its answer. "
            "Upgrade relay on both devices."
        ) from None


def _check_remote(operation: Operation[Any, Any], request: Request) -> None:
    if not operation.remote:
        raise RelayError(f"{operation.name} cannot run on another device. Run it there.")
    for name, info in type(request).model_fields.items():
        if LocalOnly in info.metadata and getattr(request, name) != info.default:
            raise RelayError(f"a remote call cannot set {name}. Leave it out.", field=name)


def _ask(context: Context, peer: str, name: str, request: Request, seconds: float) -> Answer:
    from relay.sync import outbox, peers

    rt, call_id = context.rt, new_id()
    if not rt.daemon_is_running():
        raise RelayError(
            f"reaching {peer} needs this device's daemon. Start it with `relay service start`."
        )
    # Defaults stay out, so that an older peer can run a call that uses nothing new.
    fields = request.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    call = Call(operation=name, request=fields, deadline=rt.now() + seconds)
    if len(call.model_dump_json().encode()) > LARGEST_BODY:
        raise RelayError("a remote call may hold at most 2 MiB. Send less.")
    if not peers.has_been_seen(rt.db, peer):
        context.warn(f"{peer}'s daemon has never been seen, so it may not answer.")
    give_up = time.monotonic() + seconds
    with rt.db.signal("calls") as changed:
        with rt.db.transaction():
            row = {"id": call_id, "peer": peer, "stage": "asked", "deadline": call.deadline}
            rt.db.insert("calls", row)
            envelope = Envelope(peer, "call", call_id, call.model_dump(), expires=call.deadline)
            outbox.enqueue(rt.db, envelope)
        while time.monotonic() < give_up and not context.gone():
            if body := rt.db.value("SELECT body FROM calls WHERE id = ?", (call_id,)):
                rt.db.execute("DELETE FROM calls WHERE id = ?", (call_id,))
                return Answer.model_validate_json(body)
            changed.block(min(1.0, give_up - time.monotonic()))
    raise TimedOut(
        f"{peer} did not answer within {seconds:g} s, so the outcome is unknown: the command may "
        "have run there, but it will not start now. Check with `relay status` that it is awake."
    )


def _receive_call(rt: Runtime, envelope: Envelope) -> None:
    try:
        call = Call.model_validate(envelope.body)
    except ValidationError:
        _answer(rt, envelope.peer, _failure(envelope.id, "the call is malformed. Upgrade relay."))
        return
    row = {"id": envelope.id, "peer": envelope.peer, "stage": "due", "deadline": call.deadline}
    rt.db.insert("calls", row | {"body": json.dumps(envelope.body)}, on_conflict="IGNORE")


def _receive_answer(rt: Runtime, envelope: Envelope) -> None:
    answer = Answer.model_validate(envelope.body)
    rt.db.execute(
        "UPDATE calls SET stage = 'answered', body = ? WHERE id = ? AND stage = 'asked'",
        (answer.model_dump_json(), answer.call),
    )


HANDLERS = {"call": Handler(_receive_call), "answer": Handler(_receive_answer)}


def start_due_calls(rt: Runtime) -> list[tuple[str, str, Call]]:
    """Mark the due calls as running, durably, so that no crash can run one twice."""
    if not rt.db.value("SELECT 1 FROM calls WHERE stage = 'due'"):
        return []
    with rt.db.transaction():
        rows = rt.db.all("UPDATE calls SET stage = 'running' WHERE stage = 'due' RETURNING *")
    return [(row["id"], row["peer"], Call.model_validate_json(row["body"])) for row in rows]


def run_call(rt: Runtime, call_id: str, peer: str, call: Call) -> None:
    """Run a peer's call, and send it the answer."""
    answer = Answer(call=call_id)
    context = Context(rt, warn=lambda text: answer.warnings.append(rt.redact(text)), remote=peer)
    try:
        answer.result = _run(replace(context, gone=lambda: rt.now() > call.deadline), call)
    except RelayError as error:
        answer.error = rt.redact(str(error))
        answer.field, answer.exit_code = error.field, error.exit_code
    except Exception:
        log.exception("call.crashed", operation=call.operation)
        answer = _failure(call_id, f"{call.operation} crashed there. See that device's log.")
    if len(answer.model_dump_json().encode()) > LARGEST_BODY:
        answer = _failure(call_id, "it ran, but its output is over 2 MiB. Ask for less.")
    _answer(rt, peer, answer)


def _run(context: Context, call: Call) -> dict[str, Any]:
    if context.gone():
        raise TimedOut("the call arrived after its deadline, and was not run.")
    operation = find_operation(call.operation)
    if operation is None:
        raise RelayError(
            f"relay on {context.rt.settings.here} has no {call.operation[:60]!r}. Upgrade it."
        )
    request = operation.parse(call.request)
    _check_remote(operation, request)
    result: dict[str, Any] = operation(context, request).model_dump(mode="json")
    return result


def fail_interrupted_calls(rt: Runtime) -> None:
    """Answer the calls that the last daemon was running when it died."""
    for row in rt.db.all("SELECT id, peer FROM calls WHERE stage = 'running'"):
        text = "the daemon there stopped during the call, so the outcome is unknown."
        _answer(rt, row["peer"], _failure(row["id"], text, TimedOut.exit_code))


def _failure(call_id: str, text: str, exit_code: int = 1) -> Answer:
    return Answer(call=call_id, error=text, exit_code=exit_code)


def _answer(rt: Runtime, peer: str, answer: Answer) -> None:
    from relay.sync import outbox

    with rt.db.transaction():
        rt.db.execute("UPDATE calls SET stage = 'done', body = NULL WHERE id = ?", (answer.call,))
        envelope = Envelope(peer, "answer", new_id(), answer.model_dump(), expires=rt.now() + DAY)
        outbox.enqueue(rt.db, envelope)
