"""A permission prompt: the agent is blocked until its keyboard or the owner's phone decides."""

from typing import Any

from relay.features.agents import driver, store, wording
from relay.features.agents.adapters.base import Adapter
from relay.features.agents.model import Agent, HookInput
from relay.features.agents.turns import Act, Answered, Asked, Event, Stepping
from relay.features.messages import store as messages
from relay.features.questions import approvals
from relay.features.questions.approvals import Decision, Prompt
from relay.protocol.ids import new_id
from relay.protocol.text import excerpt
from relay.runtime import Runtime


def decide(rt: Runtime, adapter: Adapter, agent: Agent, said: HookInput) -> dict[str, Any] | None:
    """Return the hook's decision, or None to leave the prompt with the keyboard."""
    key = f"{said.call_key}{new_id()}"
    what = excerpt(rt.redact(f"approval of {said.tool_name}: {said.subject}"), 300)
    decision = _denial_if_stopped(rt, agent, Asked(key, what))
    if decision is None:
        prompt = Prompt(
            agent=agent.name,
            folder=agent.seat.folder,
            tool_name=said.tool_name,
            tool_input=said.tool_input,
            begun_by_relay=agent.standing.handling is not None,
            shows_meanwhile=adapter.shows_prompt_during_hook,
        )
        owners = approvals.decide(rt, prompt, lambda: _is_settled(rt, agent.name, key))
        # A stop that came during the wait outranks an Allow.
        decision = _denial_if_stopped(rt, agent, Stepping()) or owners
    if decision is None:
        return None
    driver.drive(rt, agent.name, Answered(key))
    if not decision.allow:
        return {"behavior": "deny", "message": decision.message}
    answers = {"updatedInput": {**said.tool_input, "answers": decision.answers}}
    return {"behavior": "allow"} | (answers if decision.answers else {})


def _denial_if_stopped(rt: Runtime, agent: Agent, event: Event) -> Decision | None:
    stopped = [each.id for each in driver.drive(rt, agent.name, event) if each.act is Act.HALT]
    return Decision(allow=False, message=wording.halt(stopped)) if stopped else None


def _is_settled(rt: Runtime, name: str, key: str) -> bool:
    """A Yes at the keyboard leaves the hook running, so only the agent's standing shows it."""
    agent = store.get(rt, name)
    if agent is None or key not in agent.standing.requests or not agent.seat.process.is_alive():
        return True
    return any(messages.is_to_stop(rt, order) for order in agent.standing.orders_in_turn)
