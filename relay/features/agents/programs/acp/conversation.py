"""What each line of the journal does to the state, and which events it gives. No I/O.

The protocol has no word for "the turn has begun", so a prompt counts as heard once the holder has
it. A turn lasts until every prompt in it has its answer. Outside a turn, words and tool calls mean
nothing, and that is how the history that `session/load` replays is passed over.
"""

import signal
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import ValidationError

from relay.features.agents.events import (
    Ended,
    Ending,
    Event,
    Leaving,
    Left,
    Measured,
    Prompted,
    Source,
    Spoke,
    Unblocked,
)
from relay.features.agents.programs.acp import dialect, holder
from relay.features.agents.programs.acp.dialect import Call, Frame, Options
from relay.features.agents.programs.acp.state import Asked, Memo, Pending, State, Turn
from relay.features.agents.programs.reports import Outcome
from relay.features.questions.api import ToolUse
from relay.protocol.text import excerpt, for_terminal

SECOND = 1_000_000  # ticks
# More than these in a minute is a flood. No model writes a tenth as fast.
_MOST_LINES, _MOST_BYTES = 100_000, 512 << 20
# An event is written to the store, and so counts for more.
_LINES_PER_EVENT = 30
_MOST_WORDS, _MOST_OPEN = 1 << 20, 200
_MOST_DENIALS = 5
_FLOOD = "It flooded relay with output."
_MODE_UPDATE = "[MODE_UPDATE] "  # Gemini says this as if it were the model.
_NOTICES = ("Info: ", "Warning: ")  # Copilot does likewise.
_LEAVINGS = {
    holder.QUIT.decode(): Leaving.QUIT,
    holder.CLOSED.decode(): Leaving.CLOSED,
    **{str(-each): Leaving.CLOSED for each in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)},
}


@dataclass(frozen=True)
class Asking:
    """It wants a permission. It becomes `Blocked`, once it is known whether the phone is asked."""

    key: str
    subject: ToolUse


@dataclass(frozen=True)
class Reading:
    """A message of this kind did not fit, and was passed over. With no `error`, one fits again."""

    kind: str
    error: ValidationError | None


@dataclass(frozen=True)
class Reported:
    """A command is over, and relay is to word that. With a `turn`, those are its last words."""

    memo: Memo
    outcome: Outcome
    output: str = ""
    turn: str | None = None


News = Event | Asking | Reading | Reported


def read(state: State, tick: int, kind: bytes, text: bytes) -> list[News]:
    state.tick = tick
    match kind:
        case holder.SENT:
            memo, _, message = text.partition(b"\t")
            frame = Frame.parse(message) if message else None
            return [*_sent(state, Memo.model_validate_json(memo), frame)]
        case holder.SAID if not state.fault:
            news = _said(state, text)
            _weigh(state, 1 + _LINES_PER_EVENT * len(news), len(text))
            return news
        case holder.COMPLAINED:
            _keep_noise(state, text)
        case holder.ENDED:
            return [*_ended(state, text.decode())]
    return []


def is_relays(state: State, call: Call) -> bool:
    """Whether this is one of the tools that every agent of relay may use unasked."""
    return call.mcp_tool in [("relay", name) for name in state.tools]


# What relay sent


def _sent(state: State, memo: Memo, frame: Frame | None) -> Iterator[News]:
    state.sent, state.heard_at = state.sent + 1, state.tick
    state.fault = state.fault or memo.fault
    state.note = "\n".join(filter(None, (state.note, memo.note)))
    turn = state.turn
    if frame is None:
        return
    if frame.method is None:
        key = next((key for key, each in state.asked.items() if each.id == frame.id), None)
        if key and state.asked.pop(key).permission:
            yield Unblocked(key)
        if turn and memo.denial:
            turn.denial = memo.denial
    elif isinstance(frame.id, int):
        model = frame.params.get("modelId") or frame.params.get("value", "")
        call = Pending(method=frame.method, memo=memo, sent_at=state.tick, model=model)
        state.pending[frame.id] = call
        if frame.method == "session/prompt":
            yield from _prompted(state, memo)
        elif frame.method == "session/close":
            del state.pending[frame.id]
            state.cleared = ""
    elif turn:
        turn.cancelled_at = turn.cancelled_at or state.tick
        if memo.outcome:
            turn.outcome, turn.denial = memo.outcome, ""
            yield from _finish(state, turn)


def _prompted(state: State, memo: Memo) -> Iterator[News]:
    turn = state.turn = state.turn or Turn(id=str(state.tick), command=memo.command)
    state.note, state.noise = state.note if memo.command else "", []
    if memo.message_id:
        yield Prompted(turn.id, Source.RELAY, (memo.message_id,))
    else:  # It tells of a denial, and the turn goes on.
        state.turn = Turn(id=turn.id, command=turn.command, denials=turn.denials + 1)


# What the program said


