"""Asking another device to run an operation, at most once, through parcels."""

import time
from typing import Any, Self

from pydantic import ValidationError

from relay.errors import RelayError, TimedOut
from relay.operations import store
from relay.operations.context import Context
from relay.operations.registry import Operation, Q, R
from relay.operations.steps import Sleep, Steps
from relay.protocol.ids import new_id
from relay.protocol.language import phrase
from relay.protocol.lazy import LazyModel
from relay.runtime import Runtime

LARGEST_BODY = 2 << 20


class Call(LazyModel):
    """The body of a `call` envelope."""

    operation: str
    request: dict[str, Any]
    deadline: float

    @classmethod
    def of(cls, operation: Operation[Q, R], request: Q, deadline: float) -> Self:
        fields = request.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        return cls(operation=operation.name, request=fields, deadline=deadline)


class Answer(LazyModel):
    """The body of an `answer` envelope: a result, or an error with its exit code."""

    call: str
    result: dict[str, Any] | None = None
    warnings: list[str] = []
    error: str | None = None
    # The error as the chat shows it.
    translated: str | None = None
    field: str | None = None
    exit_code: int = 0


def ask(
    context: Context, peer: str, timeout: float, operation: Operation[Q, R], request: Q
) -> Steps[R]:
    """Return the operation's result on `peer`, or raise the error that it met there."""
    seconds = timeout + request.waits()
    call = Call.of(operation, request, context.rt.now() + seconds)
    answer = yield from _exchange(context, peer, call, seconds)
    for warning in answer.warnings:
        context.warn(warning)
    return result_of(answer, peer, operation)


def place(rt: Runtime, call_id: str, device: str, call: Call) -> None:
    """Have a device's daemon, even this one's, run a call. `store.take_answer` gets its answer."""
    from relay.sync import outbox
    from relay.sync.envelopes import Envelope

    if len(body := call.model_dump_json().encode()) > LARGEST_BODY:
        raise RelayError("a remote call may hold at most 2 MiB. Send less.")
    with rt.db.transaction():
        if device == rt.settings.here:
            store.add_due(rt.db, call_id, device, call.deadline, body.decode())
        else:
            store.add_asked(rt.db, call_id, device, call.deadline)
            envelope = Envelope(device, "call", call_id, call.model_dump(), expires=call.deadline)
            outbox.enqueue(rt.db, envelope)


def result_of(answer: Answer, peer: str, operation: Operation[Q, R]) -> R:
    """Return the result in an answer, or raise its error."""
    if answer.error is not None:
        kind = TimedOut if answer.exit_code == TimedOut.exit_code else RelayError
        error = kind(answer.error, field=answer.field)
        error.exit_code = answer.exit_code
        raise error
    try:
        return operation.result.model_validate(answer.result)
    except ValidationError:
        raise RelayError(
            f"{peer} ran the command, but this version cannot read its answer. "
            "Upgrade relay on both devices."
        ) from None


def _exchange(context: Context, peer: str, call: Call, seconds: float) -> Steps[Answer]:
    from relay.sync import outbox, peers

    rt, call_id = context.rt, new_id()
    if not rt.daemon_is_running():
        raise RelayError(
            f"reaching {peer} needs this device's daemon. Start it with `relay service start`."
        )
    if not peers.has_been_seen(rt.db, peer):
        context.warn(
            phrase("{device}'s daemon has never been seen, so it may not answer.", device=peer)
        )
    give_up = time.monotonic() + seconds
    with rt.db.signal(store.key_of(call_id)) as answered:
        place(rt, call_id, peer, call)
        try:
            while (left := give_up - time.monotonic()) > 0:
                yield Sleep(left, answered)
                if body := store.take_answer(rt.db, call_id):
                    return Answer.model_validate_json(body)
        except (KeyboardInterrupt, GeneratorExit):
            outbox.withdraw(rt.db, call_id)  # Its caller has left, so it had better not start.
            raise
    raise TimedOut(
        phrase(
            "{device} did not answer within {seconds:g} s, so the outcome is unknown: "
            "the command may have run there, but it will not start now. Check with "
            "`relay status` that it is awake.",
            device=peer,
            seconds=seconds,
        )
    )
