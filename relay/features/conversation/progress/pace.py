"""Which of a chat's cards may be drawn now. Nothing here does any I/O.

All of them draw on one budget. The less a change matters, the more of that budget it must leave
alone, so that a new order's card and its first steps get through however long the others work.
"""

from collections.abc import Iterable
from typing import NamedTuple

from relay.protocol.pacing import Bucket
from relay.protocol.times import MINUTE
from relay.telegram.limiter import OVERDRAFT

EARLY_SECONDS = 48.0


class Change(NamedTuple):
    """A card that is out of date. Its work is `age` seconds old, and it was drawn `waited` ago."""

    key: str
    is_new: bool
    # How things stand has changed, and not just the steps.
    is_of_state: bool
    age: float
    waited: float
    # It shows work that has ended, or a wait that is over.
    is_correction: bool = False


class _Claim(NamedTuple):
    reserve: int
    spacing: float


def _claim(change: Change) -> _Claim:
    if change.is_new:  # A missing card misleads less than one that is wrong.
        return _Claim(4, 0)
    if change.is_correction:
        return _Claim(-OVERDRAFT, 2)
    if change.is_of_state:
        return _Claim(0, 2)
    if change.age < EARLY_SECONDS and change.waited >= 14:
        return _Claim(8, 14)
    if change.age < 2 * MINUTE or change.waited > 3 * MINUTE:
        return _Claim(30, 9)
    return _Claim(40, 20)


def choose(changes: Iterable[Change], budget: Bucket, now: float) -> list[Change]:
    """Return those that may be drawn now, having spent the budget on them."""
    chosen = []
    for change in sorted(changes, key=lambda each: (_claim(each), -each.waited)):
        reserve, spacing = _claim(change)
        # It has waited less than no time only if the clock has been set back.
        if abs(change.waited) >= spacing and budget.free_at(reserve) <= now:
            budget.spend(now)
            chosen.append(change)
    return chosen
