"""Notifications in the chat's outbox: singly while the allowance lasts, then as digests.

A push waits there from the moment its notification is committed. Its subject is that
notification's position in the log.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from relay.errors import RelayError
from relay.features.notifications import store, wording
from relay.features.notifications.channels import Chat
from relay.runtime import Runtime
from relay.telegram import outbox
from relay.telegram.courier import Courier
from relay.telegram.limiter import Limiter
from relay.telegram.outbox import Batch, Entry, Kind, Priority, Turn
from relay.telegram.post import Post


@dataclass(frozen=True)
class Outcome:
    """Where one push stands. `problem` says why it failed."""

    state: Literal["pushed", "failed", "queued"]
    problem: str | None = None
    will_retry: bool = False


PUSHED = Outcome("pushed")
QUEUED = Outcome("queued", will_retry=True)


class _Push(Kind):
    def compose(self, rt: Runtime, turn: Turn) -> Batch:
        """Word the oldest push, or a digest if more wait than may go."""
        entries = turn.waiting if len(turn.waiting) > turn.allowed else turn.waiting[:1]
        positions = [int(entry.subject) for entry in entries]
        gravest = store.gravest(rt.db, positions, wording.DIGEST_TITLES)
        shown, count = list(gravest.values()), len(entries)
        text = wording.push_text(shown[0]) if count == 1 else wording.digest_text(shown, count)
        post = Post(text, silent=wording.is_silent(shown, rt.settings, rt.now()))
        return Batch(post, entries, about=[str(position) for position in gravest])

    def refused(self, rt: Runtime, entries: Sequence[Entry], error: RelayError) -> None:
        positions = [int(entry.subject) for entry in entries]
        store.note_refusal(rt.db, f"telegram{entries[0].place}", positions, str(error))


PUSH = _Push("push", Priority.PUSH, part="notifications")


def enqueue(rt: Runtime, chat: Chat, positions: list[int]) -> Outcome | None:
    """Record pushes, inside a transaction. Return their outcome if they clearly have to wait."""
    outbox.add_all(rt, PUSH, map(str, positions), chat.place)
    limiter = outbox.limiter(rt, chat.route)
    allowed = limiter.allowed(PUSH.priority, time.time())
    # In a storm the daemon sends the digests, so that producers do not all stop for each one.
    if not allowed or (rt.in_daemon and outbox.holds_more_than(rt, allowed, PUSH, chat.place)):
        return _waiting(limiter)
    return None


def deliver(rt: Runtime, chat: Chat, position: int) -> Outcome:
    """Send one push now if the allowance permits, after or along with those before it."""
    Courier(rt, [PUSH]).hurry(PUSH, str(position), chat.place)
    return outcome(rt, chat, position)


def outcome(rt: Runtime, chat: Chat, position: int) -> Outcome:
    """Return where a push stands now."""
    if outbox.is_waiting(rt, PUSH, str(position), chat.place):
        return _waiting(outbox.limiter(rt, chat.route))
    problem = store.refusal(rt.db, chat.key, position)
    return Outcome("failed", problem) if problem else PUSHED


def _waiting(limiter: Limiter) -> Outcome:
    return Outcome("failed", limiter.problem, will_retry=True) if limiter.problem else QUEUED
