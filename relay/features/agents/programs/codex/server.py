"""Driving Codex through its background server: JSON-RPC over a WebSocket on a Unix socket.

relay subscribes to the conversation as a second client, beside the terminal. On connecting, it
first reads the turns that it has missed.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count
from typing import Any

import aiohttp

from relay import __version__
from relay.features.agents import dispatcher, permissions, tracker
from relay.features.agents.events import (
    Blocked,
    Declined,
    Event,
    Halt,
    Halted,
    Interrupt,
    Prompt,
    Prompted,
    Source,
    Trouble,
    Unblocked,
)
from relay.features.agents.model import Agent
from relay.features.agents.programs import unreadable
from relay.features.agents.programs.codex import ENGINE, approvals, dialect
from relay.features.questions.api import Choices, Decision, Subject, summarise
from relay.operations.steps import attend as attend_steps
from relay.protocol.pacing import backoff
from relay.runtime import Runtime
from relay.system import runner

_SOCKET = "app-server-control/app-server-control.sock"
_CALL_SECONDS = 30
# A new conversation cannot be subscribed to until its first turn has been written down.
_QUIET_TRIES = 8
_MOST_MISSED = 50


class ServerError(Exception):
    """The server answered a call with an error."""


async def attend(rt: Runtime, agent: Agent) -> None:
    home = agent.seat.contact["home"] or rt.paths.home / ".codex"
    failures = 0
    while True:
        socket = await runner.run(os.path.realpath, os.path.join(home, _SOCKET))
        link = None
        try:
            async with (
                aiohttp.ClientSession(connector=aiohttp.UnixConnector(socket)) as session,
                session.ws_connect("http://localhost/", max_msg_size=0) as connection,
            ):
                await (link := Link(rt, agent, connection)).run()
        except* (aiohttp.ClientError, OSError, ServerError) as errors:
            failures = 1 if link and link.is_subscribed else failures + 1
            if failures >= _QUIET_TRIES:
                problem = (
                    f"Codex's server does not answer ({errors.exceptions[0]}). Start it again."
                )
                await runner.run(tracker.record, rt, agent, Trouble(problem))
        await asyncio.sleep(backoff(failures, first=0.05, longest=5))


class Link:
    def __init__(self, rt: Runtime, agent: Agent, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._rt, self._agent, self._socket = rt, agent, socket
        self._numbers = count()
        self._answers: dict[int, asyncio.Future[dict[str, Any]]] = {}
        self._news = asyncio.Queue[dict[str, Any]]()
        self._group = asyncio.TaskGroup()
        self._ended: set[str] = set()
        # The last turn that relay began.
        self._begun: Prompted | None = None
        self._plan = ""
        self._edits: dict[str, approvals.Edit] = {}
        self.is_subscribed = False

    async def run(self) -> None:
        async with self._group as group:
            group.create_task(self._read())
            hello = {"clientInfo": {"name": "relay", "version": __version__}}
            await self._call("initialize", **hello, capabilities={"experimentalApi": True})
            settings = await self._ask("thread/resume", excludeTurns=True)
            # The server repeats the requests that are still open.
            is_waiting = settings.get("thread", {}).get("status", {}).get("activeFlags")
            over = [] if is_waiting else [Unblocked("request")]
            await self._record(*over, reviewer=dialect.reviewer_in(settings))
            await self._catch_up()
            await self._record(Trouble(None))
            self.is_subscribed = True
            group.create_task(self._serve())
            while True:
                news = await self._news.get()
                async with unreadable.reading_on_loop(self._rt, ENGINE, news["method"]):
                    await self._hear(news["method"], news["params"], news.get("id"))

    async def _read(self) -> None:
        conversation = self._agent.seat.conversation
        async for frame in self._socket:
            said = frame.json()
            method, params = said.get("method"), said.get("params") or {}
            if method is None and (answer := self._answers.pop(said.get("id"), None)):
                answer.set_result(said)
            elif params.get("threadId") == conversation and not method.lower().endswith("delta"):
                self._news.put_nowait(said)
        raise ConnectionError("it closed the connection")

    async def _call(self, method: str, **params: object) -> dict[str, Any]:
        answer = self._answers[number := next(self._numbers)] = asyncio.Future()
        await self._socket.send_json({"id": number, "method": method, "params": params})
        said = await asyncio.wait_for(asyncio.shield(answer), _CALL_SECONDS)
        if "error" in said:
            raise ServerError(said["error"].get("message"))
        return dict(said["result"])

    async def _ask(self, method: str, **params: object) -> dict[str, Any]:
        return await self._call(method, threadId=self._agent.seat.conversation, **params)

    async def _record(self, *events: Event, **notes: str) -> Agent | None:
        return await runner.run(tracker.record, self._rt, self._agent, *events, notes=notes)

    # Events

    async def _catch_up(self) -> None:
        agent = await self._record()
        last = agent and agent.notes.get("turn")
        async with unreadable.reading_on_loop(self._rt, ENGINE, "thread/turns/list"):
            listed = await self._ask("thread/turns/list", limit=_MOST_MISSED if last else 1)
            turns = dialect.Turns.model_validate(listed).data[::-1]
            ids = [turn.id for turn in turns]
            self._ended = set(ids[: ids.index(last) + 1] if last in ids else ())
            for turn in (missed := turns[len(self._ended) :]):
                await self._record(
                    *(each for item in turn.items for each in item.prompted(turn.id))
                )
                if not turn.is_running:
                    await self._end(turn)
            # An offer that began no turn, and is not in the queue, was lost on its way.
            offer = agent and agent.standing.offer
            if (
                offer
                and not missed
                and offer.message_id not in str(await self._ask("thread/queue/list"))
            ):
                await self._record(Declined(offer.key))

    async def _hear(self, method: str, params: dict[str, Any], request: object) -> None:
        key = f"request {params.get('requestId', request)};"
        match method:
            case "item/completed":
                news = dialect.ItemNews.model_validate(params)
                if news.turn not in self._ended and (heard := news.item.prompted(news.turn)):
                    await self._record(*heard)
                self._plan = news.item.text if news.item.type == "plan" else self._plan
            case "turn/completed":
                turn = dialect.ServerTurn.model_validate(params.get("turn"))
                if turn.id not in self._ended:
                    await self._end(turn)
            case "thread/settings/updated":
                await self._record(reviewer=dialect.reviewer_in(params.get("threadSettings", {})))
            case "item/tool/requestUserInput":
                await self._put_questions(
                    key, request, dialect.AskedQuestions.model_validate(params)
                )
            case "item/started" if params["item"]["type"] == "fileChange":
                begun = approvals.Edit.model_validate(params["item"])
                self._edits[begun.id] = begun
            case approvals.COMMAND:
                use = approvals.of_command(params, self._agent.seat.folder)
                await self._put(key + params["turnId"], request, use, self._decide)
            case approvals.EDIT if edit := await self._edit(params["itemId"]):
                use = approvals.of_edit(params, edit.changes)
                await self._put(key + params["turnId"], request, use, self._decide)
            case "serverRequest/resolved":
                await self._record(Unblocked(key), edit="")
            case _ if call := approvals.at_keyboard(method, params):
                await self._record(Blocked(key, summarise(self._rt, call)))

    async def _end(self, turn: dialect.ServerTurn) -> None:
        running = await self._ask("thread/backgroundTerminals/list")
        ended = turn.ended(dialect.Terminals.model_validate(running), self._plan)
        # The turn that relay began counts as its message's, even if its prompt was never heard.
        begun = [self._begun] if self._begun and self._begun.turn == turn.id else []
        await self._record(*begun, Unblocked(), ended, turn=turn.id)
        self._ended.add(turn.id)
        self._edits.clear()
        self._plan = ""

    async def _edit(self, item: str) -> approvals.Edit | None:
        """On a new connection the server repeats a request, but not the edit that it is about."""
        if edit := self._edits.get(item):
            await self._record(edit=edit.model_dump_json())
        elif (agent := await self._record()) and (stored := agent.notes.get("edit")):
            edit = approvals.Edit.model_validate_json(stored)
        return edit if edit and edit.id == item else None

    async def _put_questions(
        self, key: str, request: object, asked: dialect.AskedQuestions
    ) -> None:
        if any(each.is_secret for each in asked.questions):  # The chat is no place for a password.
            await self._record(Blocked(key, "a secret that it has asked for"))
            return

        async def reply(decision: Decision) -> object:
            return asked.reply(decision)

        await self._put(key + asked.turn, request, Choices(asked.questions), reply)

    async def _put(
        self,
        key: str,
        request: object,
        subject: Subject,
        reply: Callable[[Decision], Awaitable[object]],
    ) -> None:
        """`key` ends in the turn's id, since a later server uses a request's number again."""
        rt, ask = self._rt, permissions.Ask(key, subject)
        await self._record(await runner.run(permissions.blocked, rt, self._agent, ask))

        async def answer() -> None:
            steps = permissions.decide(rt, self._agent.name, ask)
            if decision := await attend_steps(steps, runner.TASKS):
                await self._socket.send_json({"id": request, "result": await reply(decision)})

        self._group.create_task(answer())

    async def _decide(self, decision: Decision) -> object:
        """A denial has no room for words, so they go into the conversation ahead of it."""
        if decision.message:
            content = [{"type": "input_text", "text": decision.message}]
            with suppress(ServerError):
                note = {"type": "message", "role": "user", "content": content}
                await self._ask("thread/inject_items", items=[note])
        return approvals.reply(decision)

    # Requests

    async def _serve(self) -> None:
        # A turn that begins while relay's MCP server is starting has no `reply` tool.
        with suppress(ServerError, TimeoutError):
            await self._ask("mcpServerStatus/list", serverName="relay", detail="toolsAndAuthOnly")
        while True:
            match await dispatcher.next_request(self._rt, self._agent):
                case Prompt() as prompt:
                    await self._prompt(prompt)
                case Interrupt(turn):
                    await self._ask("turn/interrupt", turnId=turn)
                    await asyncio.sleep(0.2)
                case Halt(message_id) if self._is_beginning(message_id):
                    await asyncio.sleep(0.2)  # Its turn is beginning, and will be interrupted.
                case Halt(message_id, background):
                    for each in background:
                        with suppress(ServerError):  # It has ended by itself.
                            await self._ask("thread/backgroundTerminals/terminate", processId=each)
                    await self._record(Halted(message_id, background))

    async def _prompt(self, prompt: Prompt) -> None:
        try:
            started = await self._ask("turn/start", input=[{"type": "text", "text": prompt.text}])
        except ServerError as refusal:
            await self._record(Declined(prompt.offer, f"Codex's server said: {refusal}"))
        else:
            turn = str(started.get("turn", {}).get("id"))
            self._begun = Prompted(turn, Source.RELAY, (prompt.message_id,))

    def _is_beginning(self, message_id: str) -> bool:
        begun = self._begun
        return begun is not None and message_id in begun.subjects and begun.turn not in self._ended
