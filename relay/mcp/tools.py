"""The tools: which operations they are, their schemas, and running one."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from relay.errors import RelayError, did_you_mean
from relay.mcp.folders import check_board, confine
from relay.operations import board, inbox, looking, messages, notify, receiving, status
from relay.operations.base import Context, LocalOnly, Operation, Q, Request, explain
from relay.operations.remote import invoke
from relay.settings.model import Settings

# Clients commonly give up on a tool after a minute, and an answer should come before that.
PATIENCE_SECONDS = 45
ON = {"type": "string", "description": "Another device to run this on."}


@dataclass(frozen=True)
class Tool:
    """`home` gives the device that it runs on by default. `defaults` replace the request's own."""

    operation: Operation[Any, Any]
    home: Callable[[Settings], str | None] = lambda _: None
    defaults: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def schema(self) -> dict[str, Any]:
        schema = schema_of(self.operation.request)
        for name, changes in self.defaults.items():
            schema["properties"][name] |= changes
        if self.operation.remote:
            schema["properties"]["on"] = ON
        return schema

    def run(self, context: Context, arguments: Mapping[str, Any]) -> BaseModel:
        check_names(arguments, self.schema)
        fields = {name: changes["default"] for name, changes in self.defaults.items()}
        fields.update(arguments)
        on = fields.pop("on", None)
        if on is not None and not isinstance(on, str):
            raise RelayError("on: it must be the name of a device.")
        request = parse_exactly(self.operation.request, fields)
        paths = _confined_paths(context, request)
        # A board that is named by its folder is on this device, wherever the home is.
        on = on or (None if paths else self.home(context.rt.settings))
        request = request.model_copy(update=paths)
        if isinstance(request, board.BoardRequest) and request.dir:
            check_board(request.dir)
        result: BaseModel = invoke(
            self.operation, context, request, on=on, timeout=PATIENCE_SECONDS
        )
        return result


def schema_of(kind: type[Request]) -> dict[str, Any]:
    schema = kind.model_json_schema(schema_generator=_Plain)
    for key in ("title", "description"):
        schema.pop(key, None)
    return schema | {"additionalProperties": False}


def check_names(arguments: Mapping[str, Any], schema: Mapping[str, Any]) -> None:
    known = list(schema["properties"])
    if unknown := [name for name in arguments if name not in known]:
        raise RelayError(
            f"there is no argument {unknown[0][:60]!r}.{did_you_mean(unknown[0], known)} "
            f"Known: {', '.join(known) or 'none'}."
        )


def parse_exactly(kind: type[Q], fields: Mapping[str, Any]) -> Q:
    """Refuse what the schema refuses, such as "5" or true for a number."""
    try:
        return kind.model_validate_json(json.dumps(fields), strict=True)
    except ValidationError as error:
        raise explain(error) from None


def _confined_paths(context: Context, request: Request) -> dict[str, Path | list[Path]]:
    paths: dict[str, Path | list[Path]] = {}
    for name, info in type(request).model_fields.items():
        if LocalOnly in info.metadata and (given := getattr(request, name)):
            if isinstance(given, list):
                paths[name] = [confine(context, path) for path in given]
            else:
                paths[name] = confine(context, given)
    return paths


class _Plain(GenerateJsonSchema):
    """Every word of a schema costs the agent tokens, and a title only repeats the name."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _operations(*modules: ModuleType) -> Iterator[tuple[str, Operation[Any, Any]]]:
    for module in modules:
        for name, value in vars(module).items():
            if isinstance(value, Operation):
                yield name, value


def _catalogue() -> dict[str, Tool]:
    tools = {
        name: Tool(operation)
        for name, operation in _operations(messages, receiving, looking, status)
    }
    wait = {"default": PATIENCE_SECONDS, "description": "Seconds. null: until its deadline."}
    tools["wait"] = Tool(receiving.wait, defaults={"wait": wait})
    for name, operation in _operations(notify):
        # These two reach the home by themselves, without waiting for it.
        local = operation in (notify.notification_create, notify.mail_ingest)
        tools[name] = Tool(operation) if local else Tool(operation, lambda s: s.notify.home)
    for name, operation in _operations(inbox):
        if operation is not inbox.new_topic:  # It changes the settings.
            tools[f"inbox_{name.removesuffix('_inboxes')}"] = Tool(operation)
    for name, operation in _operations(board):
        tools[f"board_{name}"] = Tool(operation, lambda s: s.board.home)
    return tools


TOOLS = _catalogue()
