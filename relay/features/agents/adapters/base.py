"""What relay needs to know of an agent program."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from relay.features.agents.additions import Addition
from relay.features.agents.model import Agent, HookInput, Seat
from relay.features.agents.turns import Seen
from relay.runtime import Runtime

_TAIL_BYTES = 1 << 19


class Arrival(NamedTuple):
    """A program that may join, and the name that its `RELAY_AGENT` asks for."""

    seat: Seat
    wish: str | None


@dataclass(frozen=True)
class Caller:
    """The process that ran one of relay's hooks."""

    parent_pid: int
    variables: Mapping[str, str]


@dataclass(frozen=True)
class Equipment:
    """What an installation gives a program, in the formats that all of them share."""

    hooks: Mapping[str, dict[str, Any]]
    server: dict[str, Any]
    tools: Sequence[str]
    skill: str

    def hooks_in(self, file: Path) -> list[Addition]:
        return [
            Addition(file, ("hooks", event), {"hooks": [hook]}, is_item=True)
            for event, hook in self.hooks.items()
        ]


class Adapter(ABC):
    engine: str
    title: str
    # The hook events that relay asks for.
    events: tuple[str, ...]
    # What it needs on its command line to join at once.
    first_prompt: tuple[str, ...] = ()
    # Whether a hook can end its turn before a tool call. If not, each further call is refused.
    can_be_halted = False
    # Whether its keyboard can answer a permission prompt while the hook for it still runs.
    shows_prompt_during_hook = False
    # What its user must do after an installation.
    next_step: str

    @abstractmethod
    def folder(self, rt: Runtime) -> Path:
        """Return where the program keeps its settings."""

    @abstractmethod
    def additions(self, rt: Runtime, equipment: Equipment) -> list[Addition]:
        """Return what joining needs in the user's files."""

    @abstractmethod
    def locate(self, said: HookInput, caller: Caller, seated: Sequence[Seat]) -> Arrival | None:
        """Find the program that ran a hook. Return None for a headless run."""

    @abstractmethod
    def surrounds(self, seat: Seat, variables: Mapping[str, str]) -> bool:
        """Whether a command or a tool call with this environment comes from that agent."""

    @abstractmethod
    def look(self, agent: Agent) -> Seen:
        """Read the program's own record of whether a turn is running."""

    @abstractmethod
    def wake(self, rt: Runtime, seat: Seat, text: str) -> None:
        """Put a prompt to the program, leaving its keyboard alone, or raise RelayError."""


def transcript_tail(seat: Seat) -> bytes:
    """Return the end of the conversation's JSON Lines, or nothing if they cannot be read."""
    try:
        with open(seat.transcript, "rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            return file.read()
    except (OSError, ValueError):
        return b""
