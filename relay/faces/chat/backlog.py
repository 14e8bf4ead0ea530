"""Delaying work until the owner's unread messages have been fetched.

After a sleep or a restart, a cancel, a pause or an edit may wait at Telegram.
"""

import time
from dataclasses import dataclass, field

from relay.faces.chat import listening, updates
from relay.runtime import Runtime
from relay.settings.routing import CHAT_BOT

# Time enough for a network to come back after a sleep. Then Telegram counts as out of reach.
LONGEST_WAIT = 20.0
# How often a delayed caller retries, and the gap after which its timeout starts over.
_AGAIN_SECONDS, _GAP_SECONDS = 1.0, 10.0
_HELD_BACK = "held back"


@dataclass
class _Wait:
    since: float = 0
    asked_at: float = 0
    keys: set[str] = field(default_factory=set)


def holds_back(rt: Runtime, key: str) -> bool:
    """Whether to wait for the chat. If so, the waiters for `key` are woken to ask again."""
    if not rt.in_daemon:
        return False
    wait, now = rt.shared(_Wait, _Wait), time.time()
    is_unread = any(listening.may_have_more(rt, bot) for bot in ("", CHAT_BOT))
    if not is_unread or abs(now - wait.asked_at) > _GAP_SECONDS:
        wait.since = now
    wait.asked_at = now
    if is_held := (is_unread and now - wait.since < LONGEST_WAIT) or updates.any_unhandled(rt):
        wait.keys.add(key)
        rt.db.changes.wake([_HELD_BACK])
    return is_held


async def wake_the_held(rt: Runtime) -> None:
    """The daemon's task that wakes the delayed callers, so that they ask again."""
    wait = rt.shared(_Wait, _Wait)
    with rt.db.signal(_HELD_BACK) as held, rt.db.signal("updates", listening.CHANGED) as changed:
        while True:
            rt.db.changes.wake(wait.keys.copy())
            await held.wait()
            await changed.wait(_AGAIN_SECONDS)
