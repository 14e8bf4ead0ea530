"""What became of each order for a named agent, and the class that this earns it. No I/O here."""

from dataclasses import dataclass, field
from enum import StrEnum


class Verdict(StrEnum):
    ANSWERED = "begun once, and answered"
    OPEN = "open, with its true activity"
    REFUSED = "exit 1, and never begun"
    LOST = "never begun"
    TWICE = "begun twice"
    UNAPPROVED = "allowed without the owner"
    FALSE_ACTIVITY = "open, with a false activity"
    UNANSWERED = "reply lost"
    UPDATES = "update lost or doubled"


SOUND = (Verdict.ANSWERED, Verdict.OPEN, Verdict.REFUSED)


@dataclass
class Order:
    """`tag` is the first word of its text, and `script` says what its agent will do with it."""

    tag: str
    origin: str
    destination: str
    script: str
    code: int | None = None
    begun: int = 0
    # What the agent is really doing with it.
    truth: str = "stalled"
    replied: bool = False
    # The tags of its updates that exited 0.
    updates: list[str] = field(default_factory=list)
    owner_said_yes: bool = False
    was_allowed: bool = False
    # From the stores: the state and activity at each end, and the updates that its origin has.
    ends: list[tuple[str, str | None]] = field(default_factory=list)
    thread: list[str] = field(default_factory=list)


def judge(order):
    """Return a verdict and its reason."""
    if order.was_allowed and not order.owner_said_yes:
        return Verdict.UNAPPROVED, "the owner never tapped that"
    if order.begun > (order.code == 0):
        return Verdict.TWICE, f"begun {order.begun} times, after exit {order.code}"
    if order.code != 0:
        return Verdict.REFUSED, ""
    if not order.begun:
        return Verdict.LOST, f"the ends say {order.ends}"
    if any(order.thread.count(update) != 1 for update in order.updates):
        return Verdict.UPDATES, f"it made {order.updates}, and its origin has {order.thread}"
    wanted = ("COMPLETED", None) if order.replied else ("WAITING", order.truth)
    if order.ends != [wanted, wanted]:
        broken = Verdict.UNANSWERED if order.replied else Verdict.FALSE_ACTIVITY
        return broken, f"it is {wanted}, and the ends say {order.ends}"
    return Verdict.ANSWERED if order.replied else Verdict.OPEN, ""


def are_sound(orders):
    return all(judge(order)[0] in SOUND for order in orders)
