"""Who is calling, and which agents there are. The feature that runs agents supplies both."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from relay.errors import did_you_mean
from relay.feature import Slot
from relay.operations.context import Context
from relay.protocol.addresses import Address, agent_name
from relay.runtime import Runtime

AGENT_VARIABLE, MESSAGE_VARIABLE = "RELAY_AGENT", "RELAY_MESSAGE_ID"


@dataclass(frozen=True)
class Caller:
    """The agent that calls, and the id of the message that it or a hook has in hand."""

    agent: str | None = None
    handling: str | None = None

    @property
    def is_program(self) -> bool:
        return bool(self.agent or self.handling)


class Directory(Protocol):
    def caller(self, rt: Runtime, variables: Mapping[str, str]) -> Caller | None:
        """Return the running agent whose environment this is."""

    def presence(self, rt: Runtime, device: str) -> Mapping[str, bool]:
        """Return a device's known agents, and whether a message for each will be taken up."""


DIRECTORY = Slot[Directory]("directory")


def caller(context: Context) -> Caller:
    """A hook is known by its variables alone, and so is a script that sets RELAY_AGENT."""
    rt, variables = context.rt, context.variables
    for directory in rt.gather(DIRECTORY):
        if found := directory.caller(rt, variables):
            return found
    name = variables.get(AGENT_VARIABLE, "").strip()
    return Caller(agent_name(name) if name else None, variables.get(MESSAGE_VARIABLE) or None)


def absence(rt: Runtime, address: Address) -> str | None:
    """Say so if an address names an agent that is not known to run."""
    if address.agent is None:
        return None
    known: dict[str, bool] = {}
    for directory in rt.gather(DIRECTORY):
        known |= directory.presence(rt, address.device)
    if known.get(address.agent):
        return None
    hint = "" if address.agent in known else did_you_mean(address.agent, known)
    return f"{address} is not running, so the message waits for it.{hint} See `relay agents`."
