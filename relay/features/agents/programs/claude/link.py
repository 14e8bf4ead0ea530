"""The daemon's end of the mod's link: HTTP on a Unix socket, so that the mod starts no process.

The mod posts its events to `/event`, numbered, and repeats them until they are accepted. It keeps
one call to `/next` open for the dispatcher's next request, and one to `/decision` for each
permission prompt. A call may be cut short at any point and made again.
"""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from aiohttp import web
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from relay.errors import RelayError
from relay.features.agents import dispatcher, permissions, store, tracker
from relay.features.agents.events import (
    Declined,
    Ended,
    Ending,
    Event,
    Prompted,
    Source,
    Trouble,
    Unblocked,
    Unconfirmed,
)
from relay.features.agents.joining import names
from relay.features.agents.model import Agent
from relay.features.agents.programs import reports, unreadable
from relay.features.agents.programs.claude import dialect
from relay.features.agents.programs.claude.permission import Permission
from relay.operations.steps import attend
from relay.protocol.lazy import LazyModel
from relay.runtime import Runtime
from relay.store.files import disk_error
from relay.system import runner
from relay.system.processes import Process, ancestors, peer_pid

# The mod gives a call ten minutes, and tries again each second while the daemon is away.
HOLD_SECONDS = 300.0
SILENT_SECONDS = 10
_PART = "link to Claude Code"
_LARGEST = 16 << 20


class _Call(LazyModel):
    """`link` is new each time that the mod is loaded."""

    pid: int
    link: str


class _Event(_Call):
    number: int
    name: str
    data: Any


class _Hello(dialect.SessionInfo):
    variables: dict[str, str]
    is_idle: bool
    turn: str | None = None


class _Next(_Call):
    # The number of its last event that was accepted, and the offers that it was given: the last
    # prompt or command, and each addition since.
    accepted: int
    offers: tuple[str, ...] = ()


class _Decision(_Call):
    permission: Permission
    # The number of the event that told of it, which may still be on its way.
    after: int


C = TypeVar("C", bound=_Call)


class Links:
    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._open = Counter[int]()
        self._heard: dict[int, float] = {}
        self._latest: dict[int, _Next] = {}

    @classmethod
    def of(cls, rt: Runtime) -> Self:
        return rt.shared(__name__, lambda: cls(rt))

    async def serve(self, path: str) -> None:
        app = web.Application(client_max_size=_LARGEST)
        app.router.add_post("/event", partial(self._handle, _Event, self._event))
        app.router.add_post("/next", partial(self._handle, _Next, self._next))
        app.router.add_post("/decision", partial(self._handle, _Decision, self._decision))
        server = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01
        )
        await server.setup()
        try:
            await web.UnixSite(server, path).start()
            Path(path).chmod(0o600)  # noqa: ASYNC240 (the socket was made an instant ago)
            await asyncio.Future()
        except OSError as error:
            raise disk_error(Path(path), error) from None
        finally:
            await server.cleanup()

    async def expect(self, agent: Agent, why_silent: Callable[[], str]) -> None:
        """Report trouble for as long as the agent's mod is silent."""
        rt, pid, began = self._rt, agent.seat.process.pid, time.monotonic()
        while True:
            await asyncio.sleep(SILENT_SECONDS / 2)
            silence = time.monotonic() - max(began, self._heard.get(pid, -math.inf))
            if not self._open[pid] and silence >= SILENT_SECONDS:
                await runner.run(lambda: tracker.record(rt, agent, Trouble(why_silent())))

    async def _handle(
        self, model: type[C], work: Callable[[C], Awaitable[object]], request: web.BaseRequest
    ) -> web.Response:
        peer = peer_pid(request.get_extra_info("socket"))
        try:
            call = model.model_validate_json(await request.read())
        except ValidationError:
            raise web.HTTPBadRequest from None
        if not await runner.run(_may_speak_for, peer, call.pid):
            raise web.HTTPForbidden
        self._open[call.pid] += 1
        try:
            async with asyncio.timeout(HOLD_SECONDS):
                return web.Response(body=to_json(await work(call)), content_type="application/json")
        except TimeoutError:
            return web.json_response({"kind": "Again"})
        except RelayError as error:  # The disk is full, say. The mod tries again.
            self._rt.health.failed(_PART, error)
            raise web.HTTPServiceUnavailable from None
        finally:
            self._open[call.pid] -= 1
            self._heard[call.pid] = time.monotonic()

    async def _event(self, call: _Event) -> object:
        await runner.run(lambda: _record(self._rt, _agent_of(self._rt, call), call))
        self._rt.health.succeeded(_PART)
        return {}

    async def _next(self, call: _Next) -> object:
        rt, self._latest[call.pid] = self._rt, call
        agent = await runner.run(_agent_of, rt, call)
        if agent is None or _last_number(agent, call) < call.accepted:
            return {"kind": "Hello"}  # The state folder is new, or was restored.
        if agent.standing.problem:
            await runner.run(tracker.record, rt, agent, Trouble(None))

        def check() -> None:
            # An earlier call does not know of the offers that a later one has been given.
            if (now := store.current(rt, agent)) is None or self._latest[call.pid] is not call:
                raise _Outdated
            if lost := [each.key for each in now.standing.offers if each.key not in call.offers]:
                tracker.record(rt, now, *map(Declined, lost))  # They never reached the mod.

        with suppress(_Outdated):
            request = await dispatcher.next_request(rt, agent, check)
            return {"kind": type(request).__name__, **asdict(request)}
        return {"kind": "Again"}

    async def _decision(self, call: _Decision) -> object:
        decision = None
        with self._rt.db.signal("agents") as changed:
            while (agent := await runner.run(_agent_of, self._rt, call)) and (
                _last_number(agent, call) < call.after
            ):
                await changed.wait()
        if agent:
            steps = permissions.decide(self._rt, agent.name, call.permission.ask())
            decision = await attend(steps, runner.TASKS)
        return {"kind": "Decision", "decision": decision and call.permission.reply(decision)}


