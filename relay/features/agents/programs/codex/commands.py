"""The owner's commands, as calls to Codex's server, which cannot run those of its terminal."""

from contextlib import suppress

from pydantic import ValidationError

from relay.features.agents.events import Command, Ended, Ending, Joined, Measured, Ran
from relay.features.agents.model import Agent
from relay.features.agents.programs import reports
from relay.features.agents.programs.codex.connection import Connection, ServerError
from relay.features.agents.programs.reports import Outcome
from relay.protocol.lazy import LazyModel
from relay.runtime import Runtime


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


async def learn_models(server: Connection, model: str | None) -> None:
    """The server's list lacks another provider's model, which a conversation may begin with."""
    if (agent := await server.record()) and model:
        first, listed = agent.notes.get("model", model), []
        with suppress(ServerError, TimeoutError, ValidationError):
            listed = _Models.model_validate(await server.call("model/list")).data
        models = tuple(dict.fromkeys([*(each.model for each in listed), first, model]))
        await server.record(Measured(model=model, models=models), model=first)


async def _model(server: Connection, command: Command) -> None:
    usage = (await server.record() or server.agent).standing.usage
    name, models = command.arguments.strip() or usage.model or "", usage.models or ()
    if name not in models:
        await server.record(reports.ran(server.rt, command, Outcome.NO_MODEL, ", ".join(models)))
        return
    await server.ask("thread/settings/update", model=name)
    await server.record(Measured(model=name), reports.ran(server.rt, command, Outcome.DONE, name))


async def _clear(server: Connection, command: Command) -> None:
    """Nothing can move the terminal to a new conversation, so this one is emptied.

    A copy is made first, which `codex resume` lists.
    """
    oldest = await server.ask("thread/turns/list", limit=1, sortDirection="asc")
    copy = None
    for turn in oldest["data"]:
        copy = (await server.ask("thread/fork", excludeTurns=True))["thread"]["id"]
        await server.call("thread/unsubscribe", threadId=copy)
        await server.ask("thread/revert", beforeTurnId=turn["id"])
    await server.record(
        Joined(copy), Measured(context=0), reports.ran(server.rt, command, Outcome.DONE)
    )


async def _compact(server: Connection, command: Command) -> None:
    await server.record(compacting=command.offer)
    await server.ask("thread/compact/start")


BY_NAME = {"model": _model, "clear": _clear, "compact": _compact}


def compacted(rt: Runtime, agent: Agent, ended: Ended) -> list[Ran]:
    """Return the outcome of `compact`, if this is the end of its turn, which has no prompt."""
    offer = agent.standing.offer
    if not offer or offer.key != agent.notes.get("compacting") or agent.standing.turn:
        return []
    outcome = Outcome.DONE if ended.ending is Ending.FINISHED else Outcome.FAILED
    why = ended.words or rt.tr("It was interrupted.")
    return [reports.ran(rt, Command(offer.key, offer.message_id, "compact"), outcome, why)]


async def skill_input(server: Connection, command: Command) -> list[dict[str, str]]:
    """Return what begins a turn with the skill of this name, or nothing if there is none."""
    listed = _Skills.model_validate(
        await server.call("skills/list", cwds=[server.agent.seat.folder])
    )
    for skill in (each for folder in listed.data for each in folder.skills):
        if skill.enabled and skill.name == command.name:
            text = {"type": "text", "text": f"${skill.name} {command.arguments}".strip()}
            return [text, {"type": "skill", "name": skill.name, "path": skill.path}]
    return []
