"""Driving Codex through its background server: JSON-RPC over a WebSocket on a Unix socket.

relay subscribes to the conversation as a second client, beside the terminal. On connecting, it
first reads the turns that it has missed.
"""

import asyncio
import os
from contextlib import suppress
from itertools import count
from typing import Any

import aiohttp
from pydantic import Field

from relay import __version__
from relay.features.agents import dispatcher, permissions, prompts, store, tracker
from relay.features.agents.events import (
    Blocked,
    Declined,
    Ended,
    Ending,
    Event,
    Halt,
    Halted,
    Interrupt,
    Prompt,
    Trouble,
    Unblocked,
)
from relay.features.agents.model import Agent
from relay.features.agents.programs import unreadable
from relay.features.agents.programs.codex import ENGINE
from relay.features.questions.api import Call, Choices, MultipleChoice, summarise
from relay.operations.steps import attend as attend_steps
from relay.protocol.lazy import LazyModel
from relay.protocol.pacing import backoff
from relay.runtime import Runtime
from relay.system import runner

_SOCKET = "app-server-control/app-server-control.sock"
_CALL_SECONDS = 30
# A new conversation cannot be subscribed to until its first turn has been written down.
_QUIET_TRIES = 8
_MOST_MISSED = 50
_ENDINGS = {"completed": Ending.FINISHED, "interrupted": Ending.INTERRUPTED}


class _Part(LazyModel):
    text: str = ""


class _Item(LazyModel):
    type: str
    text: str = ""
    content: list[_Part | str] = Field(default_factory=list)

    @property
    def prompt(self) -> str:
        return "".join(part.text for part in self.content if isinstance(part, _Part))


class _Error(LazyModel):
    message: str
    info: Any = Field(None, alias="codexErrorInfo")


class _Turn(LazyModel):
    id: str
    status: str
    items: list[_Item]
    error: _Error | None = None


class _Turns(LazyModel):
    data: list[_Turn]


class _Heard(LazyModel):
    turn: str = Field(alias="turnId")
    item: _Item


class _Terminal(LazyModel):
    id: str = Field(alias="processId")


class _Terminals(LazyModel):
    data: list[_Terminal]


class _Question(MultipleChoice):
    id: str
    is_secret: bool = Field(False, alias="isSecret")


class _Questions(LazyModel):
    questions: list[_Question]


