"""All that is known of one program, after some line of its journal. It is saved as JSON."""

import json
from typing import Any, NamedTuple

from relay.features.agents.events import Ending, Measured
from relay.features.agents.programs.acp.dialect import Call, Permission
from relay.features.agents.programs.acp.known import Traits, traits_of
from relay.protocol.lazy import LazyModel

# The modes, of any program, in which it asks for nothing.
_UNASKED = ("yolo", "bypassPermissions", "#autopilot", "full-access")


class Memo(LazyModel):
    """Why relay sent a line. It goes to the journal, and not to the program."""

    offer: str = ""
    message_id: str = ""
    command: str = ""
    # For the model: with its next prompt, or after a denial, at once.
    note: str = ""
    denial: str = ""
    # How the turn is to count, once this has cancelled it.
    outcome: tuple[Ending, str] | None = None
    # Why relay gives the program up.
    fault: str = ""


class Outgoing(NamedTuple):
    memo: Memo
    message: dict[str, Any] | None = None

    def encode(self) -> bytes:
        """Return the line for the holder."""
        message = json.dumps({"jsonrpc": "2.0", **self.message}) if self.message else ""
        return f"{self.memo.model_dump_json(exclude_defaults=True)}\t{message}\n".encode()


class Pending(LazyModel):
    """A call of relay's that has no answer yet."""

    method: str
    memo: Memo
    sent_at: int
    # The model that it chooses.
    model: str = ""


class Asked(LazyModel):
    """A request of the program's that has no answer yet. With no `permission`, it is refused."""

    id: int | str
    permission: Permission | None = None


class Turn(LazyModel):
    id: str
    command: str = ""
    # What it has said since its last tool call, and how much of that relay has passed on.
    words: str = ""
    spoken: int = 0
    message_id: str | None = None
    last_chunk: str = ""
    # The calls that are not over, and those of them that have been shown as steps.
    calls: dict[str, Call] = {}
    shown: set[str] = set()
    outcome: tuple[Ending, str] | None = None
    cancelled_at: int | None = None
    # What the model has yet to be told of a denial, and how often it has been told of one.
    denial: str = ""
    denials: int = 0


class State(LazyModel):
    name: str
    engine: str
    folder: str
    # relay's MCP server, as the protocol lists it, and its tools.
    servers: list[dict[str, Any]] = []
    tools: list[str] = []
    # Until it `is_ready`, the conversation that is to be resumed.
    session: str = ""
    is_greeted: bool = False
    is_ready: bool = False
    brand: str = ""
    can_close: bool = False
    # A conversation that was cleared, and is yet to be closed.
    cleared: str = ""
    # One that was resumed, and asks for nothing. It is used only if a new one is no stricter.
    loosened: str = ""

    commands: list[str] = []
    model: str | None = None
    models: list[str] = []
    # The id of the setting that chooses the model, if it is one.
    model_setting: str | None = None
    mode: str = ""
    allows_all: bool = False

    # The ticks of the last line, and of the last sign of life.
    tick: int = 0
    heard_at: int = 0
    # How many lines relay has sent.
    sent: int = 0
    pending: dict[int, Pending] = {}
    asked: dict[str, Asked] = {}
    turn: Turn | None = None
    note: str = ""

    # The tick at which this minute of output began, and its lines and bytes so far.
    flow: tuple[int, int, int] = (0, 0, 0)
    # The last lines that were no part of the protocol.
    noise: list[str] = []
    # The kinds of message whose last did not fit.
    unreadable: set[str] = set()
    fault: str = ""
    # The holder's last word.
    ended: str | None = None

    @property
    def traits(self) -> Traits:
        return traits_of(self.brand)

    @property
    def runs_unasked(self) -> bool:
        return self.allows_all or self.mode.endswith(_UNASKED)

    @property
    def open_prompts(self) -> int:
        return sum(each.method == "session/prompt" for each in self.pending.values())

    def measured(self) -> Measured:
        return Measured(model=self.model, models=tuple(self.models))

    def with_noise(self, problem: str) -> str:
        return "\n".join([f"{problem} It last printed:", *self.noise]) if self.noise else problem
