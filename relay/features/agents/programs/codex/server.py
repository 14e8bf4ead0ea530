"""Driving Codex through its background server, on its Unix socket.

relay subscribes to the conversation as a second client, beside the terminal. On connecting, it
first reads the turns that it has missed.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import aiohttp
from pydantic import ValidationError

from relay import __version__
from relay.features.agents import permissions, tracker
from relay.features.agents.events import (
    Blocked,
    Declined,
    Ending,
    Event,
    Measured,
    Trouble,
    Unblocked,
)
from relay.features.agents.model import Agent
from relay.features.agents.programs import reports, unreadable
from relay.features.agents.programs.codex import (
    ENGINE,
    approvals,
    commands,
    dialect,
    progress,
    requests,
)
from relay.features.agents.programs.codex.connection import LIMITS, Connection, ServerError
from relay.features.questions.api import Choices, Decision, Subject, summarise
from relay.operations.steps import attend as attend_steps
from relay.protocol.pacing import backoff
from relay.runtime import Runtime
from relay.system import runner

_SOCKET = "app-server-control/app-server-control.sock"
# A new conversation cannot be subscribed to until its first turn has been written down.
_QUIET_TRIES = 8
_MOST_MISSED = 50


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
                await (link := Link(Connection(rt, agent, connection))).run()
        except* (aiohttp.ClientError, OSError, ServerError) as errors:
            failures = 1 if link and link.is_subscribed else failures + 1
            if failures >= _QUIET_TRIES:
                problem = (
                    f"Codex's server does not answer ({errors.exceptions[0]}). Start it again."
                )
                await runner.run(tracker.record, rt, agent, Trouble(problem))
        await asyncio.sleep(backoff(failures, first=0.05, longest=5))


class Link:
    """Records what the server says of one conversation, and answers what it asks."""

    def __init__(self, server: Connection) -> None:
        self._server, self._rt, self._agent = server, server.rt, server.agent
        self._ask, self._record = server.ask, server.record
        self._group = asyncio.TaskGroup()
        self._plan = ""
        self._edits: dict[str, approvals.Edit] = {}
        # The items of the running turn that were recorded as steps or words.
        self._shown: set[str] = set()
        self.is_subscribed = False

    async def run(self) -> None:
        async with self._group as group:
            group.create_task(self._server.read())
            hello = {"clientInfo": {"name": "relay", "version": __version__}}
            await self._server.call("initialize", **hello, capabilities={"experimentalApi": True})
            settings = await self._ask("thread/resume", excludeTurns=True)
            # The server repeats the requests that are still open.
            is_waiting = settings.get("thread", {}).get("status", {}).get("activeFlags")
            over = [] if is_waiting else [Unblocked("request")]
            await self._record(*over, reviewer=dialect.reviewer_in(settings))
            await self._catch_up()
            await commands.learn_models(self._server, settings.get("model"))
            await self._record(Trouble(None))
            self.is_subscribed = True
            group.create_task(requests.serve(self._server))
            while True:
                news = await self._server.news.get()
                async with unreadable.reading_on_loop(self._rt, ENGINE, news["method"]):
                    await self._hear(news["method"], news["params"], news.get("id"))

    async def _catch_up(self) -> None:
        agent = await self._record()
        notes = agent.notes if agent else {}
        last = notes.get("turn")
        async with unreadable.reading_on_loop(self._rt, ENGINE, "thread/turns/list"):
            ids = [turn.id for turn in await self._turns(_MOST_MISSED if last else 1, "notLoaded")]
            self._server.ended = set(ids[: ids.index(last) + 1] if last in ids else ())
            # One more, in case a turn has begun between the two calls.
            recent = await self._turns(len(ids) - len(self._server.ended) + bool(last), "full")
            for turn in (missed := [each for each in recent if each.id not in self._server.ended]):
                items = [item.id for item in turn.items]
                if (shown := notes.get("item")) in items:
                    self._shown = set(items[: items.index(shown) + 1])
                for item in turn.items:
                    await self._note(turn.id, item)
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

    async def _turns(self, limit: int, view: str) -> list[dialect.ServerTurn]:
        """Return the latest turns, oldest first."""
        listed = await self._ask("thread/turns/list", limit=limit or 1, itemsView=view)
        return dialect.Turns.model_validate(listed).data[::-1]

    async def _note(self, turn: str, item: dialect.TurnItem) -> None:
        if turn in self._server.ended:
            return
        if heard := item.prompted(turn):
            await self._record(*heard)
        elif item.id not in self._shown and (step := item.progress(self._agent.seat.folder)):
            self._shown.add(item.id)
            await self._record(step, item=item.id)
        self._plan = item.text if item.type == "plan" else self._plan

    async def _hear(self, method: str, params: dict[str, Any], request: object) -> None:
        key = f"request {params.get('requestId', request)};"
        match method:
            case "item/started" | "item/completed":
                news = dialect.ItemNews.model_validate(params)
                if news.item.type == "fileChange":
                    self._edits[news.item.id] = approvals.Edit.model_validate(params["item"])
                # A call is news when it begins, and a message when it is whole.
                if method == "item/completed" or not news.item.type.endswith("Message"):
                    await self._note(news.turn, news.item)
            case "turn/plan/updated":
                await self._record(progress.Plan.model_validate(params).planned())
            case "thread/tokenUsage/updated":
                usage = progress.TokenUsage.model_validate(params.get("tokenUsage"))
                await self._record(usage.measured())
            case _ if method == LIMITS:
                limits = progress.Limits.model_validate(params.get("rateLimits"))
                await self._record(limits.measured())
            case "turn/completed":
                turn = dialect.ServerTurn.model_validate(params.get("turn"))
                if turn.id not in self._server.ended:
                    await self._end(turn)
            case "thread/settings/updated":
                settings = params.get("threadSettings", {})
                model = Measured(model=settings.get("model"))
                await self._record(model, reviewer=dialect.reviewer_in(settings))
            case "item/tool/requestUserInput":
                await self._put_questions(
                    key, request, dialect.AskedQuestions.model_validate(params)
                )
            case approvals.COMMAND:
                use = approvals.of_command(params, self._agent.seat.folder)
                await self._put(key + params["turnId"], request, use, self._decide)
            case approvals.EDIT if edit := await self._edit(params["itemId"]):
                use = approvals.of_edit(params, edit.changes)
                await self._put(key + params["turnId"], request, use, self._decide)
            case "serverRequest/resolved":
                await self._record(Unblocked(key), edit="")
            case _ if call := approvals.at_keyboard(method, params):
                await self._record(Blocked(key, summarise(self._rt, call, self._agent.seat.folder)))

    async def _end(self, turn: dialect.ServerTurn) -> None:
        running = await self._ask("thread/backgroundTerminals/list")
        ended = turn.ended(dialect.Terminals.model_validate(running), self._plan)
        # The turn that relay began counts as its message's, even if its prompt was never heard.
        begun = [own] if (own := self._server.begun) and own.turn == turn.id else []
        if (agent := await self._record(*begun)) is None:
            return
        if ended.ending is Ending.LIMITED:
            ended = replace(ended, resets_at=await self._reset_time(agent))
        settled: list[Event] = [
            *reports.unheard(agent, turn.id),
            *commands.compacted(self._rt, agent, ended),
        ]
        await self._record(Unblocked(), ended, *settled, turn=turn.id)
        self._server.ended.add(turn.id)
        self._edits.clear()
        self._plan, self._shown = "", set()

    async def _reset_time(self, agent: Agent) -> float | None:
        resets_at = reports.last_reset(agent.standing.usage.windows or ())
        if resets_at is None or resets_at < self._rt.now():  # The daemon was away, say.
            with suppress(ServerError, TimeoutError, ValidationError):
                told = (await self._server.call("account/rateLimits/read")).get("rateLimits")
                return reports.last_reset(
                    progress.Limits.model_validate(told).measured().windows or ()
                )
        return resets_at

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
                await self._server.answer(request, await reply(decision))

        self._group.create_task(answer())

    async def _decide(self, decision: Decision) -> object:
        """A denial has no room for words, so they go into the conversation ahead of it."""
        if decision.message:
            content = [{"type": "input_text", "text": decision.message}]
            with suppress(ServerError):
                note = {"type": "message", "role": "user", "content": content}
                await self._ask("thread/inject_items", items=[note])
        return approvals.reply(decision)
