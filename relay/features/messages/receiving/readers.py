"""Handing arrived messages to their readers: `recv`, hooks and MCP.

A reader claims a message, writes it out, and only then takes it. The claim lasts as long as the
reader's lock, so a reader that dies half way leaves the message for the next.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Self

from relay.errors import StoreError
from relay.faces.chat import backlog
from relay.features.messages import store
from relay.features.messages.holding import brake, holds
from relay.features.messages.lines import feedback
from relay.features.messages.model import Message
from relay.features.messages.orders.events import announce
from relay.features.messages.receiving import untaken
from relay.features.messages.receiving.untaken import Selection, Untaken
from relay.frames import READER_LOCK
from relay.protocol.devices import OWNER
from relay.protocol.header import MessageType
from relay.protocol.ids import new_id
from relay.runtime import Runtime
from relay.store.locks import FileLock, is_held

# An empty file of this name and an id says that the message was taken while the disk was full.
_MARK = "taken-"
_WAITING = "waiting-"


def make_untaken(rt: Runtime, message: Message, *, ready: bool = True) -> None:
    """Line up a message that has arrived for its readers. The caller saves it."""
    # One that looks overdue stays hidden from readers, and expires once the time is confirmed.
    if message.status.detail == "delivered" and not holds.get(rt, message.id):
        untaken.add_untaken(rt, message, ready=ready, held=brake.holds(rt, message))


def each_untaken(rt: Runtime, selection: Selection, after: int = 0) -> Iterator[Untaken]:
    """Yield the messages that may be handed over, oldest first, changing nothing."""
    while found := untaken.next_untaken(rt, selection, after):
        if selection.waking and found.message.by_owner and backlog.holds_back(rt, "untaken"):
            return
        after = found.position
        yield found


def find_untaken(rt: Runtime, message_id: str) -> Untaken | None:
    """Return this message, if it may be handed over."""
    place = untaken.place_in_queue(rt, message_id)
    if place is None:
        return None
    found = untaken.next_untaken(rt, Selection(agent=place["agent"]), place["position"] - 1)
    return found if found and found.message.id == message_id else None


def is_being_read(rt: Runtime, message_id: str) -> bool:
    """Whether a live reader has claimed this message, or took it and could not record that."""
    place = untaken.place_in_queue(rt, message_id)
    by = place and place["claimed_by"]
    claimed = by and (by.startswith(store.AGENTS_CLAIM) or is_held(_lock_path(rt, by)))
    return bool(claimed) or _mark(rt, message_id).exists()


def waiting_for(rt: Runtime, selection: Selection) -> AbstractContextManager[object]:
    """Hold it while a reader waits, so that the chat knows where plain text would be taken."""
    takes_orders = MessageType.ORDER in selection.types
    from_owner = OWNER.name in (selection.senders or [OWNER.name])
    if selection.unaddressed and takes_orders and from_owner:
        return FileLock(rt.paths.locks / f"{_WAITING}{new_id()}")
    return nullcontext()


def is_reader_waiting(rt: Runtime) -> bool:
    """Whether a reader or a channel would take an order of the owner's that names no agent."""
    return any(map(is_held, rt.paths.locks.glob(f"{_WAITING}*")))


def is_downloading(rt: Runtime, message_id: str) -> bool:
    place = untaken.place_in_queue(rt, message_id)
    return place is not None and not place["ready"]


def take(rt: Runtime, message_id: str) -> None:
    """Record that someone here has the message, and tell its sender. A repeat does nothing."""
    try:
        _record_taking(rt, message_id)
    except StoreError as error:
        # The reader has it already, so it must not come again. An empty file fits on a full disk.
        try:
            _mark(rt, message_id).touch(0o600)
        except OSError:
            raise error from None


def record_marks(rt: Runtime) -> None:
    """Commit what was taken while the store could not be written, if it can be now."""
    for path in rt.paths.state.glob(f"{_MARK}*"):
        with suppress(StoreError):
            _record_taking(rt, path.name.removeprefix(_MARK))
            path.unlink(missing_ok=True)


class Claimant:
    """One reader's hold on messages. End each claim with `take` or `give_back`."""

    def __init__(self, rt: Runtime, claimant_id: str) -> None:
        self._rt, self._id = rt, claimant_id
        self._lock = FileLock(_lock_path(rt, claimant_id))

    @classmethod
    def lasting(cls, rt: Runtime, agent: str) -> Self:
        """Return a named agent's claimant. It has no lock, since a prompt outlives the daemon."""
        return cls(rt, store.AGENTS_CLAIM + agent)

    def __enter__(self) -> Self:
        record_marks(self._rt)
        # If this fails, the caller's launcher holds the lock, which keeps the claims alive too.
        self._lock.acquire(timeout=0)
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def claim(self, waiting: Untaken) -> bool:
        """Try to claim a message that was found waiting."""
        rt, message_id = self._rt, waiting.message.id
        ours = waiting.claimed_by == self._id and not _mark(rt, message_id).exists()
        return (ours or not is_being_read(rt, message_id)) and untaken.claim(rt, waiting, self._id)

    def claim_next(self, selection: Selection) -> Message | None:
        """Claim the oldest message that matches and that no other reader has."""
        free = (found for found in each_untaken(self._rt, selection) if self.claim(found))
        return next((found.message for found in free), None)

    def give_back(self, message_id: str, *, hook_failed: bool = False) -> None:
        """Leave a claimed message for others. After `hook_failed`, hooks pass over it."""
        untaken.unclaim(self._rt, message_id, self._id, hook_failed=hook_failed)


def _lock_path(rt: Runtime, claimant_id: str) -> Path:
    return rt.paths.locks / f"{READER_LOCK}{claimant_id}"


def _mark(rt: Runtime, message_id: str) -> Path:
    return rt.paths.state / f"{_MARK}{message_id}"


def _record_taking(rt: Runtime, message_id: str) -> None:
    with rt.db.transaction():
        if untaken.remove_untaken(rt, message_id):
            with store.editing(rt, message_id) as message:
                message.take(rt.now())
                announce(rt, message, "taken")
                feedback.react(rt, message)
