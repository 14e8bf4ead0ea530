"""What the messages of Codex's background server mean."""

from typing import Any

from pydantic import Field

from relay.features.agents import prompts
from relay.features.agents.events import Doing, Ended, Ending, Prompted, Source, Spoke, Stepped
from relay.features.agents.programs.codex import approvals, progress
from relay.features.agents.programs.reports import within
from relay.features.questions.api import Decision, MultipleChoice
from relay.protocol.lazy import LazyModel

# Before a message's id, it marks a prompt of relay's whose text has no place for that.
CLIENT_MARK = "relay:"
_ENDINGS = {"completed": Ending.FINISHED, "interrupted": Ending.INTERRUPTED}


class _Part(LazyModel):
    text: str = ""


class _Change(LazyModel):
    path: str


class _Action(LazyModel):
    """Codex's own reading of a command."""

    type: str
    path: str | None = None
    query: str | None = None


class TurnItem(LazyModel):
    """Each type has only some of these fields."""

    id: str
    type: str
    text: str = ""
    content: list[_Part | str] = Field(default_factory=list)
    client_id: str | None = Field(None, alias="clientId")
    command: str = ""
    actions: list[_Action] = Field(default_factory=list, alias="commandActions")
    changes: list[_Change] = Field(default_factory=list)
    server: str | None = None
    tool: str = ""
    query: str | None = None
    path: str | None = None
    prompt: str | None = None

    def prompted(self, turn: str) -> list[Prompted]:
        if self.type != "userMessage":
            return []
        if self.client_id and self.client_id.startswith(CLIENT_MARK):
            return [Prompted(turn, Source.RELAY, (self.client_id.removeprefix(CLIENT_MARK),))]
        text = "".join(part.text for part in self.content if isinstance(part, _Part))
        return [prompts.heard(turn, text)]

    def progress(self, folder: str) -> Stepped | Spoke | None:
        match self.type, self.actions:
            case "agentMessage", _ if self.text:
                return Spoke(self.text)
            case "commandExecution", [_Action(type="read", path=str(path))]:
                return Stepped(Doing.READ, within(folder, path))
            case "commandExecution", [_Action(type="search", query=str(query))]:
                return Stepped(Doing.SEARCH, query)
            case "commandExecution", _:
                return Stepped(Doing.RUN, approvals.script_of(self.command))
            case "fileChange", _:
                return progress.edited(folder, (each.path for each in self.changes))
            case "webSearch", _ if self.query:
                return Stepped(Doing.SEARCH, self.query)
            case "imageView", _ if self.path:
                return Stepped(Doing.READ, within(folder, self.path))
            case "collabAgentToolCall", _ if self.prompt:
                return Stepped(Doing.DELEGATE, self.prompt)
            case "mcpToolCall" | "dynamicToolCall", _ if self.server != "relay":
                return Stepped(Doing.USE, f"{self.server or ''} {self.tool}".strip())
        return None


class ItemNews(LazyModel):
    turn: str = Field(alias="turnId")
    item: TurnItem


class _Terminal(LazyModel):
    id: str = Field(alias="processId")


class Terminals(LazyModel):
    """The commands that are still running. Their end begins no turn."""

    data: list[_Terminal]


class ServerTurn(LazyModel):
    id: str
    status: str
    items: list[TurnItem]
    error: progress.Failure | None = None

    @property
    def is_running(self) -> bool:
        return self.status == "inProgress"

    def ended(self, terminals: Terminals, plan: str = "") -> Ended:
        """In plan mode, the `plan` is an item of its own, and no part of the last message."""
        said = [item.text for item in self.items if item.type == "agentMessage"]
        ending = _ENDINGS.get(self.status, Ending.FAILED)
        words = "\n\n".join([*said[-1:], plan]) if ending is Ending.FINISHED else ""
        if self.error and ending is Ending.FAILED:
            ending, words = self.error.ending(), self.error.message
        return Ended(self.id, ending, words.strip(), frozenset(each.id for each in terminals.data))


class Turns(LazyModel):
    """The newest comes first."""

    data: list[ServerTurn]


class _Question(MultipleChoice):
    id: str
    is_secret: bool = Field(False, alias="isSecret")


class AskedQuestions(LazyModel):
    turn: str = Field(alias="turnId")
    questions: list[_Question]

    def reply(self, decision: Decision) -> dict[str, Any]:
        given = {each.id: {"answers": [decision.answers[each.question]]} for each in self.questions}
        return {"answers": given}


def reviewer_in(settings: dict[str, Any]) -> str:
    return str(settings.get("approvalsReviewer") or "user")
