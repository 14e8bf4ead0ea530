"""What a feature may do with the envelopes that are on their way to other devices."""

from relay.sync.store import (
    backlog,
    enqueue,
    enqueue_first,
    has_not_left,
    held_before,
    release,
    withdraw,
)

__all__ = [
    "backlog",
    "enqueue",
    "enqueue_first",
    "has_not_left",
    "held_before",
    "release",
    "withdraw",
]
