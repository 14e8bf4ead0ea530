"""The protocol's messages, as far as relay reads them, and what each means by itself."""

import json
import re
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, StrictInt
from pydantic.alias_generators import to_camel

from relay.features.agents.events import Doing, Ending, Planned, Stepped, Todo
from relay.features.agents.programs.reports import within
from relay.features.questions.api import (
    Action,
    FileEdit,
    NewFile,
    Patch,
    Rule,
    ShellCommand,
    ToolUse,
)
from relay.protocol.lazy import LazyModel

VERSION = 1
NO_SUCH_METHOD, LOGIN_NEEDED = -32601, -32000
_LONGEST_ERROR = 2000
_CHANGES = ("edit", "delete", "move")
_DOINGS = {"execute": Doing.RUN, "read": Doing.READ, "search": Doing.SEARCH}
_DOINGS |= dict.fromkeys(_CHANGES, Doing.EDIT)
_STATES: dict[str, Literal["open", "doing"]] = {"pending": "open", "in_progress": "doing"}
_LIMIT = re.compile(r"\b429\b|(rate|usage).?limit|too many requests|quota", re.IGNORECASE)
_OUTAGE = re.compile(
    r"\b5(00|0[234]|29)\b|overloaded|unavailable|ECONN|ETIMEDOUT|ENOTFOUND|fetch failed"
    r"|(cannot|unable to) connect",
    re.IGNORECASE,
)
# One program with plain arguments. A shell's rule would be for the program that it is given.
_PLAIN_COMMAND = re.compile(r"(?!\w*sh\b|cmd\b)([a-z][\w-]*)( [\w./=:,@+ -]*)?", re.ASCII)


class _Model(LazyModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)


class Error(_Model):
    code: int
    message: str = ""

    def ending(self, engine: str) -> tuple[Ending, str]:
        said = self.message[:_LONGEST_ERROR]
        if self.code == LOGIN_NEEDED:
            how = f"Run `{engine}` in a terminal on its machine, and log in."
            return Ending.FAILED, f"{said.rstrip('.')}. {how}"
        # Some give the status of their model's API as the code.
        words = f"{said} (error {self.code})"
        return failure_in(words), words


def failure_in(words: str) -> Ending:
    if _LIMIT.search(words):
        return Ending.LIMITED
    return Ending.UNAVAILABLE if _OUTAGE.search(words) else Ending.FAILED


class Frame(_Model):
    """A request has a method and an id, a notification only a method, and an answer only an id."""

    jsonrpc: Literal["2.0"]
    id: StrictInt | str | None = None
    method: str | None = None
    params: Any = None
    result: Any = None
    error: Error | None = None

    @property
    def kind(self) -> str:
        match self.params:
            case {"update": {"sessionUpdate": str(kind)}}:
                return kind
        return self.method or "answer"

    @classmethod
    def parse(cls, line: bytes) -> Self:
        """Raise ValueError or RecursionError. JavaScript may cut a text inside a character."""
        whole = json.dumps(json.loads(line.decode(errors="replace")), ensure_ascii=False)
        return cls.model_validate_json(whole.encode(errors="replace"))


class _Named(_Model):
    name: str


class _Capabilities(_Model):
    load_session: bool = False
    session_capabilities: dict[str, Any] | None = None


class Greeting(_Model):
    protocol_version: Literal[1]
    agent_info: _Named | None = None
    agent_capabilities: _Capabilities | None = None


class _Choice(_Model):
    """A value, or a group of them."""

    value: str | None = None
    options: list["_Choice"] = []


class _Setting(_Choice):
    id: str
    category: str | None = None
    current_value: str | bool

    def values(self) -> list[str]:
        return [each.value for top in self.options for each in (top, *top.options) if each.value]


class _ModelName(_Model):
    model_id: str


class _Models(_Model):
    current_model_id: str
    available_models: list[_ModelName]


class _Mode(_Model):
    current_mode_id: str | None = None


class Options(_Mode):
    """How a conversation is set. `models` and `modes` are the older forms of `config_options`."""

    config_options: list[_Setting] | None = None
    models: _Models | None = None
    modes: _Mode | None = None
    available_commands: list[_Named] | None = None


class NewSession(_Model):
    session_id: str = Field(min_length=1, max_length=500)


class Usage(_Model):
    used: int = Field(ge=0, le=10**12)
    size: int = Field(ge=0, le=10**12)


class _Text(_Model):
    text: str = ""


class Chunk(_Model):
    content: _Text
    message_id: str | None = None
    meta: dict[str, Any] | None = Field(None, alias="_meta")


class _Entry(_Model):
    content: str
    status: str