def _weigh(state: State, lines: int, size: int) -> None:
    since, *before = state.flow
    if state.tick - since > 60 * SECOND:
        since, before = state.tick, [0, 0]
    state.flow = _, lines, size = since, before[0] + lines, before[1] + size
    calls, words = (state.turn.calls, state.turn.words) if state.turn else ({}, "")
    is_crowded = max(len(state.asked), len(calls)) > _MOST_OPEN or len(words) > _MOST_WORDS
    if lines > _MOST_LINES or size > _MOST_BYTES or is_crowded:
        state.fault = _FLOOD


def _said(state: State, text: bytes) -> list[News]:
    if not text.lstrip().startswith(b"{"):  # A banner, or a warning.
        _keep_noise(state, text)
        return []
    try:
        frame = Frame.parse(text)
    except (ValueError, RecursionError):
        _keep_noise(state, text)
        if b'"jsonrpc"' in text or not text.rstrip().endswith(b"}"):
            # It may have been the end of the turn, or a request that now waits for ever.
            state.fault = "It sent a message that is not valid JSON-RPC."
        return []
    state.heard_at, kind, news = state.tick, frame.kind, []
    try:
        for each in _heard(state, frame):
            news.append(each)
    except ValidationError as error:
        state.unreadable.add(kind)
        return [Reading(kind, error), *news]
    if kind in state.unreadable:
        state.unreadable.remove(kind)
        return [Reading(kind, None), *news]
    return news


def _heard(state: State, frame: Frame) -> Iterator[News]:
    if frame.method is None:
        if isinstance(frame.id, int) and (call := state.pending.pop(frame.id, None)):
            yield from _answered(state, call, frame)
        elif frame.error and frame.id is None:
            state.fault = f"It could not read what relay sent: {excerpt(frame.error.message, 300)}"
    elif frame.id is not None:
        state.asked[key := f"request {state.tick};"] = asked = Asked(id=frame.id)
        if frame.method == "session/request_permission":
            yield from _asking(state, key, asked, dialect.Permission.model_validate(frame.params))
    elif frame.method == "session/update":
        yield from _updated(state, dialect.Notice.model_validate(frame.params))


def _asking(state: State, key: str, asked: Asked, said: dialect.Permission) -> Iterator[News]:
    """The request may name the call and leave the rest to what was said of it before."""
    call = said.tool_call
    if earlier := state.turn and state.turn.calls.get(call.tool_call_id):
        said.tool_call = earlier.after(call)
        if said.tool_call.kind == "execute":  # opencode leaves out the command's folder here.
            said.tool_call.raw_input = earlier.inputs | call.inputs
    asked.permission = said
    if state.turn is None:
        return
    yield from _called(state, state.turn, call.model_copy(update={"status": "in_progress"}))
    if not is_relays(state, said.tool_call):
        yield Asking(key, said.subject(state.traits.rule_option))


def _answered(state: State, call: Pending, frame: Frame) -> Iterator[News]:
    failure = frame.error and frame.error.ending(state.engine)
    if call.method == "session/prompt":
        if turn := state.turn:
            turn.outcome = turn.outcome or failure or _stop_reason(turn, frame)
            yield from _finish(state, turn)
        return
    try:
        if not failure:
            yield from _succeeded(state, call, frame)
            return
    except ValidationError:
        failure = Ending.FAILED, f"Its answer to {call.method} does not fit version 1 of ACP."
    if call.memo.offer:
        yield Reported(call.memo, Outcome.FAILED, failure[1])
    elif call.method == "session/load":
        state.session = ""
    else:
        state.fault = failure[1]


def _succeeded(state: State, call: Pending, frame: Frame) -> Iterator[News]:
    if call.method == "initialize":
        said = dialect.Greeting.model_validate(frame.result)
        can = said.agent_capabilities
        state.is_greeted, state.brand = True, said.agent_info.name if said.agent_info else ""
        state.can_close = bool(can and (can.session_capabilities or {}).get("close") is not None)
        state.session = state.session if can and can.load_session else ""
        return
    if call.method == "session/new":
        session = dialect.NewSession.model_validate(frame.result).session_id
        state.cleared = state.session if state.can_close else ""
        state.session, state.note, state.mode, state.allows_all = session, "", "", False
    state.model = call.model or state.model
    _set(state, Options.model_validate(frame.result or {}))
    if call.method == "session/load" and state.runs_unasked:
        state.loosened, state.session = state.session, ""
        return
    if state.loosened:
        if state.runs_unasked:  # So does a new one: that is its user's default.
            state.session, state.loosened = state.loosened, state.session
        state.cleared, state.loosened = state.loosened if state.can_close else "", ""
    state.is_ready = True
    yield state.measured()
    if call.model:
        yield Reported(call.memo, Outcome.DONE, str(state.model))
    elif call.memo.offer:
        yield Measured(context=0)
        yield Reported(call.memo, Outcome.DONE)


def _set(state: State, said: Options) -> None:
    if said.available_commands is not None:
        state.commands = [each.name for each in said.available_commands]
    if said.models:
        state.model = said.models.current_model_id
        state.models = [each.model_id for each in said.models.available_models]
    state.mode = (said.modes or said).current_mode_id or state.mode
    for each in said.config_options or ():
        if each.category == "model":
            state.model, state.models = str(each.current_value), each.values()
            state.model_setting = each.id
        elif each.category == "mode":
            state.mode = str(each.current_value)
        elif each.id == "allow_all":
            state.allows_all = each.current_value == "on"


