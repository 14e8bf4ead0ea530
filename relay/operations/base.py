"""What an operation is: a named function from a typed request to a typed result."""

import importlib
import inspect
import re
import time
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from relay.errors import RelayError
from relay.protocol.ids import new_id
from relay.protocol.lazy import LazyModel
from relay.runtime import Runtime


class LocalOnly:
    """Marks a field, as `Annotated[Path | None, LocalOnly]`, that no remote call may set."""


class Request(LazyModel):
    """An operation's input. Its fields' descriptions reach MCP clients."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        populate_by_name=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
    )

    def waits(self) -> float:
        """How long the operation may block on purpose. A remote call gets that much more time."""
        return 0


class Nothing(Request):
    """The input of an operation that takes none."""


class Result(LazyModel):
    """An operation's output. Unknown fields are ignored, since a newer peer may have made it."""

    model_config = ConfigDict(populate_by_name=True, serialize_by_alias=True)


def _ignore(*_: object) -> None:
    pass


@dataclass(frozen=True)
class Context:
    """Who is asking, and how to reach them while the operation runs."""

    rt: Runtime
    # Something that the caller should know, though the operation goes on.
    warn: Callable[[str], None] = _ignore
    # Steps done and steps in all, for work that can take a while.
    progress: Callable[[int, int], None] = _ignore
    # Whether the caller has left. A wait must look at least once a second.
    gone: Callable[[], bool] = lambda: False
    # A line for a person who is watching, ahead of the result.
    tell: Callable[[str], None] = _ignore
    # Puts a question, and whether to hide what is typed. None means that nobody answers.
    ask: Callable[[str, bool], str | None] = lambda question, hidden: None
    cwd: Path = Path("/")
    # The device that asks, in a remote call.
    remote: str | None = None
    # Repeating a call under the same id does not repeat a send.
    id: str = field(default_factory=new_id)
    # When the caller began, by the machine's clock.
    started: float = field(default_factory=lambda: time.time())

    def locate(self, given: Path) -> Path:
        """Read a path as the caller's shell would: from its folder, or from home after `~`."""
        return self.rt.paths.resolve(given) if given.parts[:1] == ("~",) else self.cwd / given


Q = TypeVar("Q", bound=Request)
R = TypeVar("R", bound=BaseModel)


class Operation(Generic[Q, R]):
    """Call it like its function. `remote` says whether `--on` may run it on another device."""

    def __init__(
        self, function: Callable[[Context, Q], R], *, remote: bool, read_only: bool
    ) -> None:
        hints = typing.get_type_hints(function)
        self.name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        self.description = inspect.getdoc(function) or ""
        self.result: type[R] = hints.pop("return")
        self.request: type[Q] = list(hints.values())[1]
        self.remote, self.read_only = remote, read_only
        self._function = function

    def __call__(self, context: Context, request: Q) -> R:
        return self._function(context, request)

    def parse(self, fields: Mapping[str, Any]) -> Q:
        """Build the request, or raise a RelayError that names the field at fault."""
        try:
            return self.request.model_validate(fields)
        except ValidationError as error:
            raise explain(error) from None


def operation(
    *, remote: bool = False, read_only: bool = False
) -> Callable[[Callable[[Context, Q], R]], Operation[Q, R]]:
    """Declare an operation. Its name, `module.function`, is part of the wire format."""
    return lambda function: Operation(function, remote=remote, read_only=read_only)


def find_operation(name: str) -> Operation[Any, Any] | None:
    """Return the operation of this name, if this version has one."""
    if not re.fullmatch(r"[a-z]+\.[a-z_]+", name):
        return None
    module, _, function = name.partition(".")
    try:
        found = getattr(importlib.import_module(f"relay.operations.{module}"), function, None)
    except ModuleNotFoundError:
        return None
    return found if isinstance(found, Operation) else None


def explain(error: ValidationError) -> RelayError:
    """Put the first fault of some input into one sentence that does not quote it."""
    first = error.errors()[0]
    name = ".".join(map(str, first["loc"])) or None
    cause = first["msg"].removeprefix("Value error, ").rstrip(".")
    if first["type"] == "string_unicode":
        cause = "it is not valid UTF-8; convert it with iconv"
    return RelayError(
        f"{name}: {cause[:1].lower()}{cause[1:]}." if name else f"{cause}.", field=name
    )
