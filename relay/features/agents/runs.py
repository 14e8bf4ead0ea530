"""A run: one agent's attempt at one order. It is the only record of who has an order.

Only `STAGES` moves a run. It lasts until the order is answered or stopped, whatever its deadline.
"""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto


class Stage(StrEnum):
    BEGUN = "begun"  # in the running turn
    PARKED = "parked"  # the agent waits for its background work, or for orders that it gave
    OWING = "owing"  # the work has ended with no reply, so the agent is to be reminded
    REMINDED = "reminded"  # in the turn of that reminder
    STALLED = "stalled"
    STOPPING = "stopping"
    OVER = "over"


class Cue(Enum):
    ENDED = auto()  # the turn ended, or the wait did
    WAITS = auto()  # the turn ended, with something left to wait for
    CUT = auto()  # the turn was interrupted or failed, or the agent is gone
    REMINDED = auto()
    RESUMED = auto()  # a prompt that concerns the order began a turn
    STOP = auto()
    CLOSED = auto()  # the order has its result, has been stopped, or is being sent afresh


IN_TURN = (Stage.BEGUN, Stage.REMINDED)
_GOING = (*IN_TURN, Stage.PARKED, Stage.OWING)
STAGES = {
    (Stage.BEGUN, Cue.ENDED): Stage.OWING,
    (Stage.PARKED, Cue.ENDED): Stage.OWING,
    (Stage.OWING, Cue.REMINDED): Stage.REMINDED,
    (Stage.REMINDED, Cue.ENDED): Stage.STALLED,
    **{(stage, Cue.WAITS): Stage.PARKED for stage in IN_TURN},
    **{(stage, Cue.RESUMED): Stage.BEGUN for stage in (Stage.PARKED, Stage.OWING, Stage.STALLED)},
    **{(stage, Cue.CUT): Stage.STALLED for stage in _GOING},
    **{(stage, Cue.STOP): Stage.STOPPING for stage in (*_GOING, Stage.STALLED)},
    **{(stage, Cue.CLOSED): Stage.OVER for stage in (*_GOING, Stage.STALLED, Stage.STOPPING)},
}


@dataclass
class Run:
    """One row of `runs`. `agent` is a name, or the key of the hook whose program has the order."""

    order: str
    attempt: int
    agent: str
    conversation: str = ""
    stage: Stage = Stage.BEGUN
    since: float = 0
    # What showed that it is in this stage, in words for a person.
    proof: str = ""
    # The last turn that worked on it. None if the program has not said that any did.
    turn: str | None = None
    # The work that its turns left running or scheduled.
    background: frozenset[str] = frozenset()
    last_words: str = ""
    id: int | None = None

    def move(self, cue: Cue, proof: str, now: float) -> bool:
        """Return False, and change nothing, if the cue means nothing in this stage."""
        if after := STAGES.get((self.stage, cue)):
            self.stage, self.proof, self.since = after, proof, now
        return after is not None
