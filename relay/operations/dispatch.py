"""The one way from any face to an operation."""

import traceback
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import ValidationError

from relay.errors import Crashed, RelayError
from relay.operations import calls
from relay.operations.context import Context, Face
from relay.operations.models import LocalOnly, Request, explain
from relay.operations.registry import Operation, Q, R
from relay.operations.steps import Steps, attend, block
from relay.runtime import Runtime
from relay.system.logs import log

REMOTE_SECONDS = 60.0
_ON_THIS_MACHINE = (Face.OWN, Face.MCP)


def dispatch(
    operation: Operation[Q, R],
    context: Context,
    given: Mapping[str, Any] | Q,
    *,
    on: str | None = None,
    timeout: float = REMOTE_SECONDS,
) -> Steps[R]:
    """Parse a request, and run it on the device `on`, or else at the operation's home.

    Whatever goes wrong becomes a RelayError. Neither that nor a warning holds a secret.
    """
    rt, warn = context.rt, context.warn
    context = replace(context, warn=lambda text: warn(_redacted(rt, text)))
    try:
        request = parse(operation.request, given) if isinstance(given, Mapping) else given
        _admit(operation, request, context.face)
        if on is None and operation.home and context.face is not Face.PEER:
            on = operation.home(rt.settings, request)
        if on is None or (peer := rt.settings.table.find(on).name) == rt.settings.require_device():
            return (yield from operation.steps(context, request))
        _admit(operation, request, Face.PEER)
        ask = partial(calls.ask, context, peer, timeout)
        return (
            yield from operation.afar(context, request, ask)
            if operation.afar
            else ask(operation, request)
        )
    except Exception as error:
        raise classify(rt, error) from None


def call(
    operation: Operation[Q, R], context: Context, given: Mapping[str, Any] | Q, **where: Any
) -> R:
    """`dispatch`, in the caller's thread."""
    return block(dispatch(operation, context, given, **where))


async def serve(
    operation: Operation[Q, R], context: Context, given: Mapping[str, Any] | Q, **where: Any
) -> R:
    """`dispatch`, from the event loop."""
    from relay.system import runner

    share = runner.READS if operation.read_only else runner.WRITES
    steps = dispatch(operation, context, given, **where)
    return await attend(steps, share if operation.blocks else None)


def parse(kind: type[Q], fields: Mapping[str, Any]) -> Q:
    """Build a request, or raise a RelayError that names the field at fault."""
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise explain(error) from None


def classify(rt: Runtime, error: Exception) -> RelayError:
    """Return any failure as one that may be shown."""
    if isinstance(error, OSError):
        what = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        error = RelayError(f"{what}. Check the path and the disk.")
    if isinstance(error, RelayError):
        error.args = (_redacted(rt, error.words),)
        return error
    log.exception("operation.crashed")
    return Crashed(rt.redact("".join(traceback.format_exception(error))))


def _redacted(rt: Runtime, text: str) -> str:
    """A Phrase that holds a secret becomes plain English, since its values would hold it still."""
    masked = rt.redact(text)
    return text if masked == text else masked


def _admit(operation: Operation[Any, Any], request: Request, face: Face) -> None:
    if not operation.is_offered_to(face):
        if face is Face.PEER:
            raise RelayError(f"{operation.name} cannot run on another device. Run it there.")
        raise RelayError(f"{operation.name} cannot be run from {face.value}. Use a terminal.")
    if face not in _ON_THIS_MACHINE:
        fields = type(request).model_fields
        for name in request.model_fields_set & fields.keys():
            if (
                LocalOnly in fields[name].metadata
                and getattr(request, name) != fields[name].default
            ):
                raise RelayError(f"a remote call cannot set {name}. Leave it out.", field=name)
