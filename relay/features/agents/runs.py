"""A run: one agent's attempt at one order. It is the only record of who has an order.

Only `STAGES` moves a run. It lasts until the order is answered or stopped, whatever its deadline.
"""

from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto

from relay.features.agents.trail import Trail


class Stage(StrEnum):
    BEGUN = "begun"  # in the running turn
    PARKED = "parked"  # the agent waits for its background work, or for orders that it gave
    OWING = "owing"  # the work has ended with no reply, so the agent is to be reminded
    REMINDED = "reminded"  # in the turn of that reminder
    LIMITED = "limited"  # it waits for a usage limit to lift
    DUE = "due"  # it was cut short, and the agent is to be told to go on
    STALLED = "stalled"
    STOPPING = "stopping"
    OVER = "over"


class Cue(Enum):
    ENDED = auto()  # the turn ended, or the wait did
    WAITS = auto()  # the turn ended, with something left to wait for
    CUT = auto()  # the turn was interrupted or failed, or the agent is gone
    REMINDED = auto()
    PROMPTED = auto()  # a prompt to do it, or to go on with it, began a turn
    WOKEN = auto()  # something that it may have waited for began a turn
    LIMITED = auto()
    PUT_OFF = auto()  # the turn failed, for a cause that may pass
    RESTARTED = auto()  # the program crashed, and relay starts it again unasked
    GO_ON = auto()
    HAND_OVER = auto()
    KEPT = auto()  # its hand-over is called off
    STOP = auto()
    CLOSED = auto()  # the order has its result, has been stopped or handed over, or is sent afresh


IN_TURN = (Stage.BEGUN, Stage.REMINDED)
_WAITING = (Stage.PARKED, Stage.OWING, Stage.LIMITED, Stage.DUE)
_GOING = (*IN_TURN, *_WAITING)
STUCK = (Stage.STALLED, Stage.LIMITED)
_TABLE: list[tuple[tuple[Stage, ...], Cue, Stage]] = [
    ((Stage.BEGUN, Stage.PARKED), Cue.ENDED, Stage.OWING),
    ((Stage.OWING,), Cue.REMINDED, Stage.REMINDED),
    ((Stage.REMINDED,), Cue.ENDED, Stage.STALLED),
    (IN_TURN, Cue.WAITS, Stage.PARKED),
    ((*_WAITING, Stage.STALLED), Cue.PROMPTED, Stage.BEGUN),
    ((Stage.PARKED, Stage.OWING, Stage.LIMITED), Cue.WOKEN, Stage.BEGUN),
    ((*IN_TURN, Stage.DUE), Cue.LIMITED, Stage.LIMITED),
    (IN_TURN, Cue.PUT_OFF, Stage.DUE),
    ((*_GOING, Stage.STALLED), Cue.RESTARTED, Stage.DUE),
    (STUCK, Cue.GO_ON, Stage.DUE),
    (_GOING, Cue.CUT, Stage.STALLED),
    (STUCK, Cue.HAND_OVER, Stage.STOPPING),
    ((Stage.STOPPING,), Cue.KEPT, Stage.STALLED),
    ((*_GOING, Stage.STALLED), Cue.STOP, Stage.STOPPING),
    ((*_GOING, Stage.STALLED, Stage.STOPPING), Cue.CLOSED, Stage.OVER),
]
STAGES = {(before, cue): after for befores, cue, after in _TABLE for before in befores}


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
    trail: Trail = field(default_factory=Trail)
    # How many times in a row its service was unavailable.
    tries: int = 0
    # relay has started its agent again unasked, which it does only once.
    was_restarted: bool = False
    # It came back with a backup, so the order may have been finished or handed over since.
    was_restored: bool = False
    # The address that gets the order once this run has stopped.
    heir: str | None = None
    id: int | None = None

    def move(self, cue: Cue, proof: str, now: float) -> bool:
        """Return False, and change nothing, if the cue means nothing in this stage."""
        if after := STAGES.get((self.stage, cue)):
            self.stage, self.proof, self.since = after, proof, now
        return after is not None
