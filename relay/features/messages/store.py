"""The SQL of `messages`, which holds every message that this device knows of.

Two queues refer to it: `unposted`, the plain sends that wait for Telegram, and `untaken`, which
has a module of its own in `receiving`.
"""

import json
import re
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from relay.errors import RelayError
from relay.features.messages import pending_files
from relay.features.messages.model import Message
from relay.protocol.header import Header
from relay.protocol.ids import new_id
from relay.protocol.language import phrase
from relay.protocol.text import normalized
from relay.runtime import Runtime
from relay.store.database import MOST_COUNTED, Row

_FIXED = ("id", "sender", "type", "text", "fingerprint", "key", "recorded_at")
# The key that a change to any message for or from an agent touches.
OF_AGENTS = "messages of agents"
_BATCH = 500
# The device of a message's origin, or `owner`.
ORIGIN_DEVICE = "substr(origin, 1, instr(origin || '/', '/') - 1)"
# A 명령, sent after a time, that ended badly other than by a cancel, and is not dealt with.
_FAILED = """
    state = 'FAILED' AND sent_at > ? AND type = '명령' AND NOT open AND NOT superseded
    AND detail != 'cancelled' AND dealt_with IS NULL
"""
# The claim of a named agent is this and its name.
AGENTS_CLAIM = "agent:"
# While a message is on offer to an agent, only its program can say whether the work has begun.
_NOT_ON_OFFER = f"""
    NOT EXISTS (SELECT 1 FROM untaken WHERE message_id = id AND claimed_by GLOB '{AGENTS_CLAIM}*')
"""
# Nothing more is expected of it.
_SETTLED = """
    NOT open AND expires_at IS NULL
    AND id NOT IN (SELECT message_id FROM untaken) AND id NOT IN (SELECT message_id FROM unposted)
    AND id NOT IN (SELECT subject FROM posts WHERE kind = 'line')
"""


# One message


def get(rt: Runtime, message_id: str | None) -> Message | None:
    return _first(rt, "WHERE id = ?", message_id)


def find(rt: Runtime, prefix: str) -> Message:
    """Return the one message whose id starts with `prefix`, or say why there is not one."""
    start = prefix.strip().lower()
    found = []
    if re.fullmatch("[0-9a-f]{1,16}", start):
        found = select(rt, "WHERE id >= ? AND id < ? LIMIT 4", start, start + "g")
    if not found:
        raise RelayError(
            phrase(
                "no message here has an id that starts with {start!r}. `relay history` "
                "lists the ids.",
                start=prefix[:40],
            )
        )
    if len(found) > 1:
        ids = ", ".join(message.id for message in found)
        raise RelayError(
            phrase(
                "several ids start with {start!r}: {ids}. Give more of it.", start=start, ids=ids
            )
        )
    return found[0]


def add(rt: Runtime, message: Message, *, mirror: bool = True) -> None:
    """Store a new message, and unless told not to, `mirror` it in its pending file."""
    rt.db.insert("messages", message.to_row() | {"recorded_at": time.time()})
    _touch(rt, message)
    if mirror:
        pending_files.mirror(rt, message)


def save(rt: Runtime, message: Message) -> None:
    """Store the changes to a message that was read in this same transaction."""
    row = {name: value for name, value in message.to_row().items() if name not in _FIXED}
    assignments = ", ".join(f"{name} = ?" for name in row)
    rt.db.execute(f"UPDATE messages SET {assignments} WHERE id = ?", (*row.values(), message.id))
    _touch(rt, message)
    pending_files.mirror(rt, message)


def save_text(rt: Runtime, message: Message) -> None:
    """Store an edit, and make a reader that saw the old text but has not claimed it read again."""
    sql = "UPDATE messages SET text = ?, fingerprint = ? WHERE id = ?"
    rt.db.execute(sql, (message.text, message.fingerprint, message.id))
    # No lock has this name, so later readers treat the claim as expired.
    rt.db.execute("UPDATE untaken SET claimed_by = ? WHERE message_id = ?", (new_id(), message.id))


