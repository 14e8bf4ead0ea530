"""The owner's commands, as calls to Codex's server, which cannot run those of its terminal."""

from collections.abc import Awaitable, Callable
from typing import Any

from relay.features.agents.events import Command, Event, Joined, Measured
from relay.features.agents.model import Agent
from relay.features.agents.programs import reports
from relay.features.agents.programs.reports import Outcome
from relay.protocol.lazy import LazyModel
from relay.runtime import Runtime

Call = Callable[..., Awaitable[dict[str, Any]]]


class _Model(LazyModel):
    model: str


class _Models(LazyModel):
    data: list[_Model]


class _Skill(LazyModel):
    name: str
    path: str
    enabled: bool


class _Folder(LazyModel):
    skills: list[_Skill]


class _Skills(LazyModel):
    data: list[_Folder]


async def models(call: Call, *known: str) -> tuple[str, ...]:
    """The list lacks the model of another provider, which a conversation may have begun with."""
    listed = _Models.model_validate(await call("model/list")).data
    return tuple(dict.fromkeys([*(each.model for each in listed), *known]))


async def switch_model(rt: Runtime, call: Call, agent: Agent, command: Command) -> list[Event]:
    usage = agent.standing.usage
    name = command.arguments.strip() or usage.model or ""
    if name not in (usage.models or ()):
        return [reports.ran(rt, command, Outcome.NO_MODEL, ", ".join(usage.models or ()))]
    await call("thread/settings/update", threadId=agent.seat.conversation, model=name)
    return [Measured(model=name), reports.ran(rt, command, Outcome.DONE, name)]


async def clear(rt: Runtime, call: Call, agent: Agent, command: Command) -> list[Event]:
    """Nothing can move the terminal to a new conversation, so this one is emptied.

    A copy is made first, which `codex resume` lists.
    """
    own = {"threadId": agent.seat.conversation}
    oldest = await call("thread/turns/list", **own, limit=1, sortDirection="asc")
    for turn in oldest["data"]:
        copy = await call("thread/fork", **own, excludeTurns=True)
        await call("thread/unsubscribe", threadId=copy["thread"]["id"])
        await call("thread/revert", **own, beforeTurnId=turn["id"])
    return [Joined(), Measured(context=0), reports.ran(rt, command, Outcome.DONE)]


async def skill_input(call: Call, agent: Agent, command: Command) -> list[dict[str, str]]:
    """Return what begins a turn with the skill of this name, or nothing if there is none."""
    listed = _Skills.model_validate(await call("skills/list", cwds=[agent.seat.folder]))
    for skill in (each for folder in listed.data for each in folder.skills):
        if skill.enabled and skill.name == command.name:
            text = {"type": "text", "text": f"${skill.name} {command.arguments}".strip()}
            return [text, {"type": "skill", "name": skill.name, "path": skill.path}]
    return []
