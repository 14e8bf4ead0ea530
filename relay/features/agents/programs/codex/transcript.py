"""The transcript of a Codex with no server, which is all that tells how its turns really end.

No callback runs when the API fails, and the user's own `Stop` handler may prolong a turn after
relay's has run. Each line is read once: the agent's notes hold the offset.
"""

import os
from contextlib import suppress
from typing import Any

from relay.features.agents import prompts, store, tracker
from relay.features.agents.events import Blocked, Ended, Ending, Event, Unblocked
from relay.features.agents.model import Agent, Seat
from relay.features.agents.programs import unreadable
from relay.features.agents.programs.codex import ENGINE, processes
from relay.protocol.lazy import LazyModel
from relay.runtime import Runtime

KEYBOARD = "keyboard"


class _Line(LazyModel):
    type: str
    payload: dict[str, Any]


class _Error(LazyModel):
    message: str
    codex_error_info: Any = None


class _Complete(LazyModel):
    turn_id: str
    last_agent_message: str | None = None
    error: _Error | None = None


class _Part(LazyModel):
    text: str = ""


class _Item(LazyModel):
    type: str


class _Done(LazyModel):
    item: _Item


class _Message(LazyModel):
    content: list[_Part]


class _Heard(LazyModel):
    turn_id: str
    item: _Message


def at_end(seat: Seat) -> dict[str, str]:
    """Return the notes of a conversation that joins now. A resumed one's past is not news."""
    with suppress(OSError):
        return {"read": str(os.stat(seat.contact["transcript"]).st_size)}
    return {}


def catch_up(rt: Runtime, seen: Agent) -> Agent | None:
    """Record what is new, and return the agent as it then stands."""
    while (agent := store.get(rt, seen.name)) and agent.seat == seen.seat:
        start = int(agent.notes.get("read", 0))
        if not (lines := _lines_from(agent.seat, start)):
            return agent
        notes, events = {"read": str(start + sum(map(len, lines)))}, list[Event]()
        for line in lines:
            # Codex may have been in the middle of a line when the conversation joined.
            if line.startswith(b"{"):
                with unreadable.reading(rt, ENGINE, "transcript"):
                    events += events_of(line, agent.seat, notes)
        with rt.db.transaction():
            # A callback and the daemon may both be reading.
            if (now := store.get(rt, agent.name)) and now.notes == agent.notes:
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
        case "task_started":
            notes["queue"] = ""
        case "item_completed":
            if _Done.model_validate(payload).item.type == "UserMessage":
                said = _Heard.model_validate(payload)
                return [prompts.heard(said.turn_id, "".join(p.text for p in said.item.content))]
        case "function_call" if payload.get("name") == "request_user_input":
            return [Blocked(KEYBOARD, "an answer to its question")]
        case "function_call_output" | "custom_tool_call_output":
            return [Unblocked(KEYBOARD)]
        case "turn_aborted" | "task_complete" as kind:
            end = _Complete.model_validate(payload)
            ending, words = Ending.FINISHED, end.last_agent_message or ""
            if kind == "turn_aborted":
                ending, notes["queue"] = Ending.INTERRUPTED, "held"
            elif end.error:
                is_limit = end.error.codex_error_info == "usage_limit_exceeded"
                ending, words = Ending.LIMITED if is_limit else Ending.FAILED, end.error.message
            commands = processes.commands_of(seat.process)
            return [Unblocked(), Ended(end.turn_id, ending, words.strip(), commands)]
    return []