@contextmanager
def editing(rt: Runtime, message_id: str) -> Iterator[Message]:
    """Read a message, let the block change it, and save it, all in one transaction."""
    with rt.db.transaction():
        message = get(rt, message_id) or find(rt, message_id)
        yield message
        save(rt, message)


# Looking


@dataclass(frozen=True)
class Search:
    """`equal` maps columns to values, and `before` is the id of a message.

    A message also matches the `text` if its id begins so, or if it is from or to `party`.
    """

    text: str | None = None
    before: str | None = None
    only_open: bool = False
    equal: Mapping[str, str | None] = field(default_factory=dict)
    party: tuple[str | None, str | None] | None = None


def search(rt: Runtime, wanted: Search, limit: int) -> list[Message]:
    """Return the newest messages that match, newest first."""
    where, values = _conditions(rt, wanted)
    return select(rt, f"WHERE {where} ORDER BY position DESC LIMIT ?", *values, limit)


def count_older(rt: Runtime, wanted: Search, last: Message) -> int:
    """Count the matches that are older than a message, up to MOST_COUNTED."""
    where, values = _conditions(rt, replace(wanted, before=last.id))
    sql = f"SELECT count(*) FROM (SELECT 1 FROM messages WHERE {where} LIMIT ?)"
    return int(rt.db.value(sql, (*values, MOST_COUNTED)))


def _conditions(rt: Runtime, wanted: Search) -> tuple[str, list[str]]:
    conditions = {f"{name} = ?": [value] for name, value in wanted.equal.items() if value}
    # The open and the failed are few, and the planner would rather scan the table in its order.
    among = "position IN (SELECT position FROM messages INDEXED BY {} WHERE {})".format
    if wanted.only_open:
        conditions[among("messages_open", "open")] = []
    elif wanted.equal.get("state") == "FAILED":
        conditions[among("messages_failed", "state = 'FAILED'")] = []
    if wanted.before is not None:
        before = find(rt, wanted.before).id
        conditions["position < (SELECT position FROM messages WHERE id = ?)"] = [before]
    if wanted.text:
        # Text is stored as it was sent, and macOS gives Hangul decomposed.
        literal = re.sub(r"[\\%_]", r"\\\g<0>", wanted.text)
        forms = {f"%{each}%" for each in (normalized("NFC", literal), normalized("NFD", literal))}
        tests, found_by = [r"text LIKE ? ESCAPE '\'"] * len(forms), [*forms]
        if re.fullmatch("[0-9a-f]{6,16}", start := wanted.text.lower()):
            tests.append("id BETWEEN ? AND ?")
            found_by += [start, start + "g"]
        for columns in (
            (("sender", "from_agent"), ("recipient", "to_agent")) if wanted.party else ()
        ):
            given = {c: each for c, each in zip(columns, wanted.party or (), strict=True) if each}
            tests.append(" AND ".join(f"{column} = ?" for column in given))
            found_by += given.values()
        conditions[f"({' OR '.join(tests)})"] = found_by
    values = [value for group in conditions.values() for value in group]
    return " AND ".join(conditions) or "TRUE", values


def newest_under(rt: Runtime, header: Header, limit: int) -> list[Message]:
    sql = "WHERE sender = ? AND recipient = ? AND type = ? ORDER BY position DESC LIMIT ?"
    return select(rt, sql, header.sender.name, header.recipient.name, header.type.value, limit)


def newest_open(rt: Runtime, limit: int) -> list[Message]:
    sql = """
        WHERE position IN (SELECT position FROM messages INDEXED BY messages_open WHERE open
                           ORDER BY position DESC LIMIT ?)
        ORDER BY position DESC"""
    return select(rt, sql, limit)


