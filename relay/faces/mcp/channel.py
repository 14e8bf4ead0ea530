"""Claude Code's channel: events that the server pushes into the running agent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from relay.operations.context import Context
from relay.operations.steps import Steps

Event = dict[str, Any]


@dataclass(frozen=True)
class Channel:
    # Explains the events to the agent.
    instructions: str
    # Waits at most so many seconds for events, and updates the set of what has been announced.
    news: Callable[[Context, set[str], float], Steps[list[Event]]]
