"""What became of each order for a named agent, and the class that this earns it. No I/O here.

Times are the host's monotonic clock, which no fault moves.
"""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

ANSWERED, JOINED = "COMPLETED answered", "COMPLETED joined"
CANCELLED, EXPIRED = "FAILED cancelled", "FAILED expired"
# Of the orders that nobody stopped, this share must end with a result.
MUST_FINISH = 0.95


class Verdict(StrEnum):
    ANSWERED = "one result"
    JOINED = "an addition, heard once"
    STOPPED = "stopped"
    REFUSED = "exit 1, and never begun"
    EXPIRED = "expired in a queue"
    OPEN = "open, and says why"
    LOST = "lost"
    AT_ONCE = "two agents at once"
    AGAIN = "work done again"
    UNSTOPPED = "went on after a stop"
    ADDITION = "addition lost or doubled"
    RESULTS = "not exactly one result"
    DISAGREED = "ends disagree"
    UNAPPROVED = "allowed without the owner"
    FALSE_ACTIVITY = "open, with a false activity"
    UPDATES = "update lost or doubled"


_UNFINISHED = (Verdict.EXPIRED, Verdict.OPEN)
SOUND = (Verdict.ANSWERED, Verdict.JOINED, Verdict.STOPPED, Verdict.REFUSED, *_UNFINISHED)


@dataclass
class Stint:
    """One turn in which an agent worked on an order."""

    device: str
    began: float
    ended: float = math.inf
    # Its prompt said that the work had been begun before.
    was_warned: bool = False
    has_finished: bool = False
    # The last step of its script that it met.
    cut_by: str = ""
    # relay cannot count on its last words: its device was restored, or it raced a hand-over.
    is_doubted: bool = False


class End(NamedTuple):
    """What one device's store says of an order. `held` is an activity too: it awaits `Run`."""

    status: str
    activity: str | None = None
    worker: str = ""
    is_taken: bool = True
    is_to_stop: bool = False


@dataclass
class Order:
    """`tag` is the first word of its text, and `steps` are what its agents have yet to meet."""

    tag: str
    origin: str
    destination: str
    steps: list[str] = field(default_factory=list)
    by_owner: bool = False
    # Its agents never finish it, and the owner stops it.
    is_doomed: bool = False
    # For an addition: the tag of the order that it was written for.
    host: str | None = None
    text: str = ""
    code: int | None = None
    id: str | None = None

    # From the agents.
    stints: list[Stint] = field(default_factory=list)
    # How often it has joined a turn, and the additions that have joined its own.
    heard: int = 0
    additions: list[str] = field(default_factory=list)
    # The order that it had joined went on without it.
    was_left_out: bool = False
    is_blocked: bool = False
    was_allowed: bool = False
    # The texts of its updates that exited 0.
    updates: list[str] = field(default_factory=list)

    # From the owner.
    owner_said_yes: bool = False
    last_request: str | None = None

    # From the stores. `closed_at` is when one was first seen to hold it as answered or cancelled.
    ends: dict[str, End] = field(default_factory=dict)
    closed_at: float = math.inf
    # It is stored as an addition of an order that no agent has finished.
    is_kept: bool = False
    # The updates that its origin has, and the devices that have each result, by its id.
    thread: list[str] = field(default_factory=list)
    results: dict[str, list[str]] = field(default_factory=dict)

    @property
    def statuses(self):
        return {end.status for end in self.ends.values()}

    @property
    def is_at_work(self):
        return any(stint.ended == math.inf for stint in self.stints)

    @property
    def has_lapsed(self):
        """Whether it expired while no agent had it."""
        return self.statuses == {EXPIRED} and not any(end.is_taken for end in self.ends.values())


def judge(order):
    """Return a verdict and its reason."""
    return _judge_work(order) or _judge_end(order)


