"""What an agent is doing, and what follows for its orders. Nothing here does any I/O.

An agent's program reports its turns through hooks, any of which may go missing, and the daemon
looks at the agent between them. `advance` takes one such event, with the facts that the store
holds, and returns the agent's new standing and what must be done about it.

Each open order that the agent has taken is in one `Stage`, and only `STAGES` moves it on.
"""

from copy import deepcopy
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto

from relay.protocol.times import HOUR, MINUTE

# Codex looks at its queue every ten seconds.
PROOF_SECONDS = 20.0
MOST_OFFERS = 3
# Later messages wait behind one that does not wake the agent, so it is never given up for good.
STALLED_OFFER_SECONDS = 10 * MINUTE
# A hook and the program's own record change at slightly different moments.
SETTLE_SECONDS = 2.0
# Background work may be a server, which never ends.
BACKGROUND_SECONDS = 2 * HOUR


class Phase(StrEnum):
    IDLE = "idle"
    WORKING = "working"
    BLOCKED = "blocked"
    GONE = "gone"


class Stage(StrEnum):
    BEGUN = "begun"  # in the running turn
    REMINDED = "reminded"  # in the running turn, which was prolonged for its reply
    PARKED = "parked"  # the agent waits for background work, or for orders that it gave
    STALLED = "stalled"


class Cue(Enum):
    ENDED = auto()  # the turn ended
    WAITS = auto()  # it ended, with something left to wait for
    CUT = auto()  # it was interrupted, it failed, or it ended unheard
    RESUMED = auto()  # a turn began that brings no new order
    FOLLOWED_UP = auto()  # a turn began with a message in this order's thread
    WAIT_OVER = auto()  # nothing is left that would wake the agent
    FORGOTTEN = auto()  # the agent has gone, or its conversation was cleared


_IN_TURN = (Stage.BEGUN, Stage.REMINDED)
STAGES = {
    (Stage.BEGUN, Cue.ENDED): Stage.REMINDED,
    (Stage.REMINDED, Cue.ENDED): Stage.STALLED,
    **{(stage, Cue.WAITS): Stage.PARKED for stage in _IN_TURN},
    **{(stage, Cue.CUT): Stage.STALLED for stage in _IN_TURN},
    (Stage.PARKED, Cue.RESUMED): Stage.BEGUN,
    (Stage.PARKED, Cue.FOLLOWED_UP): Stage.BEGUN,
    (Stage.STALLED, Cue.FOLLOWED_UP): Stage.BEGUN,
    (Stage.PARKED, Cue.WAIT_OVER): Stage.STALLED,
    **{(stage, Cue.FORGOTTEN): Stage.STALLED for stage in (*_IN_TURN, Stage.PARKED)},
}


@dataclass
class Offer:
    """A message that was put to the agent's program, with no proof yet that a turn began."""

    id: str
    at: float
    count: int = 1
    # When the wait for proof was first seen to be over.
    overdue_since: float | None = None


@dataclass
class Standing:
    phase: Phase = Phase.GONE
    since: float = 0
    turn_began: float = 0
    # What it waits to have approved or answered, by the keys of `Asked`.
    requests: dict[str, str] = field(default_factory=dict)
    orders: dict[str, Stage] = field(default_factory=dict)
    # The message that began the running turn.
    handling: str | None = None
    # The owner's order, while the running turn holds nothing else.
    sole_order: str | None = None
    last_words: str = ""
    has_background: bool = False
    offer: Offer | None = None
    # Since when the program's own record has shown another phase.
    differs_since: float | None = None

    @property
    def in_turn(self) -> bool:
        return self.phase in (Phase.WORKING, Phase.BLOCKED)

    @property
    def orders_in_turn(self) -> list[str]:
        return [order for order, stage in self.orders.items() if stage in _IN_TURN]


@dataclass(frozen=True)
class Facts:
    """`open` holds those of the agent's orders that are open, and its offer if that is untaken."""

    now: float
    open: frozenset[str] = frozenset()
    # Orders that it has taken by a tool during this turn.
    fetched: frozenset[str] = frozenset()
    # Orders that their senders want stopped.
    stopping: frozenset[str] = frozenset()
    # It gave orders whose results it has not had.
    awaits_results: bool = False
    # The next message that may wake it.
    next: str | None = None
    # Its conversation holds the offer, although the prompt hook has not said so.
    offer_was_read: bool = False


# Events


@dataclass(frozen=True)
class Opened:
    """A conversation began, in a new program or in place of one that was cleared."""


@dataclass(frozen=True)
class Offered:
    """The message that a prompt holds. It `is_free` if the agent may still take it."""

    id: str
    is_free: bool
    is_order: bool = False
    by_owner: bool = False
    thread: str | None = None