class _Outdated(Exception):
    """The program has begun another conversation, or made another call."""


def _may_speak_for(peer: int | None, pid: int) -> bool:
    """Only the program, its parents and its children may. Another agent is none of those."""
    if peer is None or peer == pid:
        return peer == pid
    return any(
        each.pid == high for low, high in ((peer, pid), (pid, peer)) for each in ancestors(low)
    )


def _agent_of(rt: Runtime, call: _Call) -> Agent | None:
    process = Process.find(call.pid)
    return process and names.running_as(rt, process)


def _last_number(agent: Agent, call: _Call) -> int:
    return int(agent.notes["event"]) if agent.notes.get("link") == call.link else 0


def read_unsent(rt: Runtime, agent: Agent, folder: Path) -> None:
    """Record what the mod of a program that has ended left in a file, and remove that."""
    with suppress(OSError, ValidationError):
        left = (folder / f"{agent.seat.process.pid}.json").read_bytes()
        for call in TypeAdapter(list[_Event]).validate_json(left):
            if (now := store.current(rt, agent)) and call.name != "hello":
                _record(rt, now, call)
    unread = {str(each.seat.process.pid) for each in store.running(rt) if each.name != agent.name}
    for file in folder.glob("*.json"):
        if file.stem not in unread:
            file.unlink(missing_ok=True)


def _record(rt: Runtime, agent: Agent | None, call: _Event) -> None:
    events = list[Event]()
    if agent and call.number <= _last_number(agent, call):
        return
    with unreadable.reading(rt, dialect.ENGINE, call.name):
        if call.name == "hello":
            agent, events = _greet(rt, agent, call.link, _Hello.model_validate(call.data))
        elif call.name == "permission" and agent:
            ask = Permission.model_validate(call.data).ask()
            events = [permissions.blocked(rt, agent, ask)]
        elif call.name == "ran":
            end = dialect.CommandEnd.model_validate(call.data)
            events = [reports.ran(rt, end.command, end.outcome, dialect.explained(end.output))]
        elif agent and (event := dialect.event_of(call.name, call.data, agent.seat.folder)):
            events = [event]
    if agent:
        tracker.record(rt, agent, *events, notes={"link": call.link, "event": str(call.number)})


def _greet(
    rt: Runtime, known: Agent | None, link: str, hello: _Hello
) -> tuple[Agent | None, list[Event]]:
    """Join, unless this is the conversation that relay knows. Then settle what may be lost."""
    if known is None or known.seat.conversation != hello.session_id:
        seat = dialect.seat_of(hello, hello.variables)
        return names.join(rt, seat, hello.variables.get("RELAY_AGENT")) if seat else None, []
    standing, events = known.standing, list[Event]()
    if known.notes.get("link") != link:
        events += [Unconfirmed(offer.key) for offer in standing.offers]
    if hello.is_idle and standing.turn:
        events.append(Ended(standing.turn.id, Ending.INTERRUPTED, "", standing.background))
    # A restored store knows nothing of the running turn, nor whose it is.
    if hello.turn and hello.turn != (standing.turn and standing.turn.id):
        events.append(Prompted(hello.turn, Source.KEYBOARD))
    return known, [*events, Unblocked()] if hello.is_idle else events
