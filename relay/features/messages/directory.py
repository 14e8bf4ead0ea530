"""Who is calling, and which agents there are. The feature that runs agents supplies both."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from relay.errors import RelayError, did_you_mean
from relay.feature import Slot
from relay.operations.context import Context, Face
from relay.protocol.addresses import Address, agent_name
from relay.protocol.devices import OWNER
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

    def may_act_as(self, agent: str | None) -> bool:
        """An agent or a hook acts only as itself. A person at a terminal may act as any."""
        return not self.is_program or agent in (None, self.agent)

    def refusal(self, what: str) -> RelayError:
        who = f"the agent {self.agent}" if self.agent else "a hook"
        return RelayError(f"this is {who}, which acts only as itself, so it cannot {what}")


class Directory(Protocol):
    def caller(self, rt: Runtime, variables: Mapping[str, str], pid: int | None) -> Caller | None:
        """Return the running agent inside which the process with these variables runs."""

    def presence(self, rt: Runtime, device: str) -> Mapping[str, bool]:
        """Return a device's known agents, and whether a message for each will be taken up."""


DIRECTORY = Slot[Directory]("directory")


def caller(context: Context) -> Caller:
    """A hook is known by its variables alone, and so is a script that sets RELAY_AGENT."""
    rt, variables = context.rt, context.variables
    for directory in rt.gather(DIRECTORY):
        if found := directory.caller(rt, variables, context.pid):
            return found
    name = variables.get(AGENT_VARIABLE, "").strip()
    return Caller(agent_name(name) if name else None, variables.get(MESSAGE_VARIABLE) or None)


def address(context: Context) -> Address:
    """Return the device that a call really comes from, and the agent there if that is known."""
    return Address(context.remote or context.rt.settings.here or "", caller(context).agent)


def origin(context: Context) -> str:
    """Return the origin of the caller's own words. Only the owner can use the chat and the page."""
    return OWNER.name if context.face in (Face.CHAT, Face.PAGE) else str(address(context))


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
