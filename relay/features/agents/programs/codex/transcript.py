"""The transcript of a Codex with no server, which is all that tells how its turns really end.

No callback runs when the API fails, and the user's own `Stop` handler may prolong a turn after
relay's has run. Each line is read once: the agent's notes hold the offset.
"""

import os
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import Field, ValidationError

from relay.features.agents import prompts, store, tracker
from relay.features.agents.events import (
    Blocked,
    Doing,
    Ended,
    Ending,
    Event,
    Measured,
    Prompted,
    Source,
    Spoke,
    Stepped,
    Unblocked,
)
from relay.features.agents.model import Agent, Seat
from relay.features.agents.programs import reports, unreadable
from relay.features.agents.programs.codex import ENGINE, processes, progress
from relay.protocol.lazy import LazyModel
from relay.runtime import Runtime

KEYBOARD = "keyboard"
# The note that has a turn's id, and those of the additions that a callback has just handed to it.
ADDING = "adding"


class _Line(LazyModel):
    type: str
    payload: dict[str, Any]


class _Complete(LazyModel):
    turn_id: str
    last_agent_message: str | None = None
    error: progress.Failure | None = None


class _Part(LazyModel):
    text: str = ""


class _Message(LazyModel):
    content: list[_Part] = Field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.content)


class _Item(LazyModel):
    id: str = ""
    type: str
    command: list[str] = Field(default_factory=list)
    changes: dict[str, Any] = Field(default_factory=dict)
    server: str = ""
    tool: str = ""
    query: str = ""


class _Done(LazyModel):
    turn_id: str
    item: _Item


class _Call(LazyModel):
    call_id: str
    name: str
    arguments: str


class _Command(LazyModel):
    cmd: str


class _Count(LazyModel):
    info: progress.TokenUsage | None = None
    rate_limits: progress.Limits | None = None


def at_end(seat: Seat) -> dict[str, str]:
    """Return the notes of a conversation that joins now. A resumed one's past is not news."""
    with suppress(OSError):
        return {"read": str(os.stat(seat.contact["transcript"]).st_size)}
    return {}


def catch_up(rt: Runtime, seen: Agent) -> Agent | None:
    """Record what is new, and return the agent as it then stands."""
    while agent := store.current(rt, seen):
        start = int(agent.notes.get("read", 0))
        if not (lines := _lines_from(agent.seat, start)):
            return agent
        notes, events = agent.notes | {"read": str(start + sum(map(len, lines)))}, list[Event]()
        for line in lines:
            # Codex may have been in the middle of a line when the conversation joined.
            if line.startswith(b"{"):
                with unreadable.reading(rt, ENGINE, "transcript"):
                    events += events_of(line, agent.seat, notes)
        with rt.db.transaction():
            # A callback and the daemon may both be reading.
            if (now := store.get(rt, agent.name)) and now.notes == agent.notes:
                # By then, an addition that was heard is no longer on offer.
                over = [each.turn for each in events if isinstance(each, Ended)]
                events += [each for turn in over for each in reports.unheard(now, turn)]
                tracker.record(rt, agent, *events, notes=notes)
    return None


def _lines_from(seat: Seat, start: int) -> list[bytes]:
    with suppress(OSError), open(seat.contact["transcript"], "rb") as file:
        file.seek(start)
        return [line for line in file.readlines(1 << 20) if line.endswith(b"\n")]
    return []


def events_of(written: bytes, seat: Seat, notes: dict[str, str]) -> list[Event]:
    """Return what one line says, and add to the notes what it teaches."""
    line = _Line.model_validate_json(written)
    payload = line.payload
    match payload.get("type", line.type):
        case "turn_context":
            notes["reviewer"] = str(payload.get("approvals_reviewer") or "user")
            return [Measured(model=payload.get("model"))]
        case "task_started":
            notes["queue"] = ""
        case "item_completed":
            return _completed(payload, seat.folder, notes)
        case "function_call":
            return _called(_Call.model_validate(payload), notes)
        case "message" if payload.get("role") == "developer" and notes.get(ADDING):
            # Codex cuts a long text, so one id stands for all.
            (turn, *added), text = notes[ADDING].split(), _Message.model_validate(payload).text
            if any(each in text for each in added):
                notes[ADDING] = ""
                return [Prompted(turn, Source.RELAY, (each,)) for each in added]
        case "token_count":
            count = _Count.model_validate(payload)
            figures = [each.measured() for each in (count.info, count.rate_limits) if each]
            for windows in (each.windows for each in figures if each.windows):
                notes["resets_at"] = str(reports.last_reset(windows) or "")
            return [*figures]
        case "function_call_output" | "custom_tool_call_output":
            return [Unblocked(KEYBOARD)]
        case "turn_aborted" | "task_complete" as kind:
            end = _Complete.model_validate(payload)
            ending, words = Ending.FINISHED, end.last_agent_message or ""
            if kind == "turn_aborted":
                ending, notes["queue"] = Ending.INTERRUPTED, "held"
            elif end.error:
                ending, words = end.error.ending(), end.error.message
            resets_at = ending is Ending.LIMITED and notes.get("resets_at")
            notes[ADDING] = ""
            commands = processes.commands_of(seat.process)
            ended = Ended(end.turn_id, ending, words.strip(), commands)
            return [Unblocked(), replace(ended, resets_at=float(resets_at) if resets_at else None)]
    return []


def _called(call: _Call, notes: dict[str, str]) -> list[Event]:
    """A call's arguments are the model's, and may be anything."""
    with suppress(ValidationError):
        match call.name:
            case "request_user_input":
                return [Blocked(KEYBOARD, "an answer to its question")]
            case "update_plan":
                return [progress.Plan.model_validate_json(call.arguments).planned()]
            case "exec_command":
                notes["calls"] = " ".join([*notes.get("calls", "").split()[-20:], call.call_id])
                command = _Command.model_validate_json(call.arguments).cmd
                return [] if command.startswith("apply_patch") else [Stepped(Doing.RUN, command)]
    return []


def _completed(payload: dict[str, Any], folder: str, notes: dict[str, str]) -> list[Event]:
    done = _Done.model_validate(payload)
    match (item := done.item).type:
        case "UserMessage":
            return [prompts.heard(done.turn_id, _Message.model_validate(payload["item"]).text)]
        case "AgentMessage":
            return [Spoke(_Message.model_validate(payload["item"]).text)]
        # One that a script of the model's ran has had no line of its own.
        case "CommandExecution" if item.id not in notes.get("calls", "").split():
            return [Stepped(Doing.RUN, "".join(item.command[-1:]))]
        case "FileChange":
            return [progress.edited(folder, item.changes)]
        case "WebSearch":
            return [Stepped(Doing.SEARCH, item.query)]
        case "McpToolCall" if item.server != "relay":
            return [Stepped(Doing.USE, f"{item.server} {item.tool}")]
    return []
