"""The caller of an operation."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any

from relay.errors import RelayError
from relay.protocol.addresses import Address, agent_name
from relay.protocol.devices import OWNER
from relay.protocol.ids import new_id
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


def _ignore(*_: object) -> None:
    pass


class Face(Enum):
    """The way by which a call came. `OWN` is the command line, Python, and relay itself."""

    OWN = "this device"
    PEER = "another device"
    MCP = "MCP"
    HTTP = "the HTTP API"
    CHAT = "the chat"
    PAGE = "the page"


@dataclass(frozen=True)
class Context:
    """Who is asking, and how to reach them while the operation runs."""

    rt: Runtime
    # Something that the caller should know, though the operation goes on.
    warn: Callable[[str], None] = _ignore
    # Steps done and steps in all, for work that can take a while.
    progress: Callable[[int, int], None] = _ignore
    # Whether the caller has left, and would never see what is now taken for it.
    gone: Callable[[], bool] = lambda: False
    # A line for a person who is watching, ahead of the result.
    tell: Callable[[str], None] = _ignore
    # Puts a question, and whether to hide what is typed. None means that nobody answers.
    ask: Callable[[str, bool], str | None] = lambda question, hidden: None
    # Gives the caller a thing before it is recorded as theirs, and raises if it cannot.
    give: Callable[[Any], None] | None = None
    # Leaves a note with the caller. If this process dies, the repeat of the call gets the `notes`.
    note: Callable[[str], None] = _ignore
    notes: Sequence[str] = ()
    face: Face = Face.OWN
    # HTTP's Idempotency-Key.
    key: str | None = None
    # The caller's own environment, as far as it concerns relay. The daemon's is `rt.environ`.
    variables: Mapping[str, str] = field(default_factory=dict)
    # The caller's process, if it is on this machine. The kernel says so, and not the caller.
    pid: int | None = None
    cwd: Path = Path("/")
    # The device that asks, in a remote call.
    remote: str | None = None
    # Repeating a call under the same id does not repeat a send.
    id: str = field(default_factory=new_id)
    # When the caller began, by the machine's clock.
    started: float = field(default_factory=lambda: time.time())

    def caller(self) -> Caller:
        """A hook is known by its variables alone, and so is a script that sets RELAY_AGENT."""
        for identify in self.rt.gather(lambda feature: feature.caller):
            if found := identify(self.rt, self.variables, self.pid):
                return found
        name = self.variables.get(AGENT_VARIABLE, "").strip()
        handling = self.variables.get(MESSAGE_VARIABLE) or None
        return Caller(agent_name(name) if name else None, handling)

    def address(self) -> Address:
        """Return the device that the call really comes from, and the agent there if known."""
        return Address(self.remote or self.rt.settings.here or "", self.caller().agent)

    def origin(self) -> str:
        """Return the origin of the caller's words. Only the owner can use the chat and the page."""
        return OWNER.name if self.face in (Face.CHAT, Face.PAGE) else str(self.address())

    def locate(self, given: Path) -> Path:
        """Read a path as the caller's shell would: from its folder, or from home after `~`."""
        return self.rt.paths.resolve(given) if given.parts[:1] == ("~",) else self.cwd / given
