"""Declaring an operation: a named function from a typed request to a typed result.

The declaration says who may call it, and each face derives what it offers from that.
"""

import inspect
import typing
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypedDict, TypeVar, Unpack, overload

from pydantic import BaseModel

from relay.operations.context import Context, Face
from relay.operations.models import Request
from relay.operations.steps import Steps, block
from relay.runtime import Runtime
from relay.settings.model import Settings

Q = TypeVar("Q", bound=Request)
R = TypeVar("R", bound=BaseModel)


_declared: dict[str, "Operation[Any, Any]"] = {}


@dataclass(frozen=True)
class Endpoint:
    """An HTTP route. Unless it is `for_producers`, it needs the token that may give orders."""

    method: Literal["GET", "POST"]
    path: str
    for_producers: bool = False


class Terms(TypedDict, total=False):
    """The optional part of a declaration. `Operation` explains each."""

    read_only: bool
    repeatable: bool
    blocks: bool
    home: Callable[[Settings, Any], str | None]
    remote: bool
    command: str
    afar: Callable[..., Steps[Any]]
    tool: str
    destructive: bool
    http: Endpoint
    chat: bool
    page: bool


@dataclass(frozen=True, eq=False)
class Operation(Generic[Q, R]):
    """Faces run it by `dispatch`. Other operations call it like its function."""

    # Wire format if it is `remote`, so it never changes with the file's name.
    name: str
    function: Callable[[Context, Q], R | Steps[R]]
    request: type[Q]
    result: type[R]
    read_only: bool = False
    # Whether a repeat under the same `Context.id` only finishes what the first run began.
    repeatable: bool = False
    # Whether it can remove, replace or end something, and not only add.
    destructive: bool = False
    # False if its steps are quick enough for the event loop, and yield all that is slow.
    blocks: bool = True
    # The device that it runs on unless the caller names one. None is this one.
    home: Callable[[Settings, Q], str | None] | None = None
    # Whether another device may call it, and the command that therefore takes `--on`.
    remote: bool = False
    command: str | None = None
    # How to run it on another device, if one call will not do. It also gets `ask`.
    afar: Callable[..., Steps[R]] | None = None
    # Its name in MCP, its route, and whether the chat and the page may call it.
    tool: str | None = None
    http: Endpoint | None = None
    chat: bool = False
    page: bool = False

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""

    def is_offered_to(self, face: Face) -> bool:
        offers = {
            Face.PEER: self.remote,
            Face.MCP: self.tool,
            Face.HTTP: self.http,
            Face.CHAT: self.chat,
            Face.PAGE: self.page,
        }
        return bool(offers.get(face, True))

    def steps(self, context: Context, request: Q) -> Steps[R]:
        outcome = self.function(context, request)
        return (yield from outcome) if isinstance(outcome, Generator) else outcome

    def __call__(self, context: Context, request: Q) -> R:
        return block(self.steps(context, request))


class operation:  # noqa: N801 (it is used as a decorator)
    """Declare an operation. Only this device's own callers get it, unless `terms` say more."""

    def __init__(self, name: str, **terms: Unpack[Terms]) -> None:
        self._name, self._terms = name, terms

    @overload
    def __call__(self, function: Callable[[Context, Q], Steps[R]]) -> Operation[Q, R]: ...

    @overload
    def __call__(self, function: Callable[[Context, Q], R]) -> Operation[Q, R]: ...

    def __call__(self, function: Callable[[Context, Any], Any]) -> Operation[Any, Any]:
        _, request, returned = typing.get_type_hints(function).values()
        result = (typing.get_args(returned) or [returned])[-1]
        declared: Operation[Any, Any] = Operation(
            self._name, function, request, result, **self._terms
        )
        if _declared.setdefault(self._name, declared) is not declared:
            raise ValueError(f"two operations are named {self._name}")
        return declared


def offered_to(rt: Runtime, face: Face) -> list[Operation[Any, Any]]:
    """Return the operations of every feature that a face may call, by name."""
    rt.gather(lambda feature: feature.operations)
    return [each for _, each in sorted(_declared.items()) if each.is_offered_to(face)]


def find(rt: Runtime, name: str) -> Operation[Any, Any] | None:
    """Return the operation of this name, if this version has one."""
    rt.gather(lambda feature: feature.operations)
    return _declared.get(name)


def remote_commands() -> set[str]:
    """Return the commands that take `--on`, among those whose modules have been imported."""
    return {each.command for each in list(_declared.values()) if each.remote and each.command}
