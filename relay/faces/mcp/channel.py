"""Claude Code's channel: events that the server pushes into the running agent."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from relay.runtime import Runtime

CAPABILITY, METHOD = "claude/channel", "notifications/claude/channel"

Event = dict[str, Any]


@dataclass(frozen=True)
class Channel:
    """`run` pushes events until it is cancelled, and `instructions` explain them to the agent."""

    instructions: str
    run: Callable[[Runtime, Callable[[Event], Awaitable[None]]], Awaitable[None]]