def _updated(state: State, said: dialect.Notice) -> Iterator[News]:
    kind, fields, turn = said.update.session_update, said.update.model_extra, state.turn
    if state.is_ready and said.session_id != state.session:
        return
    match kind:
        case "available_commands_update" | "current_mode_update" | "config_option_update":
            _set(state, Options.model_validate(fields))
            yield state.measured()
        case "usage_update" if (usage := dialect.Usage.model_validate(fields)).used and usage.size:
            yield Measured(context=min(100, round(100 * usage.used / usage.size)))
        case "agent_message_chunk" if turn:
            yield from _spoke(state, turn, dialect.Chunk.model_validate(fields))
        case "tool_call" | "tool_call_update" if turn:
            call = Call.model_validate(fields)
            if kind == "tool_call":
                yield from _flush(turn)
                turn.words, turn.spoken, turn.last_chunk = "", 0, ""
            if kind == "tool_call" or call.tool_call_id in turn.calls:
                yield from _called(state, turn, call)
        case "plan" if turn:
            yield dialect.Todos.model_validate(fields).planned()


def _spoke(state: State, turn: Turn, chunk: dialect.Chunk) -> Iterator[News]:
    text = chunk.content.text
    if state.brand == "gemini-cli" and text.startswith(_MODE_UPDATE) and turn.calls:
        state.mode = text.removeprefix(_MODE_UPDATE)
        return
    if (chunk.meta or {}).get("reset"):  # The stream broke, and begins again.
        turn.words, turn.spoken = "", 0
    follows_notice = turn.last_chunk.startswith(_NOTICES) and turn.last_chunk.endswith(".")
    if turn.words and (chunk.message_id != turn.message_id or follows_notice):
        yield from _flush(turn)
        turn.words += "\n\n"
    turn.words += text
    turn.message_id, turn.last_chunk = chunk.message_id, text
    if "\n\n" in text:
        yield from _flush(turn, turn.words.rindex("\n\n"))


def _flush(turn: Turn, until: int | None = None) -> Iterator[News]:
    words = turn.words[turn.spoken : until]
    turn.spoken += len(words)
    if words.strip():
        yield Spoke(words.strip())


def _called(state: State, turn: Turn, news: Call) -> Iterator[News]:
    key = news.tool_call_id
    call = turn.calls[key] = turn.calls.get(key, news).after(news)
    is_new = key not in turn.shown
    if call.is_over:
        del turn.calls[key]
        turn.shown.discard(key)
    if is_new and (step := call.step(state.folder)):
        if not call.is_over:
            turn.shown.add(key)
        yield step


# Endings


def _stop_reason(turn: Turn, frame: Frame) -> tuple[Ending, str] | None:
    match frame.result:
        case {"stopReason": "end_turn"}:
            return None
        case {"stopReason": "cancelled"}:
            return None if turn.denial else (Ending.INTERRUPTED, "")
        case {"stopReason": str(reason)}:
            return Ending.FAILED, f"It stopped early ({excerpt(reason)}). {turn.words}".strip()
    return Ending.FAILED, "It did not say how the turn ended."


def _finish(state: State, turn: Turn) -> Iterator[News]:
    """End the turn, unless a prompt of it is open, or one that tells of a denial is due."""
    if state.open_prompts or (turn.denial and not turn.outcome and turn.denials < _MOST_DENIALS):
        return
    ending, words = Ending.FINISHED, turn.words.strip()
    hides_errors = turn.command or not state.traits.reports_errors
    error = next((each for each in (turn.last_chunk, words) if each.startswith("Error: ")), "")
    if turn.outcome:
        ending, words = turn.outcome
    elif turn.denial:
        ending, words = Ending.FAILED, "It keeps asking for what it is denied."
    elif error and hides_errors:
        ending, words = dialect.failure_in(error), error
    else:
        yield from _flush(turn)
    state.turn = None
    yield Unblocked()
    if ending is Ending.FINISHED and (turn.command == "compact" or (turn.command and not words)):
        yield Reported(Memo(command=turn.command), Outcome.DONE, turn=turn.id)
    else:
        yield Ended(turn.id, ending, words)


def _ended(state: State, cause: str) -> Iterator[News]:
    state.ended = cause
    if cause == holder.TOO_LONG.decode():
        state.fault = state.fault or _FLOOD
    if state.fault:
        words = state.with_noise(f"{state.fault} relay has ended {state.engine}.")
        commands = [each.memo for each in state.pending.values() if each.memo.command]
        yield from (Reported(each, Outcome.FAILED, words) for each in commands)
        if state.turn:
            yield Ended(state.turn.id, Ending.FAILED, words)
    yield Left(Leaving.VANISHED if state.fault else _LEAVINGS.get(cause, Leaving.VANISHED))


def _keep_noise(state: State, text: bytes) -> None:
    if line := for_terminal(text[:2000].decode(errors="replace")).strip():
        state.noise = [*state.noise[-2:], line]
