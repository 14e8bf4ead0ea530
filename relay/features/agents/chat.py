"""`/agents`, with buttons to start one, quit one, or stop its order. Taps are `conversation`'s."""

from relay.faces.chat.part import ChatPart, Command, Said
from relay.features.agents.model import Phase
from relay.features.agents.operations import (
    AgentView,
    list_agents,
)
from relay.operations.context import Context
from relay.operations.dispatch import call
from relay.protocol.text import excerpt
from relay.protocol.times import MINUTE, span
from relay.settings.routing import fingerprint
from relay.telegram.post import Button, Post

_MOST_LISTED = 25


def _agents(context: Context, said: Said) -> str | Post:
    found = call(list_agents, context, {}).agents
    if not found:
        return "No agent has joined. Run `relay agent install` on a device, and start one there."
    shown = sorted(found, key=lambda agent: agent.activity == Phase.GONE)[:_MOST_LISTED]
    lines = [_line(agent, context.rt.now()) for agent in shown]
    lines += [f"… and {len(found) - len(shown)} more"] * (len(found) > len(shown))
    return Post(
        "\n".join(lines)[:4000], buttons=[row for agent in shown if (row := _buttons(agent))]
    )


def _line(agent: AgentView, now: float) -> str:
    since = f" {span(now - agent.since.timestamp())}" if agent.since else ""
    facts = [agent.address, agent.engine, agent.activity + since, excerpt(agent.folder, 30)]
    facts += [f"as of {span(agent.age)} ago"] * (agent.age >= MINUTE)
    return " · ".join(facts) + (f"\n⚠ {excerpt(agent.problem, 200)}" if agent.problem else "")


def _buttons(agent: AgentView) -> list[Button]:
    # A button's data holds 64 bytes, and an address may not fit.
    key, row = fingerprint(agent.address), []
    if agent.message_id:
        row.append(Button(f"Stop {agent.address}'s order", f"agents:stop:{agent.message_id}"))
    if agent.activity == Phase.GONE and agent.can_start:
        row.append(Button(f"Start {agent.address}", f"agents:start:{key}"))
    elif agent.activity != Phase.GONE and agent.engine != "hook":
        row.append(Button(f"Quit {agent.address}", f"agents:quit:{key}"))
    return row


CHAT: ChatPart = ChatPart(
    commands=[Command("agents", "Every agent, to start, quit or stop one", _agents)],
)
