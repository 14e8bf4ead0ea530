"""What Claude Code's events mean. The mod passes them on with little added."""

import re
from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from relay.features.agents.events import (
    SCHEDULE,
    Blocked,
    Command,
    Declined,
    Ended,
    Ending,
    Event,
    Halted,
    Leaving,
    Left,
    Prompted,
    Source,
    Spoke,
    Unblocked,
    WaitCancelled,
)
from relay.features.agents.model import Seat
from relay.features.agents.programs import reports
from relay.features.agents.programs.claude import progress
from relay.protocol.lazy import LazyModel
from relay.system.processes import Process

ENGINE = "claude"
_KEYBOARD = "keyboard"
_ESCAPED = "since Escape was pressed, Claude Code takes no order until a prompt is typed there"
_PASSING = ("server_error", "overloaded", "rate_limit")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_TASK_ID = re.compile(r"<task-id>([^<]+)</task-id>")


class SessionInfo(LazyModel):
    session_id: str = Field(pattern=r"^[\w-]{1,100}$")
    cwd: str


class _Cause(LazyModel):
    """`kind` is the origin that Claude Code gives a prompt, or else `relay` or `reset`."""

    kind: str = "composer"
    text: str = ""


class _Start(LazyModel):
    turn: str = Field(alias="turnId")
    cause: _Cause = Field(default_factory=_Cause)


class _Work(LazyModel):
    id: str


class _Failure(LazyModel):
    error: str
    last_assistant_message: str = ""


class _Complete(LazyModel):
    turn: str = Field(alias="turnId")
    reason: str
    answer: str
    was_refused: bool = Field(False, alias="wasRefused")
    failure: _Failure | None = None
    tasks: list[_Work]
    crons: list[_Work]
    # Only at a usage limit.
    limits: list[progress.RateLimit] | None = Field(None, alias="rateLimits")
    continues: bool = False


class _Words(LazyModel):
    text: str


class _End(LazyModel):
    reason: str


class CommandEnd(LazyModel):
    command: Command
    outcome: reports.Outcome
    output: str = ""


class _State(LazyModel):
    status: Literal["busy", "waiting", "idle"]


class _Declined(LazyModel):
    offer: str
    why: str = ""
    needs_consent: bool = False


class _Halted(LazyModel):
    message_id: str
    background: frozenset[str]


class _Key(LazyModel):
    key: str = Field(min_length=1)


def seat_of(session: SessionInfo, variables: Mapping[str, str]) -> Seat | None:
    pid = variables.get("CLAUDE_PID", "")
    if process := pid.isdecimal() and Process.find(int(pid)):
        folder = variables.get("CLAUDE_PROJECT_DIR") or session.cwd
        return Seat(ENGINE, folder, process, session.session_id)
    return None


def event_of(name: str, data: object, folder: str) -> Event | None:
    """Raise ValidationError if the data does not fit. An unknown name means nothing."""
    match name:
        case "turn.start" | "prompt.submit":
            return _prompted(_Start.model_validate(data))
        case "turn.complete":
            return _ended(_Complete.model_validate(data))
        case "step":
            return progress.Call.model_validate(data).stepped(folder)
        case "words":
            return Spoke(_Words.model_validate(data).text)
        case "todos":
            return progress.Todos.model_validate(data).planned()
        case "usage":
            return progress.Usage.model_validate(data).measured()
        case "wait.cancelled":
            return WaitCancelled()
        case "session.end":
            is_signal = _End.model_validate(data).reason == "other"
            return Left(Leaving.CLOSED if is_signal else Leaving.QUIT)
        case "session.state":
            is_waiting = _State.model_validate(data).status == "waiting"
            return Blocked(_KEYBOARD) if is_waiting else Unblocked(_KEYBOARD)
        case "permission.over":
            return Unblocked(_Key.model_validate(data).key)
        case "declined":
            declined = _Declined.model_validate(data)
            return Declined(declined.offer, explained(declined.why), declined.needs_consent)
        case "halted":
            return Halted(**dict(_Halted.model_validate(data)))
    return None


def explained(words: str) -> str:
    """Return Claude Code's own words with no colours, or relay's where those say what to do."""
    return _ESCAPED if "session was stopped" in words else _COLOUR.sub("", words)


def _prompted(start: _Start) -> Prompted:
    text = start.cause.text
    match start.cause.kind:
        case "relay":
            return Prompted(start.turn, Source.RELAY, (text,))
        case "task-notification":
            return Prompted(start.turn, Source.BACKGROUND, tuple(_TASK_ID.findall(text)))
        case "scheduled-trigger":
            return Prompted(start.turn, Source.BACKGROUND, (SCHEDULE,))
        case "reset":
            return Prompted(start.turn, Source.RESET)
    return Prompted(start.turn, Source.KEYBOARD)


def _ended(end: _Complete) -> Ended:
    work = frozenset(
        [*(task.id for task in end.tasks), *(SCHEDULE + cron.id for cron in end.crons)]
    )
    if end.reason == "aborted" or (end.reason == "answer" and end.was_refused):
        return Ended(end.turn, Ending.INTERRUPTED, "", work, wakes=True)
    if end.reason == "answer":
        return Ended(end.turn, Ending.FINISHED, end.answer.strip(), work, wakes=True)
    failure = end.failure or _Failure(error=end.reason)
    words = failure.last_assistant_message.strip() or failure.error
    if end.limits is None:
        ending = Ending.UNAVAILABLE if failure.error in _PASSING else Ending.FAILED
        return Ended(end.turn, ending, words, work, wakes=True)
    resets_at = reports.last_reset(each.window() for each in end.limits)
    return Ended(end.turn, Ending.LIMITED, words, work, True, resets_at, end.continues)