def active(rt: Runtime) -> list[Message]:
    """Return the newest orders that have an activity, which they keep past their deadlines."""
    sql = "INDEXED BY messages_active WHERE activity NOT NULL ORDER BY position DESC LIMIT 200"
    return select(rt, sql)


def followed_orders(rt: Runtime) -> list[Message]:
    """Return the open orders that the owner gave here, and any order here that is in trouble."""
    sql = """
        WHERE position IN (
            SELECT position FROM messages INDEXED BY messages_open
            WHERE open AND sender = 'owner' AND ifnull(via, 'owner') = 'owner'
            UNION SELECT position FROM messages INDEXED BY messages_in_trouble
            WHERE type = '명령' AND (activity IN ('stalled', 'limited') OR trouble NOT NULL)
              AND recipient = ?)
        ORDER BY position"""
    return select(rt, sql, rt.settings.here)


def failed_since(rt: Runtime, since: float, limit: int) -> list[Message]:
    return select(rt, f"WHERE {_FAILED} ORDER BY sent_at DESC LIMIT ?", since, limit)


def failed_ids(rt: Runtime, since: float) -> list[str]:
    sql = f"SELECT id FROM messages WHERE {_FAILED} ORDER BY sent_at DESC LIMIT ?"
    return [row["id"] for row in rt.db.all(sql, (since, MOST_COUNTED))]


def thread(rt: Runtime, order_id: str) -> list[Message]:
    """Return the updates, notices and further orders that belong to a 명령, oldest first."""
    return select(rt, "WHERE re = ? AND type != '결과' ORDER BY position", order_id)


def orders_taken_by(rt: Runtime, agent: str) -> list[Message]:
    """Return the open orders that are addressed to an agent here, and have been taken."""
    sql = """
        INDEXED BY messages_open
        WHERE open AND recipient = ? AND to_agent = ? AND detail = 'taken' ORDER BY taken_at"""
    return select(rt, sql, rt.settings.here, agent)


def awaits_results(rt: Runtime, order_id: str) -> bool:
    """Whether an order that was given for this one still waits, or its 결과 is yet to be taken."""
    sql = """
        SELECT 1 FROM messages WHERE parent = ? AND type = '명령'
          AND (state = 'WAITING' OR result_id IN (SELECT message_id FROM untaken))"""
    return bool(rt.db.value(sql, (order_id,)))


def orders_given_for(rt: Runtime, order_id: str) -> list[Message]:
    """Return the orders that were sent from here in the course of the work on this one."""
    return select(rt, "WHERE parent = ? AND type = '명령' ORDER BY position", order_id)


def is_to_stop(rt: Runtime, message_id: str) -> bool:
    message = get(rt, message_id)
    return message is not None and message.stop_requested


def stop_requests(rt: Runtime) -> list[Message]:
    """Return the messages for this device whose work has been asked to stop."""
    sql = "WHERE stop_requested AND recipient = ? ORDER BY position"
    return select(rt, sql, rt.settings.here)


def to_be_continued(rt: Runtime) -> list[Message]:
    """Return the orders here that someone has asked to go on, or to be handed over."""
    return select(rt, "WHERE next_worker IS NOT NULL ORDER BY position")


def counts(rt: Runtime) -> Row:
    sql = """
        SELECT (SELECT count(*) FROM untaken CROSS JOIN messages ON id = message_id
                WHERE recipient = coalesce(?, recipient)) AS untaken,
               (SELECT count(*) FROM posts WHERE kind = 'line' AND action = 'send') AS queued_lines,
               (SELECT count(*) FROM untaken WHERE held) AS held,
               (SELECT count(*) FROM messages WHERE open) AS open_count"""
    return rt.db.all(sql, (rt.settings.here,))[0]