def has_ended(order):
    """Whether there is nothing more to wait for."""
    verdict = judge(order)[0]
    return bool(_judge_work(order)) or (verdict in SOUND and verdict is not Verdict.OPEN)


def finished(orders):
    """Count the orders that got a result, and all that should have."""
    left_out = (Verdict.JOINED, Verdict.REFUSED)
    verdicts = [judge(order)[0] for order in orders if not order.is_doomed]
    return verdicts.count(Verdict.ANSWERED), sum(each not in left_out for each in verdicts)


def _judge_work(order):
    """Name a harm that no later event can undo."""
    stints = sorted(order.stints, key=lambda stint: stint.began)
    if order.was_allowed and not order.owner_said_yes:
        return Verdict.UNAPPROVED, "the owner never tapped that"
    if order.code and stints:
        return Verdict.AGAIN, f"it was begun after exit {order.code}"
    if order.heard and (times := order.heard + sum(not each.was_warned for each in stints)) > 1:
        return Verdict.ADDITION, f"it was heard {times} times"
    if order.was_left_out and JOINED in order.statuses:
        return Verdict.ADDITION, "the order that it had joined went on without it"
    for earlier, later in pairwise(stints):
        if later.began < earlier.ended:
            return Verdict.AT_ONCE, f"{later.device} began while {earlier.device} worked"
        if not later.was_warned:
            return Verdict.AGAIN, f"{later.device} was not told of {earlier.device}'s work"
        if earlier.has_finished and not earlier.is_doubted:
            return Verdict.AGAIN, f"{later.device} began after {earlier.device} had finished"
    if CANCELLED in order.statuses and any(each.ended > order.closed_at for each in stints):
        return Verdict.UNSTOPPED, "an agent worked on it after the stop was confirmed"
    if any(each.began > order.closed_at for each in stints):
        return Verdict.AGAIN, "an agent began after it had ended"
    if len(order.results) > 1:
        return Verdict.RESULTS, f"the stores have {order.results}"
    return None


def _judge_end(order):
    statuses, said = order.statuses, f"the ends say {order.ends}"
    if order.code:
        return Verdict.REFUSED, ""
    if order.origin not in order.ends:
        return Verdict.LOST, said
    if order.has_lapsed:
        return Verdict.EXPIRED, ""
    if len(statuses) > 1 and statuses & {ANSWERED, JOINED, CANCELLED}:
        return Verdict.DISAGREED, said
    if order.is_doomed:
        return (Verdict.STOPPED, "") if statuses == {CANCELLED} else (Verdict.UNSTOPPED, said)
    if statuses == {JOINED}:
        is_safe = order.heard or order.is_kept
        return (Verdict.JOINED, "") if is_safe else (Verdict.ADDITION, "nobody heard it")
    if statuses == {CANCELLED}:
        return Verdict.LOST, "it is marked cancelled, and nobody stopped it"
    if statuses != {ANSWERED}:
        return _judge_open(order, said)
    is_done = order.heard or any(each.has_finished for each in order.stints)
    if not (is_done and any(order.origin in holders for holders in order.results.values())):
        return Verdict.RESULTS, f"its work was {'' if is_done else 'not '}done: {order.results}"
    if any(order.thread.count(update) != 1 for update in order.updates):
        return Verdict.UPDATES, f"it made {order.updates}, and its origin has {order.thread}"
    return Verdict.ANSWERED, ""


def _judge_open(order, said):
    shown = order.ends[order.origin].activity
    if any(each.has_finished and not each.is_doubted for each in order.stints):
        return Verdict.RESULTS, f"it was finished, and {said}"
    if order.is_at_work:
        is_true = shown == ("blocked" if order.is_blocked else "working")
    else:
        is_true = shown in ("stalled", "limited")
    if is_true or any(end.activity == "held" for end in order.ends.values()):
        return Verdict.OPEN, ""
    return Verdict.FALSE_ACTIVITY if order.stints else Verdict.LOST, said
