"""`/agents`, with buttons to start one, quit one, or stop its order."""

from relay.errors import RelayError
from relay.faces.chat.part import PEER_SECONDS, ChatPart, Command, Said, Tap
from relay.features.agents.model import Phase
from relay.features.agents.operations import (
    AgentOutcome,
    AgentView,
    list_agents,
    quit_agent,
    start_agent,
)
from relay.features.messages.api import stop
from relay.operations.context import Context
from relay.operations.dispatch import call
from relay.protocol.text import excerpt
from relay.protocol.times import MINUTE, span
from relay.settings.routing import fingerprint
from relay.telegram import post_queue
from relay.telegram.post import Button, Post
from relay.telegram.post_queue import Kind, Priority

_OUTCOME = Kind("agent", Priority.ANSWER)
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


def _tap(context: Context, tap: Tap) -> str | None:
    """Answer in a message, since the outcome of a start can be too long for a tap's popup."""
    verb, _, key = tap.data.partition(":")
    if verb == "stop":
        call(stop, context, {"id": key})
        return "Stopping it."
    known = {
        fingerprint(each.address): each.address for each in call(list_agents, context, {}).agents
    }
    done: AgentOutcome
    if verb not in ("start", "quit") or key not in known:
        return "That agent is no longer known. Send /agents again."
    try:
        if verb == "start":
            given = {"address": known[key], "wait": PEER_SECONDS}
            done = call(start_agent, context, given, timeout=PEER_SECONDS)
        else:
            done = call(quit_agent, context, {"address": known[key]}, timeout=PEER_SECONDS)
        text = f"{done.address} {done.outcome}"
    except RelayError as error:
        text = str(error)
    with context.rt.db.transaction():
        post_queue.add(context.rt, _OUTCOME, context.id, tap.place, Post(text[:4000]))
    return None


CHAT: ChatPart = ChatPart(
    commands=[Command("agents", "Every agent, to start, quit or stop one", _agents)],
    taps={"agents": _tap},
)
