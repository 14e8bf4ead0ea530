"""The agents that list roles, as the board's device knows them.

A peer's roster may be old, and its device may have gone to sleep since. So the device is asked
just before one of its agents is given an item.
"""

from collections.abc import Mapping

from relay.errors import RelayError
from relay.features.agents import api as agents
from relay.features.agents.api import Phase, Roster, RosterEntry
from relay.features.board.matching import Availability, Candidate
from relay.operations import dispatch
from relay.operations.context import Context
from relay.protocol.addresses import Address
from relay.protocol.times import MINUTE
from relay.runtime import Runtime
from relay.sync import peers

ANSWER_SECONDS = 45.0
# How long an answer counts for more than the roster that a device last sent of its own accord.
FRESH_SECONDS = 20.0
ASK_AGAIN_SECONDS = 5 * MINUTE


class Staff:
    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._answers: dict[str, tuple[float, Roster]] = {}
        self._silent_since: dict[str, float] = {}
        self._just_answered: set[str] = set()

    def candidates(self, holders: Mapping[Address, bool]) -> list[Candidate]:
        """`holders` says of each agent with an item in hand whether that work is stuck."""
        found = []
        for device, roster in agents.rosters(self._rt).items():
            at, answer = self._answers.get(device, (0, roster))
            is_newer = answer.at > roster.at and abs(self._rt.now() - at) < FRESH_SECONDS
            for entry in (each for each in (answer if is_newer else roster).agents if each.roles):
                address = Address(device, entry.name)
                state = _availability(entry, address in holders)
                if holders.get(address) or not self.is_awake(device):
                    state = Availability.AWAY
                found.append(Candidate(address, entry.engine, entry.roles, state, entry.is_running))
        return found

    def is_awake(self, device: str) -> bool:
        if device == self._rt.settings.here:
            return True
        peer, now = peers.load(self._rt.db, device), self._rt.now()
        since = self._silent_since.get(device, 0)
        is_back = peer.presence is not None and peer.presence.at > since
        return peer.is_awake(now) and (is_back or now - since > ASK_AGAIN_SECONDS)

    def take_confirmed(self) -> set[str]:
        """Return the devices whose agents may be given items now. An answer counts once."""
        confirmed, self._just_answered = self._just_answered, set()
        return confirmed | {self._rt.settings.require_device()}

    async def ask(self, device: str) -> None:
        rt = self._rt
        try:
            roster = await dispatch.serve(
                agents.own_roster, Context(rt), {}, on=device, timeout=ANSWER_SECONDS
            )
        except RelayError:
            self._silent_since[device] = rt.now()
        else:
            self._answers[device] = rt.now(), roster
            self._just_answered.add(device)


def _availability(entry: RosterEntry, has_item: bool) -> Availability:
    if entry.activity == Phase.LIMITED:
        return Availability.LIMITED
    if has_item:
        return Availability.BUSY
    if entry.wants_work:
        return Availability.IDLE
    return Availability.BUSY if entry.is_running and not entry.problem else Availability.AWAY
