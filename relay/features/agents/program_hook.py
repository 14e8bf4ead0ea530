"""relay's hook inside an agent program: from the program's JSON to an event, and back."""

from collections.abc import Sequence
from typing import Any

from relay.features.agents import driver, names, permissions, wording
from relay.features.agents.adapters.base import Adapter, Caller
from relay.features.agents.model import Agent, HookInput
from relay.features.agents.turns import (
    Act,
    Answered,
    Cut,
    Effect,
    Ended,
    Event,
    Left,
    Prompted,
    Stepping,
)
from relay.runtime import Runtime

Output = dict[str, Any] | None


def respond(rt: Runtime, adapter: Adapter, said: HookInput, caller: Caller) -> Output:
    """Record what the program says, and return what it should be told, if anything."""
    kind, agent = said.hook_event_name, names.speaking(rt, adapter, said)
    if said.agent_id and kind not in ("PreToolUse", "PostToolUse", "PermissionRequest"):
        return None
    # A conversation is compacted in the middle of a turn, and goes on.
    is_new = kind == "SessionStart" and said.source != "compact"
    if is_new or (kind == "UserPromptSubmit" and agent is None):
        agent = names.join(rt, adapter, said, caller)
    if agent is None:
        return None
    if kind == "PermissionRequest":
        decision = permissions.decide(rt, adapter, agent, said)
        return _specific(kind, decision=decision) if decision else None
    with rt.db.transaction():
        event = _event(rt, agent, said)
        effects = driver.drive(rt, agent.name, event) if event else []
    if refused := _ids(effects, Act.REFUSE):
        return {"decision": "block", "reason": wording.refusal(refused[0])}
    if unanswered := _ids(effects, Act.REMIND):
        return {"decision": "block", "reason": wording.reminder(unanswered)}
    if stopped := _ids(effects, Act.HALT):
        reason = wording.halt(stopped)
        denial = _specific(kind, permissionDecision="deny", permissionDecisionReason=reason)
        return denial | ({"continue": False, "stopReason": reason} if adapter.can_be_halted else {})
    return None


def _event(rt: Runtime, agent: Agent, said: HookInput) -> Event | None:
    words = (said.last_assistant_message or "").strip()[: wording.LONGEST]
    match said.hook_event_name:
        case "UserPromptSubmit":
            message_id = wording.marked_in(said.prompt)
            return Prompted(driver.offered(rt, agent, message_id) if message_id else None)
        case "PreToolUse":
            return Stepping()
        case "PostToolUse":
            return Answered(said.call_key)
        case "Stop":
            return Ended(words, has_background=bool(said.background_tasks))
        case "StopFailure":
            return Cut(f"its turn failed: {words or said.error}")
        case "Interrupt":
            return Cut("its turn was interrupted")
        case "Notification" if said.notification_type == "idle_prompt":
            return Cut("its turn was interrupted")
        # After these two reasons, the same program opens another conversation.
        case "SessionEnd" if said.reason not in ("clear", "resume"):
            return Left()
    return None


def _specific(event: str, **fields: Any) -> dict[str, Any]:
    return {"hookSpecificOutput": {"hookEventName": event, **fields}}


def _ids(effects: Sequence[Effect], act: Act) -> list[str]:
    return [effect.id for effect in effects if effect.act is act]