@dataclass(frozen=True)
class Prompted:
    offered: Offered | None = None


@dataclass(frozen=True)
class Stepping:
    """It is about to call a tool."""


@dataclass(frozen=True)
class Asked:
    key: str
    what: str


@dataclass(frozen=True)
class Answered:
    """The requests whose keys start with this one were allowed or denied."""

    key: str


@dataclass(frozen=True)
class Ended:
    words: str = ""
    has_background: bool = False


@dataclass(frozen=True)
class Cut:
    why: str


@dataclass(frozen=True)
class Left:
    pass


@dataclass(frozen=True)
class Seen:
    """The daemon looked. `phase` is by the program's own record, if that could be read."""

    phase: Phase | None = None
    # Why the turn ended, if the record says that it failed.
    failure: str = ""


Event = Opened | Prompted | Stepping | Asked | Answered | Ended | Cut | Left | Seen


class Act(Enum):
    OFFER = auto()  # put the message to the program
    TAKE = auto()
    REFUSE = auto()  # keep the prompt from the model
    REMIND = auto()  # prolong the turn
    HALT = auto()  # refuse the tool call, and end the turn
    ANSWER = auto()  # close the order with `text`
    STALL = auto()
    SET_ASIDE = auto()  # never offer it again
    CONFIRM_STOP = auto()


@dataclass(frozen=True)
class Effect:
    act: Act
    id: str
    text: str = ""


def advance(standing: Standing, event: Event, facts: Facts) -> tuple[Standing, list[Effect]]:
    change = _Change(deepcopy(standing), facts)
    change.apply(event)
    return change.standing, change.effects