class Refused(Exception):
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
        except* (aiohttp.ClientError, OSError, Refused) as errors:
            failures = 1 if link and link.is_subscribed else failures + 1
            if failures == _QUIET_TRIES:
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
        # The last turn that relay began, and the offer that it was for.
        self._begun: tuple[str, str] | None = None
        # In plan mode, the plan is no part of the last message.
        self._plan = ""
        self.is_subscribed = False

    async def run(self) -> None:
        async with self._group as group:
            group.create_task(self._read())
            hello = {"clientInfo": {"name": "relay", "version": __version__}}
            await self._call("initialize", **hello, capabilities={"experimentalApi": True})
            settings = await self._ask("thread/resume", excludeTurns=True)
            await self._record(Trouble(None), Unblocked("request"), **_reviewer(settings))
            await self._catch_up()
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
            raise Refused(said["error"].get("message"))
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
            turns = _Turns.model_validate(listed).data[::-1]
            ids = [turn.id for turn in turns]
            self._ended = set(ids[: ids.index(last) + 1] if last in ids else ())
            for turn in turns[len(self._ended) :]:
                asked = [item.prompt for item in turn.items if item.type == "userMessage"]
                await self._record(*(prompts.heard(turn.id, text) for text in asked))
                if turn.status != "inProgress":
                    await self._end(turn)
            # An offer that is in no turn and not in the queue was lost with the last connection.
            if all(turn.status != "inProgress" for turn in turns):
                agent, queue = await self._record(), str(await self._ask("thread/queue/list"))
                if agent and (offer := agent.standing.offer) and offer.message_id not in queue:
                    await self._record(Declined(offer.key))

    async def _hear(self, method: str, params: dict[str, Any], request: object) -> None:
        key = f"request {params.get('requestId', request)};"
        match method:
            case "item/completed":
                heard = _Heard.model_validate(params)
                if heard.item.type == "userMessage" and heard.turn not in self._ended:
                    await self._record(prompts.heard(heard.turn, heard.item.prompt))
                elif heard.item.type == "plan":
                    self._plan = heard.item.text
            case "turn/completed":
                if (turn := _Turn.model_validate(params.get("turn"))).id not in self._ended:
                    await self._end(turn)
            case "thread/settings/updated":
                await self._record(**_reviewer(params.get("threadSettings", {})))
            case "item/tool/requestUserInput":
                await self._put_question(key, request, _Questions.model_validate(params).questions)
            case "serverRequest/resolved":
                await self._record(Unblocked(key))
            case _ if method.endswith(("/requestApproval", "/elicitation/request")):
                shown = {k: params[k] for k in ("command", "reason", "message") if params.get(k)}
                what = summarise(self._rt, Call(method.split("/")[1], shown))
                await self._record(Blocked(key, what))

    async def _end(self, turn: _Turn) -> None:
        said = [item.text for item in turn.items if item.type == "agentMessage"]
        ending = _ENDINGS.get(turn.status, Ending.FAILED)
        words = "\n\n".join([*said[-1:], self._plan]) if ending is Ending.FINISHED else ""
        if turn.error and ending is Ending.FAILED:
            ending = Ending.LIMITED if turn.error.info == "usageLimitExceeded" else ending
            words = turn.error.message
        terminals = _Terminals.model_validate(await self._ask("thread/backgroundTerminals/list"))
        ended = Ended(turn.id, ending, words.strip(), frozenset(each.id for each in terminals.data))
        # If its prompt was never heard, a hook of the user's has blocked it.
        begun = self._begun if self._begun and self._begun[0] == turn.id else None
        unheard = [Declined(begun[1], words or "Codex did not take the prompt")] if begun else []
        await self._record(Unblocked(), ended, *unheard, turn=turn.id)
        self._ended.add(turn.id)
        self._plan = ""

    async def _put_question(self, key: str, request: object, questions: list[_Question]) -> None:
        if any(each.is_secret for each in questions):  # The chat is no place for a password.
            await self._record(Blocked(key, "a secret that it has asked for"))
            return
        # The number of a request is used again by a later server, and the turn's id is not.
        agent = await self._record() or self._agent
        turn = agent.standing.turn
        ask = permissions.Ask(f"{key}{turn and turn.id}", Choices(questions))
        await self._record(await runner.run(permissions.blocked, self._rt, agent, ask))

        async def answer() -> None:
            steps = permissions.decide(self._rt, agent.name, ask)
            if (decision := await attend_steps(steps, runner.TASKS)) and decision.allow:
                given = {
                    each.id: {"answers": [decision.answers[each.question]]} for each in questions
                }
                await self._socket.send_json({"id": request, "result": {"answers": given}})

        self._group.create_task(answer())

    # Requests

    async def _serve(self) -> None:
        while True:
            match await dispatcher.next_request(self._rt, self._agent):
                case Prompt(offer, text=text):
                    await self._prompt(offer, text)
                case Interrupt(turn):
                    await self._ask("turn/interrupt", turnId=turn)
                    await asyncio.sleep(0.2)
                case Halt() if await self._is_beginning():
                    await asyncio.sleep(0.2)  # Its turn is beginning, and will be interrupted.
                case Halt(message_id, background):
                    for each in background:
                        with suppress(Refused):  # It has ended by itself.
                            await self._ask("thread/backgroundTerminals/terminate", processId=each)
                    await self._record(Halted(message_id, background))

    async def _prompt(self, offer: str, text: str) -> None:
        try:
            started = await self._ask("turn/start", input=[{"type": "text", "text": text}])
        except Refused as refusal:
            await self._record(Declined(offer, f"Codex's server said: {refusal}"))
        else:
            self._begun = str(started.get("turn", {}).get("id")), offer

    async def _is_beginning(self) -> bool:
        agent = await runner.run(store.get, self._rt, self._agent.name)
        offer = agent and agent.standing.offer
        return bool(offer and self._begun and self._begun[1] == offer.key)


def _reviewer(settings: dict[str, Any]) -> dict[str, str]:
    return {"reviewer": str(settings.get("approvalsReviewer") or "user")}
