"""What the messages of Codex's background server mean."""

from typing import Any

from pydantic import Field

from relay.features.agents import prompts
from relay.features.agents.events import Ended, Ending, Prompted
from relay.features.questions.api import Decision, MultipleChoice
from relay.protocol.lazy import LazyModel

_ENDINGS = {"completed": Ending.FINISHED, "interrupted": Ending.INTERRUPTED}


class _Part(LazyModel):
    text: str = ""


class TurnItem(LazyModel):
    type: str
    text: str = ""
    content: list[_Part | str] = Field(default_factory=list)

    def prompted(self, turn: str) -> list[Prompted]:
        text = "".join(part.text for part in self.content if isinstance(part, _Part))
        return [prompts.heard(turn, text)] if self.type == "userMessage" else []


class ItemNews(LazyModel):
    turn: str = Field(alias="turnId")
    item: TurnItem


class _Error(LazyModel):
    message: str
    info: Any = Field(None, alias="codexErrorInfo")


class _Terminal(LazyModel):
    id: str = Field(alias="processId")


class Terminals(LazyModel):
    """The commands that are still running. Their end begins no turn."""

    data: list[_Terminal]


class ServerTurn(LazyModel):
    id: str
    status: str
    items: list[TurnItem]
    error: _Error | None = None

    @property
    def is_running(self) -> bool:
        return self.status == "inProgress"

    def ended(self, terminals: Terminals, plan: str = "") -> Ended:
        """In plan mode, the `plan` is an item of its own, and no part of the last message."""
        said = [item.text for item in self.items if item.type == "agentMessage"]
        ending = _ENDINGS.get(self.status, Ending.FAILED)
        words = "\n\n".join([*said[-1:], plan]) if ending is Ending.FINISHED else ""
        if self.error and ending is Ending.FAILED:
            ending = Ending.LIMITED if self.error.info == "usageLimitExceeded" else ending
            words = self.error.message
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