def count_for_recv(rt: Runtime) -> dict[str, int]:
    """Count the waiting messages that `recv` hands out, by the address that each is for."""
    sql = """
        SELECT recipient || coalesce('/' || to_agent, '') AS address, count(*) AS count
        FROM untaken CROSS JOIN messages ON id = message_id
        WHERE recipient = coalesce(?, recipient) AND ready AND NOT held
          AND NOT stop_requested AND manner IS NOT 'command'
        GROUP BY address ORDER BY address"""
    return {row["address"]: row["count"] for row in rt.db.all(sql, (rt.settings.here,))}


# Duplicates, and matching a 결과


def sent_under_key(rt: Runtime, like: Message) -> Message | None:
    """Return a message with the same key, addresses and type. One that failed does not count."""
    sql = """
        WHERE key = ? AND sender = ? AND recipient = ? AND type = ?
          AND from_agent IS ? AND to_agent IS coalesce(?, iif(type = '결과', to_agent, NULL))
          AND (state != 'FAILED' OR detail = 'answered' OR (detail = 'expired' AND released))
        LIMIT 1"""
    parties = like.sender, like.recipient, like.type.value, like.from_agent, like.to_agent
    return _first(rt, sql, like.key, *parties)


def newest_copy(rt: Runtime, like: Message) -> Message | None:
    return _first(rt, "WHERE fingerprint = ? ORDER BY position DESC LIMIT 1", like.fingerprint)


def failed_copies(rt: Runtime, like: Message) -> list[Message]:
    """Return the same 명령, wherever a failed post has left it open."""
    # The plus keeps SQLite from choosing the index of all open orders.
    return select(rt, "WHERE fingerprint = ? AND state = 'FAILED' AND +open", like.fingerprint)


def answerable_by(rt: Runtime, result: Message, *, made_before: float) -> list[Message]:
    """Return the first orders that a 결과 could answer: those taken, then the oldest.

    Any agent may have been given a 명령 that named none, so that one matches too, as a last resort.
    """
    # Skip a 명령 that is still being posted, and one whose 결과 is being posted.
    sql = """
        WHERE open AND sender = ? AND recipient = ? AND state = 'WAITING'
          AND (detail != 'queued' OR queue) AND created_at <= ?
          AND (to_agent IS NULL OR to_agent = ?4) AND (?5 IS NULL OR from_agent = ?5)
          AND id NOT IN (SELECT re FROM unposted JOIN messages ON id = message_id
                         WHERE re IS NOT NULL AND type = '결과')
        ORDER BY to_agent IS NOT ?4, taken_at IS NULL, created_at, position LIMIT 6"""
    return select(
        rt, sql, result.recipient, result.sender, made_before, result.from_agent, result.to_agent
    )


# Lines that wait for Telegram


def add_unposted(rt: Runtime, message: Message) -> None:
    row = {"message_id": message.id, "recipient": message.recipient}
    rt.db.insert("unposted", row, on_conflict="REPLACE")


def remove_unposted(rt: Runtime, message_id: str) -> bool:
    return bool(rt.db.execute("DELETE FROM unposted WHERE message_id = ?", (message_id,)))


def plain_sends(rt: Runtime) -> list[str]:
    """Return the ids of the sends whose callers wait for Telegram."""
    return [row["message_id"] for row in rt.db.all("SELECT * FROM unposted")]


def plain_send_before(rt: Runtime, message: Message) -> str | None:
    """Return the id of the send whose turn in the same chat comes just before this one's."""
    sql = """
        SELECT message_id FROM unposted WHERE recipient = ?
          AND position < (SELECT position FROM unposted WHERE message_id = ?)
        ORDER BY position DESC LIMIT 1"""
    ahead: str | None = rt.db.value(sql, (message.recipient, message.id))
    return ahead


# Time


def next_deadline(rt: Runtime) -> float | None:
    sql = f"""
        SELECT expires_at FROM messages WHERE expires_at IS NOT NULL AND {_NOT_ON_OFFER}
        ORDER BY expires_at LIMIT 1"""
    deadline: float | None = rt.db.value(sql)
    return deadline


