"""Which agent gets which ready item. Nothing here reads a file, a clock or the store."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from relay.protocol.addresses import Address


class Availability(Enum):
    IDLE = auto()
    BUSY = auto()
    LIMITED = auto()
    # It takes no work until a person acts: it is not running, is stuck, or its device sleeps.
    AWAY = auto()


@dataclass(frozen=True)
class Candidate:
    """An agent that lists roles."""

    address: Address
    engine: str
    roles: Collection[str]
    availability: Availability
    is_running: bool = True


@dataclass(frozen=True)
class Opening:
    """A ready item. It is either `to` one agent, or for any that has its `role`."""

    id: str
    to: Address | None = None
    role: str = ""
    engine: str = ""
    # For a review, who did the work: an address, or the bare name under which it was claimed.
    authors: Collection[str] = ()

    def suits(self, agent: Candidate) -> bool:
        return self.role in agent.roles and self.engine in ("", agent.engine)

    def is_work_of(self, agent: Candidate) -> bool:
        return str(agent.address) in self.authors or agent.address.agent in self.authors


def match(
    openings: Sequence[Opening], agents: Sequence[Candidate], holders: Collection[Address]
) -> dict[str, Address]:
    """Return who gets each item that can begin now. `holders` have an item in hand.

    `openings` are oldest first. Those for one agent go first, since no other can do them.
    """
    given: dict[str, Address] = {}
    for opening in sorted(openings, key=lambda each: each.to is None):
        choices = [opening.to] if opening.to else _idle_choices(opening, agents)
        if free := [each for each in choices if each not in (*holders, *given.values())]:
            given[opening.id] = free[0]
    return given


def _idle_choices(opening: Opening, agents: Sequence[Candidate]) -> list[Address]:
    suited = [each for each in agents if opening.suits(each)]
    at_hand = [
        each for each in suited if each.availability in (Availability.IDLE, Availability.BUSY)
    ]
    # A review waits for a busy colleague, but not for one that may be gone for hours.
    allowed = [each for each in at_hand if not opening.is_work_of(each)] or at_hand
    idle = [each for each in allowed if each.availability is Availability.IDLE]
    # An agent with more roles is kept for the items that only it can do.
    idle.sort(key=lambda each: (not each.is_running, len(each.roles)))
    return [each.address for each in idle]
