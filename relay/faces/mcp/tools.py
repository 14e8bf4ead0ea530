"""The tools: which operations they are, their schemas, and running one."""

import json
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from relay.errors import RelayError, UsageError, did_you_mean
from relay.operations.context import Context, Face
from relay.operations.dispatch import dispatch
from relay.operations.models import LocalOnly, Request, explain
from relay.operations.registry import Operation, Q, offered_to
from relay.operations.steps import Steps
from relay.runtime import Runtime
from relay.store.files import real_path

# Clients commonly give up on a tool after a minute, and an answer should come before that.
PATIENCE_SECONDS = 45
_PATIENT = {"default": PATIENCE_SECONDS, "description": "Seconds. null: until its deadline."}
_ON = {"type": "string", "description": "Another device to run this on."}


@dataclass(frozen=True)
class Tool:
    """An operation, as MCP offers it."""

    operation: Operation[Any, Any]

    @property
    def group(self) -> str:
        """The name of the feature that declares it."""
        return self.operation.function.__module__.removeprefix("relay.features.").partition(".")[0]

    @cached_property
    def schema(self) -> dict[str, Any]:
        schema = schema_of(self.operation.request)
        fields = schema["properties"]
        if fields.get("wait", {}).get("default", 0) is None:
            fields["wait"] |= _PATIENT
        if self.operation.remote:
            fields["on"] = _ON
        return schema

    def steps(self, context: Context, arguments: Mapping[str, Any]) -> Steps[BaseModel]:
        check_names(arguments, self.schema)
        fields = dict(arguments)
        if "wait" in self.schema["properties"]:
            fields.setdefault("wait", self.schema["properties"]["wait"]["default"])
        on = fields.pop("on", None)
        if on is not None and not isinstance(on, str):
            raise RelayError("on: it must be the name of a device.")
        request = parse_exactly(self.operation.request, fields)
        changes: dict[str, Any] = _confined_paths(context, request)
        if wait := getattr(request, "wait", None):
            changes["wait"] = seconds_left(context, wait)
        request = request.model_copy(update=changes)
        return dispatch(self.operation, context, request, on=on or None, timeout=PATIENCE_SECONDS)


# A tool keeps its schema from one call to the next.
_tool_of = cache(Tool)


def seconds_left(context: Context, seconds: float = PATIENCE_SECONDS) -> float:
    """A call that is repeated after a restart of the daemon does not begin its wait again."""
    return max(0.0, seconds - max(0, int(time.time() - context.started)))


def tools_of(rt: Runtime, wanted: Collection[str] = ()) -> dict[str, Tool]:
    """Return the tools that are `wanted`, by their names or their groups, or else all."""
    tools = {str(each.tool): _tool_of(each) for each in offered_to(rt, Face.MCP)}
    groups = sorted({tool.group for tool in tools.values()})
    if unknown := [name for name in wanted if name not in tools and name not in groups]:
        raise UsageError(
            f"there is no tool or group {unknown[0][:60]!r}."
            f"{did_you_mean(unknown[0], [*groups, *tools])} The groups: {', '.join(groups)}."
        )
    return {name: t for name, t in tools.items() if not wanted or {name, t.group} & {*wanted}}


def schema_of(kind: type[Request]) -> dict[str, Any]:
    schema = kind.model_json_schema(schema_generator=_Plain)
    for key in ("title", "description"):
        schema.pop(key, None)
    for field in schema["properties"].values():
        # Claude Code sends an argument as a string if its schema names no type.
        if not field.keys() & {"type", "anyOf", "$ref"}:
            field["type"] = "object"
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


def confine(context: Context, given: Path) -> Path:
    """Return the real path, if it came with a message or lies in a folder that is allowed."""
    rt, shown = context.rt, repr(str(given)[:300])
    if "\0" in str(given):
        raise RelayError(f"{shown} is not a path. Give one inside the working folder.")
    path = real_path(context.locate(given))
    # Some clients start their servers in the root, which is no folder that anyone chose.
    working = [] if context.cwd == context.cwd.parent else [context.cwd]
    allowed = [*working, rt.paths.files, *rt.settings.mcp.allow_folders]
    if not any(path.is_relative_to(real_path(folder)) for folder in allowed):
        raise RelayError(
            f"{shown} is outside the working folder, {context.cwd}. Use a path inside it, or ask "
            f"the owner to add its folder to mcp.allow_folders in {rt.paths.toml}."
        )
    return path
