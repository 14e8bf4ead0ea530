"""Driving a Codex that has no background server, by `codex queue`, callbacks and its processes."""

import asyncio
import os

from relay import frames
from relay.errors import RelayError
from relay.features.agents import dispatcher, prompts, store, tracker
from relay.features.agents.events import (
    Add,
    Command,
    Declined,
    Halt,
    Halted,
    Interrupt,
    Prompt,
    Request,
    Trouble,
)
from relay.features.agents.model import Agent
from relay.features.agents.programs import reports
from relay.features.agents.programs.codex import processes, transcript
from relay.features.messages.api import find_message, is_paused, view
from relay.runtime import Runtime
from relay.store.files import make_private_folder
from relay.system import runner
from relay.system.processes import Process, end_group
from relay.system.programs import ProgramFailed, run_program

_READ_SECONDS = 0.5
_HELD = (
    "since Escape was pressed, Codex holds its queue. Type any prompt there, or quit it and start "
    "it again."
)


async def attend(rt: Runtime, agent: Agent) -> None:
    async with asyncio.TaskGroup() as group:
        group.create_task(_read(rt, agent))
        while True:
            request = await dispatcher.next_request(rt, agent)
            await runner.run(_serve, rt, agent, request)
            await asyncio.sleep(_READ_SECONDS if isinstance(request, Interrupt | Halt) else 0)


def additions(rt: Runtime, name: str, turn: str) -> str:
    """Return what the callback after a tool call is to add. The transcript proves that it did."""
    with rt.db.transaction():
        agent = store.get(rt, name)
        if agent is None or agent.notes.get(transcript.ADDING) or is_paused(rt):
            return ""
        offered = [each.message_id for each in agent.standing.offers if each.turn == turn]
        wanted = [m for each in offered if not (m := find_message(rt, each)).stop_requested]
        if wanted:
            note = " ".join([turn, *(message.id for message in wanted)])
            tracker.record(rt, agent, notes={transcript.ADDING: note})
        return "\n\n".join(prompts.addition(view(rt, message)) for message in wanted)


async def _read(rt: Runtime, seen: Agent) -> None:
    def read() -> None:
        if agent := transcript.catch_up(rt, seen):
            if agent.standing.problem and not agent.notes.get("queue"):
                tracker.record(rt, agent, Trouble(None))
            _flag(rt, agent)

    while True:
        await runner.run(read)
        await asyncio.sleep(_READ_SECONDS)


def _serve(rt: Runtime, seen: Agent, request: Request) -> None:
    agent = store.get(rt, seen.name) or seen
    match request:
        case Prompt(offer) if agent.notes.get("queue"):
            tracker.record(rt, seen, Trouble(_HELD), Declined(offer))
        case Prompt(offer, text=text):
            if why := _queue(rt, seen, text):
                tracker.record(rt, seen, Declined(offer, why))
        case Add(offer, turn=turn):
            if not (agent.standing.turn and agent.standing.turn.id == turn):
                tracker.record(rt, seen, Declined(offer))
            _flag(rt, agent)
        case Command() as command:
            tracker.record(rt, seen, reports.ran(rt, command, reports.Outcome.NEEDS_KEYBOARD))
        case Interrupt():
            # Nothing can end the turn from outside. The callback refuses each further call.
            _flag(rt, agent, is_stopping=True)
            _end(processes.commands_of(seen.seat.process) - agent.standing.background)
        case Halt(message_id, background):
            _end(background)
            with rt.db.transaction():
                notes = (store.get(rt, seen.name) or seen).notes
                if message_id not in notes.get(transcript.ADDING, ""):  # Else it is too late.
                    tracker.record(rt, seen, Halted(message_id, background))


def _queue(rt: Runtime, agent: Agent, text: str) -> str | None:
    """Return why the prompt is not in the queue, if that is certain."""
    contact = agent.seat.contact
    # An upgrade may have removed the file that the running copy came from.
    program = contact["program"] if os.path.exists(contact["program"]) else "codex"
    command = [program, "queue", f"--thread={agent.seat.conversation}", f"--message={text}"]
    home = {"CODEX_HOME": contact["home"] or str(rt.paths.home / ".codex")}
    try:
        done = run_program(rt.settings, rt.environ, command, timeout=15, extra_env=home)
    except ProgramFailed:
        return None
    except RelayError as error:
        return str(error)
    return f"`codex queue` {done.problem()}" if done.code else None


def _end(commands: frozenset[str]) -> None:
    for pid, started in map(str.split, commands):
        if Process(int(pid), float(started)).is_alive():
            end_group(int(pid))


def _flag(rt: Runtime, agent: Agent, *, is_stopping: bool = False) -> None:
    """The callbacks of a tool call do nothing, unless a file names their conversation."""
    flag, turn = (
        rt.paths.state / frames.WATCHED_FOLDER / agent.seat.conversation,
        agent.standing.turn,
    )
    if not turn:
        flag.unlink(missing_ok=True)
    elif is_stopping or any(each.turn == turn.id for each in agent.standing.offers):
        make_private_folder(flag.parent)
        flag.touch()
