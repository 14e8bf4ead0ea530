"""The SQL of what the chat shows: a record for each card, trouble and watched agent."""

import threading
from dataclasses import asdict
from typing import ClassVar, Self

from relay.protocol.lazy import LazyModel
from relay.runtime import Runtime
from relay.settings.routing import fingerprint
from relay.telegram.post import Post
from relay.telegram.post_queue import Kind, Priority

# The subject of the first is an order's id, and of the second an agent's address.
TROUBLE, WATCH = Kind("trouble", Priority.ANSWER), Kind("watch", Priority.EDIT)
TABLE = "shown"


def lock(rt: Runtime) -> threading.Lock:
    """Whoever reads a record in order to change it holds this. Only the daemon does that."""
    return rt.shared(TABLE, threading.Lock)


def look_of(post: Post) -> str:
    return fingerprint(asdict(post))


class _Record(LazyModel):
    kind: ClassVar[str]
    subject: str

    @classmethod
    def every(cls, rt: Runtime) -> dict[str, Self]:
        rows = rt.db.all("SELECT * FROM shown WHERE kind = ?", (cls.kind,))
        return {row["subject"]: cls.model_validate_json(row["record"]) for row in rows}

    def save(self, rt: Runtime) -> None:
        row = {"kind": self.kind, "subject": self.subject, "record": self.model_dump_json()}
        rt.db.insert(TABLE, row, on_conflict="REPLACE")

    def delete(self, rt: Runtime) -> None:
        rt.db.execute("DELETE FROM shown WHERE kind = ? AND subject = ?", (self.kind, self.subject))


class Drawn(_Record):
    """A card as it was last drawn. `look` and `state` are fingerprints, and empty before that."""

    place: str
    look: str = ""
    state: str = ""
    stage: str = ""
    at: float = 0


class OrderCard(Drawn):
    kind = "card"
    reply_to: int | None = None
    # The words of the order's voice notes, which the owner has not seen.
    spoken: str = ""


class Watch(Drawn):
    """`done` is when the last turn began whose end was shown. News before `since` is old."""

    kind = "watch"
    since: float
    done: float = 0


class TroublePost(_Record):
    """An order's latest trouble. It is kept until the order ends, since the trouble may return."""

    kind = "trouble"
    key: str
    agent: str
    text: str
    refused_at: float = 0
    reply_to: int | None = None
    has_buttons: bool = True
    look: str = ""
    is_choosing: bool = False
    # What the owner has asked for by a tap, in words. Later taps do nothing.
    asked: str = ""


class AgentTrouble(_Record):
    """A limit or a fault of one agent that the owner knows of, and when it last held no order."""

    kind = "agent"
    key: str
    over_at: float | None = None
