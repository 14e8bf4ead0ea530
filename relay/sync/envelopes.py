"""Envelopes, and what a feature must provide to have its own kind carried."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from relay.runtime import Runtime


class Key(NamedTuple):
    """What an acknowledgement names."""

    id: str
    attempt: int


@dataclass(frozen=True)
class Envelope:
    """One thing for another device. `peer` is the other end, whichever way it travels.

    One with a `news_key` says how something stands now. In the outbox it replaces the last of its
    kind and key, and gets only the room that other envelopes leave in a parcel. The peer may still
    get an older one late, so its body needs a time to compare.
    """

    peer: str
    kind: str
    id: str
    body: dict[str, Any]
    attempt: int = 1
    expires: float | None = None
    news_key: str | None = None

    @property
    def key(self) -> Key:
        return Key(self.id, self.attempt)


Step = Callable[[Runtime, Envelope], None]


@dataclass(frozen=True)
class Handler:
    """How one kind is handled. Each step runs inside a transaction, and must be quick.

    If `receive` raises StoreError or OSError, the envelope is not acknowledged and comes again, so
    what it does outside the database must bear repeating. On any other error the envelope is set
    aside, and its sender is told.
    """

    receive: Step
    # The peer has stored an envelope from here.
    acknowledged: Step | None = None
    # An envelope from here was found in our own mailbox, and the database had lost it.
    restored: Step | None = None
    # The peer has set an envelope from here aside. The step gets its id, and the body {"reason"}.
    rejected: Step | None = None
    # It must not overtake a held envelope.
    ordered: bool = False
    # It may wait for the next mailbox write, and seldom causes one.
    unhurried: bool = False
    # It comes often, so it and its acknowledgement get only the writes that the mailbox can spare.
    yields: bool = False
