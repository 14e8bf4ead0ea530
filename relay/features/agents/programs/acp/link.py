"""The daemon's side of a holder: greeting a new program, and then serving its conversation."""

import asyncio
import socket
from contextlib import suppress
from functools import partial
from pathlib import Path

from relay.features.agents import dispatcher, permissions, store
from relay.features.agents.events import Ended, Ending, Event, Halt, Halted, Interrupt
from relay.features.agents.joining import names
from relay.features.agents.model import Agent
from relay.features.agents.programs.acp import calls, host, journal
from relay.features.agents.programs.acp.conversation import is_relays
from relay.features.agents.programs.acp.recorder import ECHO_SECONDS, Compose, Recorder, folder_of
from relay.features.agents.programs.acp.state import Memo, Outgoing, State
from relay.operations.steps import attend as attend_steps
from relay.runtime import Runtime
from relay.system import runner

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
            link = _Link(rt, await runner.run(Recorder, rt, folder, agent))
            await link.run(await runner.run(journal.address, folder))
        except* OSError:
            await asyncio.sleep(0.5)
        else:
            return


class _Link:
    def __init__(self, rt: Runtime, recorder: Recorder) -> None:
        self._rt, self._recorder = rt, recorder
        self._door = socket.socket(socket.AF_UNIX)
        self._group = asyncio.TaskGroup()
        self._deciding: set[str] = set()

    async def run(self, address: str) -> None:
        """Return once the program has joined, if it had not. Otherwise go on until cancelled."""
        recorder, door = self._recorder, self._door
        try:
            door.settimeout(ECHO_SECONDS)
            await runner.run(door.connect, address)
            bell, own = await asyncio.open_unix_connection(sock=door.dup())
            try:
                await _rung(bell, None)
                async with self._group:
                    if recorder.agent:
                        self._group.create_task(self._serve(recorder.agent))
                    await self._listen(bell)
            finally:
                own.close()
        finally:
            # A thread may still be sending, and the next link must not begin before that is over.
            runner.TASKS.pool.submit(self._close)

    def _close(self) -> None:
        with self._recorder.lock():
            self._recorder.is_current = False
            self._door.close()

    async def _listen(self, bell: asyncio.StreamReader) -> None:
        recorder, state = self._recorder, self._recorder.state
        while True:
            while await runner.run(recorder.settle, self._door):
                pass
            if not recorder.is_current:
                return
            asks = await runner.run(self._asks)
            for ask in asks:
                if recorder.agent and ask.key not in self._deciding:
                    self._group.create_task(self._decide(recorder.agent, ask))
            self._deciding = {ask.key for ask in asks}
            await _rung(bell, _BUSY_SECONDS if state.pending else None)
            await asyncio.sleep(_REST_SECONDS)

    def _asks(self) -> list[permissions.Ask]:
        with self._recorder.lock():
            state = self._recorder.state
            return [
                permissions.Ask(key, each.permission.subject(state.traits.rule_option))
                for key, each in state.asked.items()
                if each.permission and not is_relays(state, each.permission.tool_call)
            ]

    async def _decide(self, agent: Agent, ask: permissions.Ask) -> None:
        rt = self._rt
        decision = await attend_steps(permissions.decide(rt, agent.name, ask), runner.TASKS)

        def answer(state: State) -> Outgoing | None:
            # After a denial the model would go on, so a stop leaves the prompt to the cancellation.
            is_stopped = permissions.stopped_in_turn(rt, store.get(rt, agent.name) or agent)
            return None if is_stopped else calls.answer(state, ask.key, decision)

        await self._send(answer)

    async def _serve(self, agent: Agent) -> None:
        while self._recorder.is_current:
            match await dispatcher.next_request(self._rt, agent, self._recorder.settle_offers):
                case Interrupt(turn):
                    await self._send(partial(_interruption, turn))
                    await asyncio.sleep(_CANCEL_AGAIN_SECONDS)
                case Halt(message_id, background, note=note):
                    if note:
                        await self._send(partial(_as_it_is, Outgoing(Memo(note=note))))
                    await self._send(partial(_as_it_is, Halted(message_id, background)))
                case request:
                    await self._send(partial(calls.offer, request=request))

    async def _send(self, compose: Compose) -> None:
        await runner.run(self._recorder.send, self._door, compose)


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