def overdue(rt: Runtime, now: float) -> list[Message]:
    """Return a batch of what is past its deadline, leaving a send in progress to its caller."""
    sql = f"""
        WHERE expires_at < ? AND id NOT IN (SELECT message_id FROM unposted) AND {_NOT_ON_OFFER}
        ORDER BY expires_at LIMIT ?"""
    return select(rt, sql, now, _BATCH)


def pop_unreported(rt: Runtime) -> list[Message]:
    """Return the expired messages that the owner has not heard of, and count them as told."""
    found = select(rt, "WHERE alert_due ORDER BY position")
    rt.db.execute("UPDATE messages SET alert_due = 0 WHERE alert_due")
    return found


def delete_settled(rt: Runtime, before: float) -> None:
    """Forget old messages, in batches, so that other writers get their turns."""
    sql = f"SELECT position FROM messages WHERE coalesce(taken_at, sent_at) < ? AND {_SETTLED}"
    positions = [row["position"] for row in rt.db.all(sql, (before,))]
    sql = f"DELETE FROM messages WHERE position IN (SELECT value FROM json_each(?)) AND {_SETTLED}"
    for start in range(0, len(positions), _BATCH):
        rt.db.execute(sql, (json.dumps(positions[start : start + _BATCH]),))


def is_in_use(rt: Runtime, message_id: str, since: float) -> bool:
    """Whether a message is unsettled, or was sent or taken since then."""
    sql = f"SELECT coalesce(taken_at, sent_at) >= ? OR NOT ({_SETTLED}) FROM messages WHERE id = ?"
    return bool(rt.db.value(sql, (since, message_id)))


# Devices that are renamed or removed


def rename_device(rt: Runtime, old: str, new: str) -> None:
    for column in ("sender", "recipient", "via"):
        rt.db.execute(f"UPDATE messages SET {column} = ? WHERE {column} = ?", (new, old))
    sql = f"""
        UPDATE messages SET origin = ?1 || substr(origin, length(?2) + 1)
        WHERE {ORIGIN_DEVICE} = ?2"""
    rt.db.execute(sql, (new, old))
    rt.db.execute("UPDATE untaken SET via = ? WHERE via = ?", (new, old))
    rt.db.after_commit("pending files", partial(pending_files.mirror_all, rt))


def stranded(rt: Runtime, parties: Collection[str]) -> list[Message]:
    """Return the unfinished messages that go to, or came from, none of these.

    A notice that has arrived needs nothing more of its sender.
    """
    sql = """
        INDEXED BY messages_expiring WHERE expires_at IS NOT NULL
        AND (type = '명령' OR detail != 'delivered')
        AND (recipient NOT IN (SELECT value FROM json_each(?1))
             OR via NOT IN (SELECT value FROM json_each(?1)))"""
    return select(rt, sql, json.dumps([*parties]))


def _touch(rt: Runtime, message: Message) -> None:
    """Wake whoever waits for this message, or for the 명령 in whose thread it stands."""
    rt.db.touch(*(f"message {each}" for each in (message.id, message.re) if each))
    if message.to_agent or message.from_agent or message.parent or rt.settings.default_agent:
        rt.db.touch(OF_AGENTS)


def select(rt: Runtime, clauses: str, *parameters: object) -> list[Message]:
    rows = rt.db.all(f"SELECT messages.* FROM messages {clauses}", parameters)
    return [load(rt, row) for row in rows]


def load(rt: Runtime, row: Row) -> Message:
    """An origin with no device was stored here while this device's name was not known."""
    if row["origin"][:1] in ("", "/"):
        row["origin"] = (rt.settings.here or "") + row["origin"]
    return Message.from_row(row)


def _first(rt: Runtime, clauses: str, *parameters: object) -> Message | None:
    return next(iter(select(rt, clauses, *parameters)), None)
