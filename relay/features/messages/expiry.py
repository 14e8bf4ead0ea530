"""What time does to messages: deadlines pass, and history ages."""

import shutil
import time

from relay.features.messages import departures, store
from relay.features.messages.attachments import folder_of
from relay.protocol.states import Event
from relay.protocol.text import excerpt
from relay.protocol.times import DAY
from relay.runtime import Runtime
from relay.sync.peers import has_been_seen

FILE_DAYS = 30
_BATCH = 500
_DIGEST_LINES = 8
_SETTLED = """
    NOT open AND expires_at IS NULL
    AND id NOT IN (SELECT message_id FROM untaken) AND id NOT IN (SELECT message_id FROM unposted)
"""


def catch_up(rt: Runtime) -> None:
    """Bring the store up to date before a command relies on it.

    A running daemon judges deadlines itself, because it first reads what its peers have sent.
    """
    departures.fail_abandoned(rt)
    if not rt.daemon_is_running():
        expire_overdue(rt, rt.now())


def next_deadline(rt: Runtime) -> float | None:
    deadline: float | None = rt.db.value(
        "SELECT min(expires_at) FROM messages WHERE expires_at IS NOT NULL"
    )
    return deadline


def expire_overdue(rt: Runtime, now: float) -> None:
    # A plain send that is still posting is left to its sender, who must be told the truth.
    overdue = (
        "WHERE expires_at < ? AND id NOT IN (SELECT message_id FROM unposted WHERE queue = 0)"
        f" ORDER BY expires_at LIMIT {_BATCH}"
    )
    while store.select(rt, overdue, (now,)):
        with rt.db.transaction():
            for message in store.select(rt, overdue, (now,)):
                message.apply(Event.EXPIRED, now)
                sent_here = message.origin is None and message.released
                local = message.recipient == rt.settings.here
                message.alert_due = sent_here and (local or has_been_seen(rt.db, message.recipient))
                departures.stop(rt, message)
                store.save(rt, message)


def report_expired(rt: Runtime) -> None:
    """Tell the owner, in one digest, of the messages from here that have expired."""

    expired = store.select(rt, f"WHERE alert_due ORDER BY position LIMIT {_BATCH * 20}")
    if not expired:
        return
    lines = [
        f"{message.id} {message.header(rt.settings.table)} {excerpt(message.text, 40)}"
        for message in expired[:_DIGEST_LINES]
    ]
    if more := len(expired) - len(lines):
        lines.append(f"… and {more} more: `relay history --state FAILED`")
    what = "1 message" if len(expired) == 1 else f"{len(expired)} messages"
    rt.alert(
        f"{what} expired without a result",
        "\n".join([*lines, "", "`relay retry ID` sends one again."]),
        source="relay:messages",
        once=f"expired:{expired[-1].id}:{expired[-1].attempt}",
    )
    with rt.db.transaction():
        for message in expired:
            rt.db.execute("UPDATE messages SET alert_due = 0 WHERE id = ?", (message.id,))


def prune(rt: Runtime) -> None:
    """Remove old history and files. Nothing that is open, untaken or on its way is touched."""
    now = rt.now()
    old = f"SELECT position FROM messages WHERE coalesce(taken_at, sent_at) < ? AND {_SETTLED}"
    cutoff = now - rt.settings.history_days * DAY
    positions = [(row["position"],) for row in rt.db.all(old, (cutoff,))]
    for start in range(0, len(positions), _BATCH):
        with rt.db.transaction():
            for position in positions[start : start + _BATCH]:
                rt.db.execute(f"DELETE FROM messages WHERE position = ? AND {_SETTLED}", position)
    for folder in folder_of(rt, "").glob("*"):
        wanted = rt.db.value(
            f"SELECT coalesce(taken_at, sent_at) >= ? OR NOT ({_SETTLED})"
            " FROM messages WHERE id = ?",
            (now - FILE_DAYS * DAY, folder.name),
        )
        # A send stores its files a moment before it records its message.
        if not wanted and time.time() - folder.stat().st_mtime > DAY:
            shutil.rmtree(folder, ignore_errors=True)
