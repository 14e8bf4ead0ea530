"""The daemon's side of a holder: greeting a new program, and then serving its conversation."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from relay.features.agents import dispatcher, permissions, store
from relay.features.agents.events import Ended, Ending, Event, Halt, Halted, Interrupt
from relay.features.agents.joining import names
from relay.features.agents.model import Agent
from relay.features.agents.programs.acp import background, calls, host, journal
from relay.features.agents.programs.acp.conversation import is_relays
from relay.features.agents.programs.acp.recorder import (
    ECHO_SECONDS,
    Compose,
    Recorder,
    folder_of,
    lock_of,
)
from relay.features.agents.programs.acp.state import Memo, Outgoing, State
from relay.operations.steps import attend as attend_steps
from relay.runtime import Runtime
from relay.system import runner

T = TypeVar("T")

# Words come in many small lines, which are read together.
_REST_SECONDS = 0.05
# How often the timeouts are checked, while the program has something to do.
_BUSY_SECONDS = 2.0
# A cancellation that overtakes the start of its turn is lost, so it is repeated.
_CANCEL_AGAIN_SECONDS = 0.5


async def greet_all(rt: Runtime) -> None:
    """Let each program that has been started join, even if the last daemon ended half way."""
    greeting: dict[Path, asyncio.Task[None]] = {}
    with rt.db.signal(host.OPENED) as opened:
        async with asyncio.TaskGroup() as group:
            while True:
                greeting = {folder: task for folder, task in greeting.items() if not task.done()}
                for folder in await runner.run(_unjoined, rt) - greeting.keys():
                    greeting[folder] = group.create_task(_keep_linked(rt, folder, None))
                await opened.wait()


async def attend(rt: Runtime, agent: Agent) -> None:
    await _keep_linked(rt, folder_of(rt, agent.seat), agent)


def _unjoined(rt: Runtime) -> set[Path]:
    holders = {folder: journal.live_holder(folder) for folder in journal.folders(rt)}
    return {f for f, process in holders.items() if process and not names.running_as(rt, process)}


async def _keep_linked(rt: Runtime, folder: Path, agent: Agent | None) -> None:
    """A holder that has gone is left to the watcher."""
    while await runner.run(journal.live_holder, folder):
        try:
            await _link(rt, folder, agent)
        except* OSError:
            await asyncio.sleep(0.5)
        else:
            return


async def _link(rt: Runtime, folder: Path, agent: Agent | None) -> None:
    """Return once the program has joined, if it had not. Otherwise go on until cancelled."""
    door = socket.socket(socket.AF_UNIX)

    def close() -> None:
        """A thread may still be sending, and the next link must not begin before that is over."""
        with lock_of(rt, folder):
            door.close()

    try:
        door.settimeout(ECHO_SECONDS)
        await runner.run(lambda: door.connect(journal.address(folder)))
        bell, copy = await asyncio.open_unix_connection(sock=door.dup())
        with closing(copy):
            await _rung(bell, None)
            recorder = await runner.run(Recorder, rt, folder, agent)
            await _Link(rt, folder, recorder, door).run(bell)
    finally:
        runner.TASKS.pool.submit(close)


class _Link:
    def __init__(self, rt: Runtime, folder: Path, recorder: Recorder, door: socket.socket) -> None:
        self._rt, self._folder, self._recorder, self._door = rt, folder, recorder, door

    async def run(self, bell: asyncio.StreamReader) -> None:
        recorder, agent, deciding = self._recorder, self._recorder.agent, set[str]()
        async with asyncio.TaskGroup() as group:
            if agent:
                group.create_task(self._serve(agent))
            while recorder.is_current:
                if await runner.run(self._locked, partial(recorder.settle, self._door)):
                    continue
                asks = await runner.run(self._locked, partial(_asks, recorder.state))
                for ask in asks:
                    if agent and ask.key not in deciding:
                        group.create_task(self._decide(agent, ask))
                deciding = {ask.key for ask in asks}
                await _rung(bell, _BUSY_SECONDS if recorder.state.pending else None)
                await asyncio.sleep(_REST_SECONDS)

    def _locked(self, work: Callable[[], T]) -> T:
        with lock_of(self._rt, self._folder):
            if self._door.fileno() < 0:
                raise ConnectionError("the link has been closed")
            return work()

    async def _decide(self, agent: Agent, ask: permissions.Ask) -> None:
        rt = self._rt
        decision = await attend_steps(permissions.decide(rt, agent.name, ask), runner.TASKS)

        def answer(state: State) -> Outgoing | None:
            # After a denial the model would go on, so a stop leaves the prompt to the cancellation.
            is_stopped = permissions.stopped_in_turn(rt, store.get(rt, agent.name) or agent)
            return None if is_stopped else calls.answer(state, ask.key, decision)

        await self._send(answer)

    async def _serve(self, agent: Agent) -> None:
        drain = partial(self._locked, self._recorder.drain)
        while self._recorder.is_current:
            match await dispatcher.next_request(self._rt, agent, drain):
                case Interrupt(turn):
                    await self._send(partial(_interruption, turn))
                    await asyncio.sleep(_CANCEL_AGAIN_SECONDS)
                case Halt(message_id, work, note=note):
                    await runner.run(background.end, self._folder, work)
                    if note:
                        await self._send(partial(_as_it_is, Outgoing(Memo(note=note))))
                    await self._send(partial(_as_it_is, Halted(message_id, work)))
                case request:
                    await self._send(partial(calls.offer, request=request))

    async def _send(self, compose: Compose) -> None:
        await runner.run(self._locked, partial(self._recorder.send, self._door, compose))


def _asks(state: State) -> list[permissions.Ask]:
    return [
        permissions.Ask(key, each.permission.subject(state.traits.rule_option))
        for key, each in state.asked.items()
        if each.permission and not is_relays(state, each.permission.tool_call)
    ]


async def _rung(bell: asyncio.StreamReader, seconds: float | None) -> None:
    with suppress(TimeoutError):
        if not await asyncio.wait_for(bell.read(1 << 16), seconds):
            raise ConnectionError("the holder has ended")


def _interruption(turn: str, state: State) -> Outgoing | Event:
    if state.turn and state.turn.id == turn:
        return calls.cancel(state, (Ending.INTERRUPTED, ""))
    return Ended(turn, Ending.INTERRUPTED)


def _as_it_is(made: Outgoing | Event, _: State) -> Outgoing | Event:
    return made