class Todos(_Model):
    entries: list[_Entry]

    def planned(self) -> Planned:
        kept = (each for each in self.entries if each.status != "cancelled")
        return Planned(tuple(Todo(e.content, _STATES.get(e.status, "done")) for e in kept))


class _Content(_Model):
    type: str
    content: _Text | None = None
    path: str = ""
    old_text: str | None = None
    new_text: str = ""


class _Location(_Model):
    path: str


class Call(_Model):
    """A tool call. An update has only the fields that have changed."""

    tool_call_id: str
    title: str | None = None
    kind: str | None = None
    status: str | None = None
    raw_input: Any = None
    content: list[_Content] | None = None
    locations: list[_Location] | None = None
    meta: dict[str, Any] | None = Field(None, alias="_meta")

    def after(self, news: "Call") -> "Call":
        return self.model_copy(update={k: v for k, v in news if v is not None})

    @property
    def is_over(self) -> bool:
        return self.status in ("completed", "failed")

    @property
    def inputs(self) -> dict[str, Any]:
        given = self.raw_input
        return dict(given) if isinstance(given, dict) else {"input": given} if given else {}

    @property
    def mcp_tool(self) -> tuple[str, str] | None:
        """Its server and its name. Only Gemini says, and a title is the model's to choose."""
        match self.meta:
            case {"gemini-cli": {"mcp": {"server_name": str(server), "tool_name": str(name)}}}:
                return server, name
        return None

    def step(self, folder: str) -> Planned | Stepped | None:
        """Return None while too little is known. A change counts only once it is made."""
        inputs, doing = self.inputs, _DOINGS.get(self.kind or "", Doing.USE)
        if "todos" in inputs and self.title == "todowrite":
            return Todos.model_validate({"entries": inputs["todos"]}).planned()
        paths = [each.path for each in [*(self.locations or ()), *(self.content or ())]]
        files = tuple(dict.fromkeys(within(folder, path) for path in paths if path))
        what = inputs.get("command") or inputs.get("pattern")
        if doing is Doing.EDIT:
            is_made = self.status == "completed"
            return Stepped(doing, ", ".join(files) or self.title or "", files) if is_made else None
        if not what and self.status in (None, "pending"):
            return None
        if "subagent_type" in inputs:
            doing, what = Doing.DELEGATE, inputs.get("description")
        elif doing is Doing.READ:
            what = ", ".join(files)
        return Stepped(doing, str(what or self.title or ""))


class _Option(_Model):
    option_id: str
    kind: str


class Permission(_Model):
    tool_call: Call
    options: list[_Option]

    def option(self, kind: str) -> str | None:
        return next((each.option_id for each in self.options if each.kind == kind), None)

    def subject(self, rule_option: str) -> ToolUse:
        """Return all that the program says of the call, and nothing twice."""
        call, fields = self.tool_call, self.tool_call.inputs
        actions: list[Action] = [
            NewFile(each.path, each.new_text)
            if each.old_text is None
            else FileEdit(each.path, each.old_text, each.new_text)
            for each in call.content or ()
            if each.type == "diff"
        ]
        if isinstance(fields.get("diff"), str) and len(actions) < 2:
            actions = [Patch(fields.pop("diff"))]  # It may cover more files than the content does.
        if call.kind == "execute" and isinstance(fields.get("command"), str):
            actions.append(ShellCommand(fields.pop("command")))
        elif call.kind == "execute" and call.title and not fields:
            actions.append(ShellCommand(call.title))
        told = {
            "title": None if actions else call.title,
            "paths": None if actions else [each.path for each in call.locations or ()],
            "details": "\n".join(each.content.text for each in call.content or () if each.content),
        }
        fields = {f"({name})": value for name, value in told.items() if value} | fields
        has_rule = any((o.option_id, o.kind) == (rule_option, "allow_always") for o in self.options)
        tool = "/".join(call.mcp_tool or ()) or call.kind or "a tool"
        return ToolUse(tool, fields, actions, _rule(call.kind, actions) if has_rule else None)


def _rule(kind: str | None, actions: list[Action]) -> Rule | None:
    """The protocol does not say what a rule covers. These two are Gemini's."""
    match kind, actions:
        case "edit", [FileEdit() | NewFile()]:
            return Rule(edits=True, calls=("web_fetch",))
        case "execute", [ShellCommand(command)] if found := _PLAIN_COMMAND.fullmatch(command):
            return Rule(calls=(f"{found[1]} *",))
    return None


class _Update(_Model):
    model_config = ConfigDict(extra="allow")

    session_update: str


class Notice(_Model):
    session_id: str
    update: _Update
