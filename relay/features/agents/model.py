"""An agent of this device, and what its program tells relay."""

import json
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from relay.features.agents.turns import Phase, Standing
from relay.protocol.lazy import LazyModel
from relay.settings.routing import fingerprint
from relay.system.processes import Process


@dataclass(frozen=True)
class Seat:
    """Where an agent runs. Its adapter keeps in `contact` what it needs to wake it."""

    engine: str
    folder: str
    process: Process
    # The process is a server for several conversations, so it does not stand for this agent alone.
    is_shared: bool = False
    conversation: str = ""
    transcript: str = ""
    contact: dict[str, str] = field(default_factory=dict, repr=False)


@dataclass
class Agent:
    name: str
    seat: Seat
    standing: Standing = field(default_factory=Standing)
    # When the name passed to this folder from another. Older messages were not meant for it.
    named_at: float = 0

    @property
    def is_running(self) -> bool:
        return self.standing.phase is not Phase.GONE


def _as_fields(given: object) -> object:
    return given if isinstance(given, dict) else {"input": given}


class HookInput(LazyModel):
    """The JSON that Claude Code and Codex give a hook, as far as relay reads it."""

    hook_event_name: str
    session_id: str = Field(pattern=r"^[\w-]{1,100}$")
    cwd: str
    transcript_path: str | None = None
    # Set in the events of a subagent.
    agent_id: str | None = None
    source: str | None = None
    reason: str | None = None
    prompt: str = ""
    tool_name: str = ""
    tool_input: Annotated[dict[str, Any], BeforeValidator(_as_fields)] = {}
    last_assistant_message: str | None = None
    background_tasks: list[Any] = []
    error: Any = None
    notification_type: str | None = None

    @property
    def subject(self) -> str:
        """Codex describes a command differently to different hooks, so only the command counts."""
        if "command" in self.tool_input:
            return str(self.tool_input["command"])
        return json.dumps(self.tool_input, ensure_ascii=False, sort_keys=True)

    @property
    def call_key(self) -> str:
        """What links a permission request to its tool call, whose id it does not have."""
        return fingerprint(self.tool_name, self.subject)
