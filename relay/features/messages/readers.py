"""Handing arrived messages to their readers: `recv`, hooks and MCP."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from relay.errors import StoreError
from relay.features.messages import store
from relay.features.messages.events import announce
from relay.features.messages.model import Message
from relay.frames import READER_LOCK
from relay.protocol.header import MessageType
from relay.protocol.states import Event
from relay.runtime import Runtime
from relay.store.locks import FileLock, is_held

_RECEIPT = "taken-"


@dataclass(frozen=True)
class Untaken:
    """A message that waits here. `position` grows with each arrival."""

    message: Message
    position: int
    claimed_by: str | None


@dataclass(frozen=True)
class Arrival:
    """Enough of a waiting message to decide who should hear of it."""

    position: int
    type: str
    sender: str


def make_untaken(rt: Runtime, message: Message, *, ready: bool = True) -> None:
    """Mark a message as delivered here, and line it up for its readers. The caller saves it."""
    now = rt.now()
    message.arrived, message.delivered_at = message.attempt, now
    message.apply(Event.DELIVERED, now)
    # One that looks overdue stays hidden from readers, and expires once the time is confirmed.
    if message.status.detail == "delivered":
        row = {"message_id": message.id, "origin": message.origin, "ready": ready}
        rt.db.insert("untaken", row, on_conflict="IGNORE")


def next_untaken(
    rt: Runtime,
    *,
    types: Collection[MessageType] = (),
    senders: Collection[str] = (),
    after: int = 0,
) -> Untaken | None:
    """Return the oldest message that may be handed over, changing nothing.

    One whose files are still on their way holds back those that came after it from its device.
    """
    filters = "".join(
        f" AND {column} IN ({', '.join('?' * len(values))})"
        for column, values in (("type", types), ("sender", senders))
        if values
    )
    row = rt.db.one(
        "SELECT messages.*, u.position AS turn, claimed_by"
        " FROM untaken u CROSS JOIN messages ON id = u.message_id"
        f" WHERE u.position > ? AND (expires_at IS NULL OR expires_at >= ?) {filters}"
        " AND NOT EXISTS (SELECT 1 FROM untaken w INDEXED BY untaken_unready"
        "  WHERE NOT w.ready AND w.position <= u.position AND w.origin IS u.origin)"
        " ORDER BY u.position LIMIT 1",
        (after, rt.now(), *map(str, types), *senders),
    )
    return Untaken(Message.from_row(row), row["turn"], row["claimed_by"]) if row else None


def arrivals(rt: Runtime, *, for_hooks: bool = False) -> list[Arrival]:
    """List the waiting messages that should wake an agent, oldest first."""
    rows = rt.db.all(
        "SELECT u.position, type, sender FROM untaken u CROSS JOIN messages ON id = message_id"
        " WHERE ready AND NOT backlog AND NOT (? AND hook_failed) ORDER BY u.position",
        (for_hooks,),
    )
    return [Arrival(**row) for row in rows]


def untaken_at(rt: Runtime, position: int) -> Untaken | None:
    """Return the message in this place of the queue, if it may be handed over."""
    found = next_untaken(rt, after=position - 1)
    return found if found and found.position == position else None


def is_being_read(rt: Runtime, message_id: str) -> bool:
    """Whether a live reader has claimed this message, or one has left a receipt for it."""
    reader = rt.db.value("SELECT claimed_by FROM untaken WHERE message_id = ?", (message_id,))
    claimed = reader is not None and is_held(rt.paths.locks / f"{READER_LOCK}{reader}")
    return claimed or _receipt(rt, message_id).exists()


def is_downloading(rt: Runtime, message_id: str) -> bool:
    return bool(rt.db.value("SELECT NOT ready FROM untaken WHERE message_id = ?", (message_id,)))


def take(rt: Runtime, message_id: str) -> None:
    """Record that someone here has the message, and tell its origin. A repeat does nothing."""
    try:
        _record_taking(rt, message_id)
    except StoreError as error:
        # The reader has it already, so it must not come again. An empty file fits on a full disk.
        try:
            _receipt(rt, message_id).touch(0o600)
        except OSError:
            raise error from None


def record_receipts(rt: Runtime) -> None:
    """Commit what was taken while the store could not be written, if it can be now."""
    for path in rt.paths.state.glob(f"{_RECEIPT}*"):
        with suppress(StoreError):
            _record_taking(rt, path.name.removeprefix(_RECEIPT))
            path.unlink(missing_ok=True)


def _receipt(rt: Runtime, message_id: str) -> Path:
    return rt.paths.state / f"{_RECEIPT}{message_id}"


def _record_taking(rt: Runtime, message_id: str) -> None:
    with rt.db.transaction():
        if rt.db.execute("DELETE FROM untaken WHERE message_id = ?", (message_id,)):
            with store.editing(rt, message_id) as message:
                message.taken_at = rt.now()
                message.apply(Event.TAKEN, message.taken_at)
                announce(rt, message, "taken")


class Reader:
    """Claims a message, so that no other reader gets it while this one writes it out.

    End each claim with `take` or `give_back`. If the reader dies first, the claim is void.
    """

    def __init__(self, rt: Runtime, reader_id: str) -> None:
        self._rt, self._id = rt, reader_id
        self._lock = FileLock(rt.paths.locks / f"{READER_LOCK}{reader_id}")

    def __enter__(self) -> Self:
        record_receipts(self._rt)
        # A launcher holds this lock itself, which serves as well.
        self._lock.acquire(timeout=0)
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def claim(self, waiting: Untaken) -> bool:
        """Try to claim a message that was found waiting."""
        message_id = waiting.message.id
        if waiting.claimed_by == self._id:
            if _receipt(self._rt, message_id).exists():
                return False
        elif is_being_read(self._rt, message_id):
            return False
        sql = "UPDATE untaken SET claimed_by = ? WHERE position = ? AND claimed_by IS ?"
        return bool(self._rt.db.execute(sql, (self._id, waiting.position, waiting.claimed_by)))

    def claim_next(
        self, types: Collection[MessageType] = (), senders: Collection[str] = ()
    ) -> Message | None:
        """Claim the oldest message that matches and that no other reader has."""
        after = 0
        while found := next_untaken(self._rt, types=types, senders=senders, after=after):
            if self.claim(found):
                return found.message
            after = found.position
        return None

    def give_back(self, message_id: str, *, hook_failed: bool = False) -> None:
        """Leave a claimed message for others. After `hook_failed`, hooks pass over it."""
        self._rt.db.execute(
            "UPDATE untaken SET claimed_by = NULL, hook_failed = max(hook_failed, ?)"
            " WHERE message_id = ? AND claimed_by = ?",
            (hook_failed, message_id, self._id),
        )
