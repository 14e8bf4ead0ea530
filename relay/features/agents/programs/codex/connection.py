"""One conversation's connection to Codex's server: JSON-RPC over a WebSocket."""

import asyncio
from itertools import count
from typing import Any

import aiohttp

from relay.features.agents import tracker
from relay.features.agents.events import Event, Prompted
from relay.features.agents.model import Agent
from relay.runtime import Runtime
from relay.system import runner

_CALL_SECONDS = 30
# The one notification that matters and names no conversation.
LIMITS = "account/rateLimits/updated"


class ServerError(Exception):
    """The server answered a call with an error."""


class Connection:
    def __init__(self, rt: Runtime, agent: Agent, socket: aiohttp.ClientWebSocketResponse) -> None:
        self.rt, self.agent, self._socket = rt, agent, socket
        self._numbers = count()
        self._answers: dict[int, asyncio.Future[dict[str, Any]]] = {}
        self.news = asyncio.Queue[dict[str, Any]]()
        # The last turn that relay began, and the turns whose end has been recorded.
        self.begun: Prompted | None = None
        self.ended: set[str] = set()

    async def read(self) -> None:
        conversation = self.agent.seat.conversation
        async for frame in self._socket:
            said = frame.json()
            method, params = said.get("method"), said.get("params") or {}
            if method is None and (answer := self._answers.pop(said.get("id"), None)):
                answer.set_result(said)
            elif method == LIMITS or (
                params.get("threadId") == conversation and not method.lower().endswith("delta")
            ):
                self.news.put_nowait(said)
        raise ConnectionError("it closed the connection")

    async def call(self, method: str, **params: object) -> dict[str, Any]:
        answer = self._answers[number := next(self._numbers)] = asyncio.Future()
        await self._socket.send_json({"id": number, "method": method, "params": params})
        said = await asyncio.wait_for(asyncio.shield(answer), _CALL_SECONDS)
        if "error" in said:
            raise ServerError(said["error"].get("message"))
        return dict(said["result"])

    async def ask(self, method: str, **params: object) -> dict[str, Any]:
        return await self.call(method, threadId=self.agent.seat.conversation, **params)

    async def answer(self, request: object, result: object) -> None:
        await self._socket.send_json({"id": request, "result": result})

    async def record(self, *events: Event, **notes: str) -> Agent | None:
        return await runner.run(tracker.record, self.rt, self.agent, *events, notes=notes)
