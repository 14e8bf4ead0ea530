"""What relay sends to the program: for a request, for a decision, or because it is due. No I/O."""

from typing import Any

from relay import __version__
from relay.features.agents.events import Add, Command, Declined, Ending, Prompt
from relay.features.agents.programs.acp import dialect
from relay.features.agents.programs.acp.conversation import SECOND, News, Reported, is_relays
from relay.features.agents.programs.acp.state import Asked, Memo, Outgoing, State, Turn
from relay.features.agents.programs.reports import Outcome
from relay.features.questions.api import Decision
from relay.protocol.times import MINUTE

# How long it may take over a call that is no prompt, and over a cancellation.
ANSWER_SECONDS, CANCEL_SECONDS = 120, 20
# How long a turn may be silent while no tool runs. opencode is, for as long as a limit lasts.
SILENT_SECONDS = 10 * MINUTE
_SILENT = "It said nothing for ten minutes. It may have met a usage limit."
_NOT_ASKED = (
    "Nobody could be asked to allow that call, so it was denied. Do without it, or end your turn "
    "and say what you need."
)


def due(state: State, now: int) -> Outgoing | None:
    """Return what must be sent whatever anyone asks. `now` is a tick."""
    turn = state.turn
    if state.fault or state.ended is not None:
        return None
    if fault := _overdue(state, now):
        return Outgoing(Memo(fault=fault))
    for asked in state.asked.values():
        if asked.permission is None:
            error = {"code": dialect.NO_SUCH_METHOD, "message": "relay does not offer this."}
            return Outgoing(Memo(), {"id": asked.id, "error": error})
        if turn is None or turn.cancelled_at:
            return _choose(asked, None)
        if is_relays(state, asked.permission.tool_call):
            return _choose(asked, asked.permission.option("allow_once"))
    if not (state.is_ready or state.pending):
        return _open(state)
    if state.cleared:
        return _call(state, "session/close", Memo(), sessionId=state.cleared)
    if turn and turn.denial and not state.open_prompts:
        return _prompt(state, Memo(), turn.denial)
    if turn and not turn.cancelled_at:
        if turn.denial and not state.traits.denial_ends_turn:
            return cancel(state, None)
        if not (turn.calls or state.asked) and now - state.heard_at > SILENT_SECONDS * SECOND:
            return cancel(state, (Ending.FAILED, state.with_noise(_SILENT)))
    return None


def offer(state: State, request: Prompt | Add | Command) -> Outgoing | News:
    """Return what to send, or else the answer."""
    memo = Memo(offer=request.offer, message_id=request.message_id)
    match request:
        case Command():
            return _command(state, request, memo.model_copy(update={"command": request.name}))
        case Prompt() if state.runs_unasked and not request.has_consent:
            return Declined(request.offer, needs_consent=True)
        case Add() if not (state.traits.joins and _is_open(state.turn, request.turn)):
            return Declined(request.offer, "a second prompt would not join this turn")
    return _prompt(state, memo, request.text)


def cancel(state: State, outcome: tuple[Ending, str] | None) -> Outgoing:
    message = {"method": "session/cancel", "params": {"sessionId": state.session}}
    return Outgoing(Memo(outcome=outcome), message)


def answer(state: State, key: str, decision: Decision | None) -> Outgoing | None:
    """There is no keyboard to leave a prompt with, so what nobody decides is denied."""
    if not ((asked := state.asked.get(key)) and (said := asked.permission)):
        return None
    if decision and decision.allow:
        once = said.option("allow_once")
        return _choose(asked, state.traits.rule_option if decision.with_rule else once)
    # The protocol's denial has no words, so they take a prompt of their own.
    has_news = decision is None or decision.is_explained or state.traits.denial_ends_turn
    words = (decision and decision.message) or _NOT_ASKED
    return _choose(asked, said.option("reject_once"), words if has_news else "")


def _overdue(state: State, now: int) -> str:
    for call in state.pending.values():
        if call.method != "session/prompt" and now - call.sent_at > ANSWER_SECONDS * SECOND:
            return f"It did not answer {call.method} in {ANSWER_SECONDS} s."
    if (at := state.turn and state.turn.cancelled_at) and now - at > CANCEL_SECONDS * SECOND:
        return "It hangs, and did not end its turn when it was told to."
    return ""


def _is_open(turn: Turn | None, wanted: str) -> bool:
    return turn is not None and turn.id == wanted and not (turn.cancelled_at or turn.command)


def _open(state: State) -> Outgoing:
    if not state.is_greeted:
        hello = {"clientCapabilities": {}, "clientInfo": {"name": "relay", "version": __version__}}
        return _call(state, "initialize", Memo(), protocolVersion=dialect.VERSION, **hello)
    if state.session:
        return _call(state, "session/load", Memo(), sessionId=state.session, **_place(state))
    return _call(state, "session/new", Memo(), **_place(state))


def _command(state: State, command: Command, memo: Memo) -> Outgoing | News:
    name, arguments = command.name, command.arguments.strip()
    if name == "clear":
        return _call(state, "session/new", memo, **_place(state))
    if name == "model":
        return _model(state, arguments, memo)
    if name not in (*state.commands, *state.traits.commands):
        return Reported(memo, Outcome.UNKNOWN)
    return _prompt(state, memo, f"/{name} {arguments}".strip())


def _model(state: State, wish: str, memo: Memo) -> Outgoing | News:
    """A program's own `/model` may save the choice as its user's default."""
    if not state.models:
        return Reported(memo, Outcome.UNKNOWN)
    if not wish:
        return Reported(memo, Outcome.DONE, str(state.model))
    if wish not in state.models:
        return Reported(memo, Outcome.FAILED, f"{state.engine} has {', '.join(state.models)}")
    if state.model_setting is None:
        return _call(state, "session/set_model", memo, sessionId=state.session, modelId=wish)
    choice = {"configId": state.model_setting, "value": wish}
    return _call(state, "session/set_config_option", memo, sessionId=state.session, **choice)


def _prompt(state: State, memo: Memo, text: str) -> Outgoing:
    whole = f"{text}\n\n{state.note}" if state.note and not memo.command else text
    blocks = [{"type": "text", "text": whole}]
    return _call(state, "session/prompt", memo, sessionId=state.session, prompt=blocks)


def _choose(asked: Asked, option: str | None, denial: str = "") -> Outgoing:
    outcome = {"outcome": "selected", "optionId": option} if option else {"outcome": "cancelled"}
    return Outgoing(Memo(denial=denial), {"id": asked.id, "result": {"outcome": outcome}})


def _place(state: State) -> dict[str, Any]:
    return {"cwd": state.folder, "mcpServers": state.servers}


def _call(state: State, method: str, memo: Memo, **params: Any) -> Outgoing:
    return Outgoing(memo, {"id": state.sent, "method": method, "params": params})