class _Change:
    def __init__(self, standing: Standing, facts: Facts) -> None:
        self.standing, self.facts = standing, facts
        self.effects: list[Effect] = []

    def apply(self, event: Event) -> None:
        standing = self.standing
        self._catch_up()
        if not isinstance(event, Seen):
            standing.differs_since = None
        match event:
            case Opened():
                self._forget(Phase.IDLE, "its conversation was cleared")
            case Left():
                self._forget(Phase.GONE, "it is no longer running")
            case Prompted(offered):
                self._prompted(offered)
            case Stepping():
                self._halt_if_asked()
            case Asked(key, what):
                if not self._halt_if_asked():
                    self._enter(Phase.BLOCKED)
                    standing.requests[key] = what
            case Answered(key) if standing.requests:
                standing.requests = {
                    k: v for k, v in standing.requests.items() if not k.startswith(key)
                }
                self._enter(Phase.BLOCKED if standing.requests else Phase.WORKING)
            case Ended(words, has_background):
                self._ended(words, has_background)
            case Cut(why) if standing.in_turn:
                self._end_turn(Cue.CUT, why)
            case Seen(phase, failure) if standing.phase is not Phase.GONE:
                self._seen(phase, failure)
        self._confirm_stops()

    def _catch_up(self) -> None:
        standing, facts = self.standing, self.facts
        standing.orders = {o: stage for o, stage in standing.orders.items() if o in facts.open}
        if standing.offer and standing.offer.id not in facts.open:
            standing.offer = None
        if standing.in_turn and (fetched := facts.fetched - standing.orders.keys()):
            standing.orders |= dict.fromkeys(sorted(fetched), Stage.BEGUN)
            standing.sole_order = None

    def _prompted(self, offered: Offered | None) -> None:
        standing = self.standing
        if offered:
            if standing.offer and standing.offer.id == offered.id:
                standing.offer = None
            if not offered.is_free or (offered.is_order and standing.orders_in_turn):
                self._do(Act.REFUSE, offered.id)
                return
            self._do(Act.TAKE, offered.id)
        is_sole = offered and offered.is_order and offered.by_owner and not standing.in_turn
        standing.sole_order = offered.id if offered and is_sole else None
        standing.handling = offered.id if offered else None
        standing.last_words = ""
        self._enter(Phase.WORKING)
        if offered and offered.is_order:
            standing.orders[offered.id] = Stage.BEGUN
        elif offered and offered.thread in standing.orders:
            self._cue(Cue.FOLLOWED_UP, only=offered.thread)
        else:
            self._cue(Cue.RESUMED)

    def _halt_if_asked(self) -> bool:
        stopping = [order for order in self.standing.orders_in_turn if order in self.facts.stopping]
        for order in stopping:
            self._do(Act.HALT, order)
        return bool(stopping)

    def _ended(self, words: str, has_background: bool) -> None:
        standing = self.standing
        standing.has_background = has_background
        # What it says after a reminder seldom repeats what it said before.
        if words not in standing.last_words:
            standing.last_words = f"{standing.last_words}\n\n{words}".strip()
        self._confirm_stops(turn_is_over=True)
        if has_background or self.facts.awaits_results:
            self._end_turn(Cue.WAITS)
            return
        if words and (order := standing.sole_order) in standing.orders_in_turn and order:
            self._do(Act.ANSWER, order, words)
            del standing.orders[order]
        self._cue(Cue.ENDED, "its turn ended with no reply")
        if standing.orders_in_turn:
            standing.sole_order = None
            self._enter(Phase.WORKING)
        else:
            self._end_turn(Cue.ENDED)

    def _seen(self, phase: Phase | None, failure: str) -> None:
        standing, now = self.standing, self.facts.now
        if phase in (None, standing.phase):
            standing.differs_since = None
        elif standing.differs_since is None:
            standing.differs_since = now
        elif abs(now - standing.differs_since) >= SETTLE_SECONDS:
            standing.differs_since = None
            if phase is Phase.IDLE:
                self._end_turn(Cue.CUT, failure or "its turn was interrupted")
            elif phase:
                self._enter(phase)
        if standing.phase is Phase.IDLE and standing.differs_since is None:
            in_background = standing.has_background and now - standing.since < BACKGROUND_SECONDS
            if not (in_background or self.facts.awaits_results):
                self._cue(Cue.WAIT_OVER, "what it waited for is over, and it has not replied")
            self._offer()

    def _offer(self) -> None:
        standing, facts = self.standing, self.facts
        if (offer := standing.offer) is None:
            if facts.next:
                standing.offer = Offer(facts.next, facts.now)
                self._do(Act.OFFER, facts.next)
            return
        patience = PROOF_SECONDS if offer.count <= MOST_OFFERS else STALLED_OFFER_SECONDS
        if abs(facts.now - offer.at) < patience or self._set_aside_if_read():
            return
        # The time may have passed in a sleep, which the program has only now woken from too.
        if offer.overdue_since is None:
            offer.overdue_since = facts.now
        if abs(facts.now - offer.overdue_since) < SETTLE_SECONDS:
            return
        if facts.next != offer.id:
            standing.offer = None
            return
        standing.offer = offer = Offer(offer.id, facts.now, offer.count + 1)
        if offer.count == MOST_OFFERS + 1:
            self._do(Act.STALL, offer.id, f"it did not wake after {MOST_OFFERS} offers")
        else:
            self._do(Act.OFFER, offer.id)

    def _set_aside_if_read(self) -> bool:
        """The model may have acted on it, so another offer could have the work done twice."""
        if not (self.standing.offer and self.facts.offer_was_read):
            return False
        why = "it was given this, and its prompt hook did not confirm that"
        self._do(Act.SET_ASIDE, self.standing.offer.id, why)
        self.standing.offer = None
        return True

    def _forget(self, phase: Phase, why: str) -> None:
        self._set_aside_if_read()
        self._end_turn(Cue.FORGOTTEN, why)
        self.standing.offer, self.standing.has_background = None, False
        self._enter(phase)

    def _end_turn(self, cue: Cue, why: str = "") -> None:
        standing = self.standing
        self._confirm_stops(turn_is_over=True)
        self._cue(cue, why)
        standing.handling = standing.sole_order = None
        if offer := standing.offer:
            # The offer may have queued behind this turn. And an agent that works can be woken.
            standing.offer = Offer(offer.id, self.facts.now, min(offer.count, MOST_OFFERS - 1))
        self._enter(Phase.IDLE)

    def _confirm_stops(self, *, turn_is_over: bool = False) -> None:
        for order, stage in list(self.standing.orders.items()):
            if order in self.facts.stopping and (turn_is_over or stage not in _IN_TURN):
                del self.standing.orders[order]
                self._do(Act.CONFIRM_STOP, order)

    def _cue(self, cue: Cue, why: str = "", only: str | None = None) -> None:
        for order, stage in self.standing.orders.items():
            if only in (None, order) and (after := STAGES.get((stage, cue))):
                self.standing.orders[order] = after
                if after is Stage.REMINDED:
                    self._do(Act.REMIND, order)
                elif after is Stage.STALLED:
                    self._do(Act.STALL, order, why)

    def _enter(self, phase: Phase) -> None:
        standing = self.standing
        if phase is not standing.phase:
            if not standing.in_turn:
                standing.turn_began = self.facts.now
            standing.phase, standing.since = phase, self.facts.now
            standing.requests = {}

    def _do(self, act: Act, message_id: str, text: str = "") -> None:
        self.effects.append(Effect(act, message_id, text))
