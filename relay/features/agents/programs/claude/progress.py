"""What Claude Code's tool calls, to-do lists and usage figures mean."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from relay.features.agents.events import Doing, Measured, Planned, Stepped, Todo, Window
from relay.features.agents.programs.reports import within
from relay.protocol.lazy import LazyModel

# What each tool does, and the argument that says to what.
_TOOLS = {
    "Bash": (Doing.RUN, "command"),
    "PowerShell": (Doing.RUN, "command"),
    "Monitor": (Doing.RUN, "command"),
    "Edit": (Doing.EDIT, "file_path"),
    "Write": (Doing.EDIT, "file_path"),
    "NotebookEdit": (Doing.EDIT, "notebook_path"),
    "Read": (Doing.READ, "file_path"),
    "WebFetch": (Doing.READ, "url"),
    "Grep": (Doing.SEARCH, "pattern"),
    "Glob": (Doing.SEARCH, "pattern"),
    "WebSearch": (Doing.SEARCH, "query"),
    "Agent": (Doing.DELEGATE, "description"),
    "Skill": (Doing.USE, "skill"),
}
# These do no work of their own. The to-do list has its own event.
_BOOKKEEPING = {"TodoWrite", "TaskCreate", "TaskUpdate", "TaskList", "TaskGet", "ToolSearch"}
_STATES: dict[str, Literal["doing", "done"]] = {"in_progress": "doing", "completed": "done"}
_WINDOWS = {"five_hour": "5h", "seven_day": "7d"}


class Call(LazyModel):
    """`input` has only the arguments that are text, each cut short."""

    tool: str
    input: dict[str, str]

    def stepped(self, folder: str) -> Stepped | None:
        if self.tool in _BOOKKEEPING or self.tool.startswith("mcp__relay__"):
            return None
        doing, argument = _TOOLS.get(self.tool, (Doing.USE, ""))
        what = self.input.get(argument) or self.tool.removeprefix("mcp__").replace("__", " ")
        if argument.endswith("_path"):
            what = within(folder, what)
        return Stepped(doing, what, (what,) if doing is Doing.EDIT else ())


class _Todo(LazyModel):
    content: str
    status: str


class Todos(LazyModel):
    todos: list[_Todo]

    def planned(self) -> Planned:
        return Planned(tuple(Todo(t.content, _STATES.get(t.status, "open")) for t in self.todos))


class RateLimit(LazyModel):
    kind: str
    percent: float = Field(alias="percentUsed")
    resets_at: datetime | None = Field(None, alias="resetsAt")

    def window(self) -> Window:
        name = _WINDOWS.get(self.kind, self.kind.replace("_", " "))
        return Window(name, self.percent, self.resets_at.timestamp() if self.resets_at else None)


class Usage(LazyModel):
    limits: list[RateLimit] = Field(default_factory=list, alias="rateLimits")
    context: float | None = None
    model: str | None = None
    models: tuple[str, ...] | None = None

    def measured(self) -> Measured:
        windows = tuple(each.window() for each in self.limits) or None
        return Measured(windows, self.context, self.model, self.models)
