"""relay's requests, as calls to Codex's server."""

import asyncio
from contextlib import suppress

from pydantic import ValidationError

from relay.features.agents import dispatcher, store
from relay.features.agents.events import (
    Add,
    Command,
    Declined,
    Halt,
    Halted,
    Interrupt,
    Prompt,
    Prompted,
    Source,
)
from relay.features.agents.model import Purpose
from relay.features.agents.programs import reports
from relay.features.agents.programs.codex import commands, dialect
from relay.features.agents.programs.codex.connection import Connection, ServerError
from relay.features.agents.programs.reports import Outcome
from relay.system import runner


async def serve(server: Connection) -> None:
    # A turn that begins while relay's MCP server is starting has no `reply` tool.
    with suppress(ServerError, TimeoutError):
        await server.ask("mcpServerStatus/list", serverName="relay", detail="toolsAndAuthOnly")
    while True:
        match await dispatcher.next_request(server.rt, server.agent):
            case Prompt() | Add() as offer:
                await _give(server, offer)
            case Command() as command:
                await _run(server, command)
            case Interrupt(turn):
                await server.ask("turn/interrupt", turnId=turn)
                await asyncio.sleep(0.2)
            case Halt(message_id) if await _is_past_recall(server, message_id):
                await asyncio.sleep(0.3)
            case Halt(message_id, background):
                for each in background:
                    with suppress(ServerError):  # It has ended by itself.
                        await server.ask("thread/backgroundTerminals/terminate", processId=each)
                await server.record(Halted(message_id, background))


async def _give(server: Connection, offer: Prompt | Add) -> None:
    words = [{"type": "text", "text": offer.text}]
    try:
        if isinstance(offer, Add):
            await server.ask("turn/steer", expectedTurnId=offer.turn, input=words)
        else:
            await _begin(server, offer.message_id, words)
    except ServerError as refusal:
        await server.record(Declined(offer.offer, f"Codex's server said: {refusal}"))


async def _begin(server: Connection, message_id: str, parts: list[dict[str, str]]) -> None:
    mark = dialect.CLIENT_MARK + message_id
    started = await server.ask("turn/start", input=parts, clientUserMessageId=mark)
    server.begun = Prompted(str(started.get("turn", {}).get("id")), Source.RELAY, (message_id,))


async def _run(server: Connection, command: Command) -> None:
    try:
        if command.name in commands.BY_NAME:
            await commands.BY_NAME[command.name](server, command)
        elif parts := await commands.skill_input(server, command):
            await _begin(server, command.message_id, parts)
        else:
            await server.record(reports.ran(server.rt, command, Outcome.UNKNOWN))
    except (ServerError, ValidationError) as refusal:
        await server.record(reports.ran(server.rt, command, Outcome.FAILED, str(refusal)))


async def _is_past_recall(server: Connection, message_id: str) -> bool:
    """The server gives nothing back. What it has will be heard, or dropped with its turn."""
    begun, agent = server.begun, await runner.run(store.get, server.rt, server.agent.name)
    if begun and message_id in begun.subjects and begun.turn not in server.ended:
        return True
    return any(
        each.message_id == message_id and each.purpose in (Purpose.ADD, Purpose.COMMAND)
        for each in (agent.standing.offers if agent else ())
    )
