"""Codex's permission prompts: what each would allow, and how it is answered.

Its server asks about a command or an edit while the terminal shows the same prompt, so either may
answer. A callback hides the prompt for as long as it waits, and serves only for the rest.
"""

import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

from relay.features.questions.api import (
    Action,
    Decision,
    FileEdit,
    NewFile,
    Patch,
    Rule,
    ShellCommand,
    ToolUse,
)
from relay.protocol.lazy import LazyModel

COMMAND, EDIT = "item/commandExecution/requestApproval", "item/fileChange/requestApproval"
# The callback's names for those two.
SERVED_TOOLS = ("Bash", "apply_patch")
# What its terminal shows meanwhile, on one line.
PROMPT = re.compile(r"tell Codex what to do differently|Yes, proceed \(y\)|MCP server to run tool")

_FOR_SESSION = "acceptForSession"
_SYSTEM_SHELL = re.compile(r"(/usr)?/bin/(ba|z)?sh")
# These identify a request, repeat its command, or propose rules that would be saved.
_UNSHOWN = re.compile(r"\w+Id|startedAtMs|commandActions|availableDecisions|proposed\w+")


class _Kind(LazyModel):
    type: Literal["add", "delete", "update"]
    move_path: str | None = None


class Change(LazyModel):
    """For a file that is added or deleted, `diff` is its content."""

    path: str
    kind: _Kind
    diff: str

    def action(self) -> Action:
        if self.kind.type == "add":
            return NewFile(self.path, self.diff)
        if self.kind.type == "delete":
            return FileEdit(self.path, self.diff, "")
        return Patch(self.diff, self.path)


class Edit(LazyModel):
    """The item that a request to edit files is about."""

    id: str
    changes: list[Change]


def in_callback(tool: str, given: Mapping[str, Any]) -> ToolUse:
    if tool not in SERVED_TOOLS or not isinstance(text := given.get("command"), str):
        return ToolUse(tool, given)
    rest = {name: value for name, value in given.items() if name != "command"}
    return ToolUse(tool, rest, [ShellCommand(text) if tool == "Bash" else Patch(text)])


def of_command(params: Mapping[str, Any], folder: str) -> ToolUse:
    usual = {"cwd": folder, "kind": "command", "environmentId": "local"}
    fields = {name: value for name, value in _shown(params).items() if usual.get(name) != value}
    if params.get("environmentId") not in (None, "local"):
        fields["environment"] = params["environmentId"]
    command = script_of(str(fields.pop("command", "")))
    # The rule that it offers for most commands would be saved to a file.
    is_offered = _FOR_SESSION in (params.get("availableDecisions") or ())
    covered = (params.get("networkApprovalContext") or {}).get("host") or command
    rule = Rule(calls=(covered,)) if is_offered and covered else None
    return ToolUse("Bash", fields, [ShellCommand(command)] if command else [], rule)


def of_edit(params: Mapping[str, Any], changes: Sequence[Change]) -> ToolUse:
    fields = _shown(params)
    if deleted := [each.path for each in changes if each.kind.type == "delete"]:
        fields["deletes"] = deleted
    if moved := {each.path: each.kind.move_path for each in changes if each.kind.move_path}:
        fields["moves"] = moved
    rule = Rule(
        files=(*(each.path for each in changes), *moved.values()),
        folders=(fields["grantRoot"],) if "grantRoot" in fields else (),
    )
    return ToolUse("apply_patch", fields, [each.action() for each in changes], rule)


def at_keyboard(method: str, params: Mapping[str, Any]) -> ToolUse | None:
    """Return what a request is about that only the terminal can answer, if this is one."""
    is_one = method.endswith(("/requestApproval", "/elicitation/request"))
    return ToolUse(method.split("/")[1], _shown(params)) if is_one else None


def reply(decision: Decision) -> dict[str, str]:
    if not decision.allow:
        return {"decision": "decline"}
    return {"decision": _FOR_SESSION if decision.with_rule else "accept"}


def _shown(params: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in params.items() if v is not None and not _UNSHOWN.fullmatch(k)}


def script_of(command: str) -> str:
    """Return what the system's shell is given. A shell that the model has named stays in view."""
    with suppress(ValueError):
        shell, flag, script = shlex.split(command)
        if _SYSTEM_SHELL.fullmatch(shell) and flag in ("-c", "-lc"):
            return script
    return command
