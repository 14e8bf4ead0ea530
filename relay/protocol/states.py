"""The life of a message, as one table."""

from enum import StrEnum
from typing import NamedTuple

from relay.protocol.header import MessageType


class State(StrEnum):
    WAITING = "WAITING"
    COMPLETED = "COMPLETED"
    FAILED = "FAILED"


class Status(NamedTuple):
    state: State
    detail: str

    def __str__(self) -> str:
        return f"{self.state} {self.detail}"


class Event(StrEnum):
    ACCEPTED = "accepted"
    REFUSED = "refused"
    UNREACHABLE = "unreachable"
    UNCERTAIN = "uncertain"
    DELIVERED = "delivered"
    # The destination acknowledged the envelope, but could not read it.
    SET_ASIDE = "set aside"
    TAKEN = "taken"
    ANSWERED = "answered"
    ANSWERED_FAILED = "answered as failed"
    EXPIRED = "expired"
    CANCELLED = "cancelled"
    # The work on it has ended, or its device is gone for good.
    STOPPED = "stopped"
    RETRIED = "retried"
    # At the destination: the sender's next attempt has arrived.
    RENEWED = "renewed"
    # It entered the turn of another 명령, whose result it shares.
    JOINED = "joined"
    HANDED_OVER = "handed over"


class Activity(StrEnum):
    """What is becoming of an open 명령 that an agent has taken, or that waits for a limited one."""

    WORKING = "working"
    BLOCKED = "blocked"
    LIMITED = "limited"
    STALLED = "stalled"


QUEUED = Status(State.WAITING, "queued")
EXPIRED = Status(State.FAILED, "expired")
CANCELLED = Status(State.FAILED, "cancelled")
ANSWERED = Status(State.COMPLETED, "answered")
ANSWERED_FAILED = Status(State.FAILED, "answered")
JOINED = Status(State.COMPLETED, "joined")
POST_FAILURES = {
    event: Status(State.FAILED, event.value)
    for event in (Event.REFUSED, Event.UNREACHABLE, Event.UNCERTAIN)
}

Table = dict[tuple[Status, Event], Status]


def _table(under_way: State) -> Table:
    """A 명령 stays WAITING once it is under way. Any other type is then COMPLETED."""
    sent, delivered, taken = (Status(under_way, step) for step in ("sent", "delivered", "taken"))
    unposted = list(POST_FAILURES.values())
    rows: list[tuple[list[Status], Event, Status]] = [
        ([QUEUED], Event.ACCEPTED, sent),
        *(([QUEUED], event, failed) for event, failed in POST_FAILURES.items()),
        ([QUEUED, sent], Event.DELIVERED, delivered),
        ([delivered], Event.SET_ASIDE, sent),
        ([QUEUED, sent, delivered], Event.TAKEN, taken),
        ([QUEUED, sent, delivered], Event.EXPIRED, EXPIRED),
        # The destination may grant a cancel just before the deadline passes here.
        ([QUEUED, sent, delivered, EXPIRED, *unposted], Event.CANCELLED, CANCELLED),
        ([EXPIRED, CANCELLED, *unposted], Event.RETRIED, QUEUED),
        ([EXPIRED, CANCELLED], Event.RENEWED, QUEUED),
    ]
    if under_way is State.WAITING:
        # An answer outranks a cancel that it crossed, so that both ends agree on the outcome.
        unanswered = [QUEUED, sent, delivered, taken, EXPIRED, CANCELLED, *unposted]
        rows += [
            ([taken, *unposted], Event.EXPIRED, EXPIRED),
            ([sent, delivered, taken], Event.RENEWED, QUEUED),
            ([taken, EXPIRED], Event.STOPPED, CANCELLED),
            ([taken, EXPIRED], Event.JOINED, JOINED),
            ([QUEUED, sent, delivered, taken, EXPIRED, *unposted], Event.HANDED_OVER, QUEUED),
            (unanswered, Event.ANSWERED, ANSWERED),
            (unanswered, Event.ANSWERED_FAILED, ANSWERED_FAILED),
        ]
    else:
        # The news that it was taken in time may come after the deadline.
        rows.append(([EXPIRED], Event.TAKEN, taken))
    return {(before, event): after for befores, event, after in rows for before in befores}


TRANSITIONS = {
    kind: _table(State.WAITING if kind is MessageType.ORDER else State.COMPLETED)
    for kind in MessageType
}


def advance(kind: MessageType, status: Status, event: Event) -> Status | None:
    """Return the status after `event`, or None if the event is late or repeated."""
    return TRANSITIONS[kind].get((status, event))


def is_open(kind: MessageType, status: Status) -> bool:
    """Whether this is a 명령 that someone still has to deal with."""
    unfinished = status.state is State.WAITING or status in POST_FAILURES.values()
    return kind is MessageType.ORDER and unfinished
