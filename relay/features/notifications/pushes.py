"""Getting notifications into Telegram: singly while the allowance lasts, then as digests.

A push is a row from the moment its notification is committed, and whoever holds the chat's lock
sends it. So a crash or a lost answer can repeat a push, and nothing can drop one unreported.
"""

import time
from dataclasses import dataclass
from typing import Literal

from relay.errors import RelayError
from relay.features.notifications import wording
from relay.features.notifications.channels import Channels, Chat
from relay.features.notifications.pace import Pace
from relay.features.notifications.store import from_row
from relay.runtime import Runtime
from relay.store.database import Database
from relay.store.locks import FileLock
from relay.system.logs import log
from relay.telegram.failures import Flooded, Refused

TURN_SECONDS = 1.0
PART = "notifications"

_WAITING = "FROM pushes WHERE channel = :channel AND position <= :last"
# The gravest first, so that no storm can hide a critical notification.
_DIGEST = f"""
SELECT * FROM notifications WHERE position IN (
    SELECT position FROM notifications WHERE position IN (SELECT position {_WAITING})
    ORDER BY severity != 'critical', severity != 'alert', position LIMIT {wording.DIGEST_TITLES}
) ORDER BY severity != 'critical', severity != 'alert', position
"""


@dataclass(frozen=True)
class Outcome:
    """Where one push stands. `problem` says why it failed."""

    state: Literal["pushed", "failed", "queued"]
    problem: str | None = None
    will_retry: bool = False


PUSHED = Outcome("pushed")
QUEUED = Outcome("queued", will_retry=True)


def enqueue(rt: Runtime, chat: Chat, positions: list[int]) -> Outcome | None:
    """Record pushes, inside a transaction. Return their outcome if they clearly have to wait."""
    rt.db.insert_all("pushes", "channel, position", [(chat.key, each) for each in positions])
    pace = _pace(rt.db, chat)
    allowed = pace.allowed(time.time())
    # In a storm the daemon sends the digests, so that producers do not all stop for each one.
    beyond = "SELECT 1 FROM pushes WHERE channel = ? LIMIT 1 OFFSET ?"
    if not allowed or (rt.in_daemon and rt.db.value(beyond, (chat.key, allowed))):
        return _waiting(pace)
    return None


def deliver(rt: Runtime, chat: Chat, position: int) -> Outcome:
    """Send one push now if the allowance permits, after or along with those before it."""
    lock = _lock(rt, chat)
    if lock.acquire(TURN_SECONDS):
        try:
            while _is_waiting(rt.db, chat, position) and _send_next(rt, chat):
                pass
        finally:
            lock.release()
    return outcome(rt.db, chat, position)


def outcome(db: Database, chat: Chat, position: int) -> Outcome:
    """Return where a push stands now."""
    if _is_waiting(db, chat, position):
        return _waiting(_pace(db, chat))
    sql = "SELECT problem FROM refused_pushes WHERE channel = ? AND position = ?"
    problem = db.value(sql, (chat.key, position))
    return Outcome("failed", problem) if problem else PUSHED


def send_due(rt: Runtime) -> float | None:
    """Send what may go now. Return the seconds until the next try, or None if nothing waits."""
    tries, problem = [], None
    for key in distinct_channels(rt.db, "pushes"):
        try:
            chat = Channels.of(rt.settings).find(key)
        except RelayError as error:  # The settings have changed, and may change back.
            problem = f"pushes to {key} are waiting: {error}"
            continue
        assert isinstance(chat, Chat)
        if chat.key != key:
            rt.db.execute(
                "UPDATE OR REPLACE pushes SET channel = ? WHERE channel = ?", (chat.key, key)
            )
        with _lock(rt, chat):
            if _pace(rt.db, chat).next_try() <= time.time():
                _send_next(rt, chat)
        pace = _pace(rt.db, chat)
        problem = problem or (pace.problem and f"pushes to {key} are waiting: {pace.problem}")
        tries.append(pace.next_try())
    if problem:
        rt.health.failed(PART, problem)
    else:
        rt.health.succeeded(PART)
    return max(0, min(tries) - time.time()) if tries else None


def distinct_channels(db: Database, table: Literal["pushes", "web_entries"]) -> list[str]:
    """List a table's channels with one seek each, however many rows they have."""
    keys = [""]
    while key := db.value(f"SELECT min(channel) FROM {table} WHERE channel > ?", keys[-1:]):
        keys.append(key)
    return keys[1:]


def _send_next(rt: Runtime, chat: Chat) -> bool:
    """Send the oldest push, or a digest if more wait than may go. Return whether to go on."""
    db, pace = rt.db, _pace(rt.db, chat)
    allowed = pace.allowed(time.time())
    count, first, last = db.all(
        "SELECT count(*), min(position), max(position) FROM pushes WHERE channel = ?", (chat.key,)
    )[0].values()
    if not allowed or not count:
        return False
    if count <= allowed:
        count, last = 1, first
    batch = {"channel": chat.key, "last": last}
    shown = [from_row(row) for row in db.all(_DIGEST, batch)]
    text = wording.push_text(shown[0]) if count == 1 else wording.digest_text(shown, count)
    silent = wording.is_silent(shown, rt.settings, rt.now())
    thread = {"message_thread_id": chat.thread} if chat.thread else {}
    # Saved first, so that whoever comes during a slow call sees the allowance as it is.
    pace = pace.spent(time.time())
    pace.save(db)
    refusal = None
    try:
        rt.poster.send_text(chat.route, text, silent=silent, **thread)
    except Flooded as flood:
        pace.flooded(time.time(), flood.seconds).save(db)
        return False
    except Refused as error:
        refusal = str(error)
        log.warning("push.refused", channel=chat.key, count=count, problem=refusal)
    except RelayError as error:
        pace.failed(time.time(), str(error)).save(db)
        return False
    with db.transaction():
        if refusal:
            sql = f"INSERT INTO refused_pushes SELECT channel, position, :problem {_WAITING}"
            db.execute(sql, batch | {"problem": refusal})
        db.execute(f"DELETE {_WAITING}", batch)
        pace.answered().save(db)
    return True


def _waiting(pace: Pace) -> Outcome:
    return Outcome("failed", pace.problem, will_retry=True) if pace.problem else QUEUED


def _is_waiting(db: Database, chat: Chat, position: int) -> bool:
    sql = "SELECT 1 FROM pushes WHERE channel = ? AND position = ?"
    return bool(db.value(sql, (chat.key, position)))


def _pace(db: Database, chat: Chat) -> Pace:
    return Pace.load(db, chat.route.chat_id, time.time())


def _lock(rt: Runtime, chat: Chat) -> FileLock:
    return FileLock(rt.paths.state / "pushing" / str(chat.route.chat_id))
