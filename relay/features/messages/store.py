"""All the SQL of messages.

`messages` holds every message that this device knows of. Two queues refer to it: `unposted`, the
plain sends that wait for Telegram, and `untaken`, what has arrived and waits for a reader.
"""

import json
import re
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from relay.errors import RelayError
from relay.features.messages import pending_files
from relay.features.messages.model import Message
from relay.protocol.header import Header
from relay.protocol.ids import new_id
from relay.protocol.text import normalized
from relay.runtime import Runtime
from relay.store.database import MOST_COUNTED, Row

_FIXED = ("id", "sender", "recipient", "type", "text", "fingerprint", "key", "recorded_at")
_BATCH = 500
_PAUSE = "messages.pause"
# The device of a message's origin, or `owner`.
_DEVICE = "substr(origin, 1, instr(origin || '/', '/') - 1)"
# A 명령, sent after a time, that ended badly other than by a cancel.
_FAILED = """
    state = 'FAILED' AND sent_at > ? AND type = '명령' AND NOT open AND NOT superseded
    AND detail != 'cancelled'
"""
# Nothing more is expected of it.
_SETTLED = """
    NOT open AND expires_at IS NULL
    AND id NOT IN (SELECT message_id FROM untaken) AND id NOT IN (SELECT message_id FROM unposted)
    AND id NOT IN (SELECT subject FROM posts WHERE kind = 'line')
"""


@dataclass(frozen=True)
class Selection:
    """Which waiting messages a reader may have. No `types` or `senders` means any.

    `senders` go by the origin. It gets the messages for its `agent`, and may get the `unaddressed`.
    One that is `waking` an agent gets no backlog, nothing that the hooks have given up on, and
    nothing while relay is paused.
    """

    types: Collection[str] = ()
    senders: Collection[str] = ()
    agent: str | None = None
    unaddressed: bool = True
    waking: bool = False

    def queues(self, default_agent: str | None) -> list[str]:
        """Return the values of `untaken.agent` that it reads."""
        is_default = default_agent is not None and self.agent == default_agent
        # With a default agent, a plain `recv` still gets them, but no other agent is woken.
        unaddressed = self.unaddressed and not (self.waking and default_agent)
        return [*filter(None, [self.agent]), *([""] if is_default or unaddressed else [])]


@dataclass(frozen=True)
class Untaken:
    """A message that waits here. `position` grows with each arrival."""

    message: Message
    position: int
    claimed_by: str | None


# One message


def get(rt: Runtime, message_id: str | None) -> Message | None:
    return _first(rt, "WHERE id = ?", message_id)


def find(rt: Runtime, prefix: str) -> Message:
    """Return the one message whose id starts with `prefix`, or say why there is not one."""
    start = prefix.strip().lower()
    found = []
    if re.fullmatch("[0-9a-f]{1,16}", start):
        found = _select(rt, "WHERE id >= ? AND id < ? LIMIT 4", start, start + "g")
    if not found:
        raise RelayError(
            f"no message here has an id that starts with {prefix[:40]!r}. "
            "`relay history` lists the ids."
        )
    if len(found) > 1:
        ids = ", ".join(message.id for message in found)
        raise RelayError(f"several ids start with {start!r}: {ids}. Give more of it.")
    return found[0]


def add(rt: Runtime, message: Message, *, mirror: bool = True) -> None:
    """Store a new message, and unless told not to, `mirror` it in its pending file."""
    rt.db.insert("messages", message.to_row() | {"recorded_at": time.time()})
    _touch(rt, message)
    if mirror:
        _mirror(rt, message)


def save(rt: Runtime, message: Message) -> None:
    """Store the changes to a message that was read in this same transaction."""
    row = {name: value for name, value in message.to_row().items() if name not in _FIXED}
    assignments = ", ".join(f"{name} = ?" for name in row)
    rt.db.execute(f"UPDATE messages SET {assignments} WHERE id = ?", (*row.values(), message.id))
    _touch(rt, message)
    _mirror(rt, message)


def save_text(rt: Runtime, message: Message) -> None:
    """A reader that found the old text, and has yet to claim it, must look again."""
    sql = "UPDATE messages SET text = ?, fingerprint = ? WHERE id = ?"
    rt.db.execute(sql, (message.text, message.fingerprint, message.id))
    # Nobody holds a lock of this name, so the claim is void for whoever finds it from now on.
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
    """`equal` maps columns to values, and `before` is the id of a message."""

    text: str | None = None
    before: str | None = None
    only_open: bool = False
    equal: Mapping[str, str | None] = field(default_factory=dict)


def search(rt: Runtime, wanted: Search, limit: int) -> list[Message]:
    """Return the newest messages that match, newest first."""
    where, values = _conditions(rt, wanted)
    return _select(rt, f"WHERE {where} ORDER BY position DESC LIMIT ?", *values, limit)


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
        either = " OR ".join([r"text LIKE ? ESCAPE '\'"] * len(forms))
        conditions[f"({either})"] = [*forms]
    values = [value for group in conditions.values() for value in group]
    return " AND ".join(conditions) or "TRUE", values


def newest_under(rt: Runtime, header: Header, limit: int) -> list[Message]:
    sql = "WHERE sender = ? AND recipient = ? AND type = ? ORDER BY position DESC LIMIT ?"
    return _select(rt, sql, header.sender.name, header.recipient.name, header.type.value, limit)


def newest_open(rt: Runtime, limit: int) -> list[Message]:
    sql = """
        WHERE position IN (SELECT position FROM messages INDEXED BY messages_open WHERE open
                           ORDER BY position DESC LIMIT ?)
        ORDER BY position DESC"""
    return _select(rt, sql, limit)


def stalled(rt: Runtime) -> list[str]:
    """Return the ids of the open commands that nobody is getting on with, newest first."""
    sql = """
        SELECT id FROM messages INDEXED BY messages_open
        WHERE open AND (activity = 'stalled' OR state = 'FAILED') ORDER BY position DESC"""
    return [row["id"] for row in rt.db.all(sql)]


def failed_since(rt: Runtime, since: float, limit: int) -> list[Message]:
    return _select(rt, f"WHERE {_FAILED} ORDER BY sent_at DESC LIMIT ?", since, limit)


def failed_attempts(rt: Runtime, since: float) -> dict[str, int]:
    """Return the attempt of each such failure by its id, newest first."""
    sql = f"SELECT id, attempt FROM messages WHERE {_FAILED} ORDER BY sent_at DESC LIMIT ?"
    return {row["id"]: row["attempt"] for row in rt.db.all(sql, (since, MOST_COUNTED))}


def thread(rt: Runtime, command_id: str) -> list[Message]:
    """Return the updates, notices and further commands that belong to a 명령, oldest first."""
    return _select(rt, "WHERE re = ? AND type != '결과' ORDER BY position", command_id)


def orders_taken_by(rt: Runtime, agent: str) -> list[Message]:
    """Return the open commands that are addressed to an agent here, and have been taken."""
    sql = """
        INDEXED BY messages_open
        WHERE open AND recipient = ? AND to_agent = ? AND detail = 'taken' ORDER BY taken_at"""
    return _select(rt, sql, rt.settings.here, agent)


def awaits_results(rt: Runtime, order_id: str) -> bool:
    """Whether an order that was given for this one still waits, or its 결과 is yet to be taken."""
    sql = """
        SELECT 1 FROM messages WHERE parent = ? AND type = '명령'
          AND (state = 'WAITING' OR result_id IN (SELECT message_id FROM untaken))"""
    return bool(rt.db.value(sql, (order_id,)))


def orders_given_for(rt: Runtime, command_id: str) -> list[Message]:
    """Return the commands that were sent from here in the course of the work on this one."""
    return _select(rt, "WHERE parent = ? AND type = '명령' ORDER BY position", command_id)


def is_to_stop(rt: Runtime, message_id: str) -> bool:
    message = get(rt, message_id)
    return message is not None and message.stop_requested


def stop_requests(rt: Runtime) -> list[Message]:
    """Return the messages for this device whose work has been asked to stop."""
    sql = "WHERE stop_requested AND recipient = ? ORDER BY position"
    return _select(rt, sql, rt.settings.here)


def counts(rt: Runtime) -> Row:
    sql = """
        SELECT (SELECT count(*) FROM untaken CROSS JOIN messages ON id = message_id
                WHERE recipient = coalesce(?, recipient)) AS untaken,
               (SELECT count(*) FROM posts WHERE kind = 'line' AND action = 'send') AS queued_lines,
               (SELECT count(*) FROM untaken WHERE held) AS held,
               (SELECT count(*) FROM messages WHERE open) AS open_count"""
    return rt.db.all(sql, (rt.settings.here,))[0]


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
    # The plus keeps SQLite from choosing the index of all open commands.
    return _select(rt, "WHERE fingerprint = ? AND state = 'FAILED' AND +open", like.fingerprint)


def answerable_by(rt: Runtime, result: Message, *, made_before: float) -> list[Message]:
    """Return the first commands that a 결과 could answer: those taken, then the oldest.

    Any agent may have been given a 명령 that named none, so that one matches too, as a last resort.
    """
    # A plain send that is still posting may yet fail, and a 명령 whose 결과 is posting has one.
    sql = """
        WHERE open AND sender = ? AND recipient = ? AND state = 'WAITING'
          AND (detail != 'queued' OR queue) AND created_at <= ?
          AND (to_agent IS NULL OR to_agent = ?4) AND (?5 IS NULL OR from_agent = ?5)
          AND id NOT IN (SELECT re FROM unposted JOIN messages ON id = message_id
                         WHERE re IS NOT NULL AND type = '결과')
        ORDER BY to_agent IS NOT ?4, taken_at IS NULL, created_at, position LIMIT 6"""
    return _select(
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


# Messages that wait for a reader


def add_untaken(rt: Runtime, message: Message, *, ready: bool, held: bool) -> None:
    row = {"message_id": message.id, "via": message.via, "ready": ready, "held": held}
    rt.db.insert("untaken", row | {"agent": message.to_agent or ""}, on_conflict="IGNORE")


def remove_untaken(rt: Runtime, message_id: str) -> bool:
    return bool(rt.db.execute("DELETE FROM untaken WHERE message_id = ?", (message_id,)))


def next_untaken(rt: Runtime, selection: Selection, after: int = 0) -> Untaken | None:
    """Return the oldest message past position `after` that may be handed over.

    One whose files are still on their way holds back those that came after it from its device.
    A state folder that was copied from another device offers none of that device's messages.
    """
    if selection.waking and pause(rt)["paused"]:
        return None
    sql = f"""
        SELECT messages.*, u.position AS turn, claimed_by
        FROM untaken u INDEXED BY untaken_by_agent CROSS JOIN messages ON id = u.message_id
        WHERE u.agent = :queue AND u.position > :after AND u.ready AND NOT u.held
          AND NOT stop_requested AND (expires_at IS NULL OR expires_at >= :now)
          AND recipient = coalesce(:here, recipient)
          AND (:types = '[]' OR type IN (SELECT value FROM json_each(:types)))
          AND (:senders = '[]' OR {_DEVICE} IN (SELECT value FROM json_each(:senders)))
          AND NOT (:waking AND (backlog OR hook_failed))
          AND NOT EXISTS (SELECT 1 FROM untaken w INDEXED BY untaken_unready
                          WHERE NOT w.ready AND NOT w.gave_way AND w.position < u.position
                            AND w.via IS u.via)
        ORDER BY u.position LIMIT 1"""
    lists = {"types": json.dumps([*selection.types]), "senders": json.dumps([*selection.senders])}
    present = {"after": after, "now": rt.now(), "here": rt.settings.here}
    heads = [
        row
        for queue in selection.queues(rt.settings.default_agent)
        for row in rt.db.all(sql, vars(selection) | lists | present | {"queue": queue})
    ]
    row = min(heads, key=lambda row: row["turn"], default=None)
    return Untaken(_load(rt, row), row["turn"], row["claimed_by"]) if row else None


def has_untaken(rt: Runtime) -> bool:
    return bool(rt.db.value("SELECT EXISTS (SELECT 1 FROM untaken)"))


def awaited_agents(rt: Runtime) -> set[str]:
    """Return the agents for which a message waits that should wake them."""
    names = {row["agent"] for row in rt.db.all("SELECT DISTINCT agent FROM untaken")}
    return {
        agent
        for name in names
        if (agent := name or rt.settings.default_agent)
        and next_untaken(rt, Selection(agent=agent, unaddressed=False, waking=True))
    }


def place_in_queue(rt: Runtime, message_id: str) -> Row | None:
    """Return a waiting message's `position`, `claimed_by`, and whether its files are `ready`."""
    return rt.db.one("SELECT * FROM untaken WHERE message_id = ?", (message_id,))


def claim(rt: Runtime, waiting: Untaken, claimant: str) -> bool:
    """Claim a message, unless its claim has changed since it was found."""
    sql = "UPDATE untaken SET claimed_by = ? WHERE position = ? AND claimed_by IS ?"
    return bool(rt.db.execute(sql, (claimant, waiting.position, waiting.claimed_by)))


def unclaim(rt: Runtime, message_id: str, claimant: str, *, hook_failed: bool) -> None:
    sql = """
        UPDATE untaken SET claimed_by = NULL, hook_failed = max(hook_failed, ?)
        WHERE message_id = ? AND claimed_by = ?"""
    rt.db.execute(sql, (hook_failed, message_id, claimant))


def pass_over(rt: Runtime, message_id: str) -> None:
    """Keep a waiting message from waking anyone. It can still be asked for."""
    rt.db.execute("UPDATE untaken SET hook_failed = 1 WHERE message_id = ?", (message_id,))


def awaiting_files(rt: Runtime) -> list[Row]:
    """Return the `message_id`, `via` and `gave_way` of each, oldest first."""
    return rt.db.all("SELECT * FROM untaken WHERE NOT ready ORDER BY position")


def give_way(rt: Runtime, message_id: str) -> bool:
    sql = "UPDATE untaken SET gave_way = 1 WHERE message_id = ? AND NOT ready"
    return bool(rt.db.execute(sql, (message_id,)))


def download_before(rt: Runtime, message: Message) -> str | None:
    """Return the id of an earlier message from the same device, whose files this one waits for."""
    sql = """
        SELECT message_id FROM untaken WHERE NOT ready AND NOT gave_way AND via IS ?
          AND position < (SELECT position FROM untaken WHERE message_id = ?)
        ORDER BY position LIMIT 1"""
    ahead: str | None = rt.db.value(sql, (message.via, message.id))
    return ahead


def mark_ready(rt: Runtime, message_id: str) -> None:
    rt.db.execute("UPDATE untaken SET ready = 1 WHERE message_id = ?", (message_id,))


# The brake


def pause(rt: Runtime) -> dict[str, Any]:
    """Return the newest word from any device: whether relay is `paused`, and `at` what time."""
    return dict(rt.db.recall(_PAUSE, {"paused": False, "at": 0}))


def set_pause(rt: Runtime, *, paused: bool, at: float) -> None:
    rt.db.remember(_PAUSE, {"paused": paused, "at": at})
    rt.db.touch("untaken")


def release_held(rt: Runtime) -> list[str]:
    rows = rt.db.all("UPDATE untaken SET held = 0 WHERE held RETURNING message_id")
    return [row["message_id"] for row in rows]


# Time


def next_deadline(rt: Runtime) -> float | None:
    sql = "SELECT min(expires_at) FROM messages WHERE expires_at IS NOT NULL"
    deadline: float | None = rt.db.value(sql)
    return deadline


def overdue(rt: Runtime, now: float) -> list[Message]:
    """Return a batch of what is past its deadline, leaving a send in progress to its caller."""
    sql = """
        WHERE expires_at < ? AND id NOT IN (SELECT message_id FROM unposted)
        ORDER BY expires_at LIMIT ?"""
    return _select(rt, sql, now, _BATCH)


def pop_unreported(rt: Runtime) -> list[Message]:
    """Return the expired messages that the owner has not heard of, and count them as told."""
    found = _select(rt, "WHERE alert_due ORDER BY position")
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


# Devices that are renamed or removed, and restored backups


def rename_device(rt: Runtime, old: str, new: str) -> None:
    for column in ("sender", "recipient", "via"):
        rt.db.execute(f"UPDATE messages SET {column} = ? WHERE {column} = ?", (new, old))
    sql = f"UPDATE messages SET origin = ?1 || substr(origin, length(?2) + 1) WHERE {_DEVICE} = ?2"
    rt.db.execute(sql, (new, old))
    rt.db.execute("UPDATE untaken SET via = ? WHERE via = ?", (new, old))


def stranded(rt: Runtime, parties: Collection[str]) -> list[Message]:
    """Return the unfinished messages that go to, or came from, none of these.

    A notice that has arrived needs nothing more of its sender.
    """
    sql = """
        INDEXED BY messages_expiring WHERE expires_at IS NOT NULL
        AND (type = '명령' OR detail != 'delivered')
        AND (recipient NOT IN (SELECT value FROM json_each(?1))
             OR via NOT IN (SELECT value FROM json_each(?1)))"""
    return _select(rt, sql, json.dumps([*parties]))


# These three are put to the database that a restore replaces, so they must suit every format.
ORDERS_DEALT_WITH = """
    SELECT id, detail FROM messages
    WHERE type = '명령' AND detail IN ('taken', 'answered', 'cancelled')"""
ORDERS_ON_THEIR_WAY = """
    SELECT id, attempt FROM messages
    WHERE type = '명령' AND (delivered_at NOTNULL OR id IN (SELECT id FROM outbox))"""
PAUSE = f"SELECT value FROM facts WHERE key = '{_PAUSE}'"


def waiting_without_a_peer(rt: Runtime) -> list[tuple[str, bool]]:
    """Return each order that is in the queue or held, with whether its files are here."""
    rows = rt.db.all("""
        SELECT id, ready FROM messages JOIN (
            SELECT message_id, ready FROM untaken UNION SELECT message_id, ready FROM holds
        ) ON message_id = id WHERE type = '명령' ORDER BY position""")
    return [(row["id"], bool(row["ready"])) for row in rows]


def leaving_orders(rt: Runtime) -> list[tuple[str, int]]:
    """Return the id and attempt of each order that has yet to be posted or acknowledged."""
    rows = rt.db.all("""
        SELECT id, attempt FROM messages WHERE type = '명령' AND open AND delivered_at ISNULL
        AND (queue OR released) AND id NOT IN (SELECT message_id FROM holds) ORDER BY position""")
    return [(row["id"], row["attempt"]) for row in rows]


def note_hold(rt: Runtime, message_id: str, trouble: str) -> None:
    """No caller waits to post it any more, so when it is let go it takes the queue's way."""
    sql = "UPDATE messages SET trouble = ?, queue = queue OR via ISNULL WHERE id = ?"
    rt.db.execute(sql, (trouble, message_id))


def doubted_ids(rt: Runtime) -> list[str]:
    return [row["message_id"] for row in rt.db.all("SELECT message_id FROM doubted")]


def doubt_waiting_commands(rt: Runtime) -> None:
    """Move other devices' commands out of the queue, until `restoration` has asked about them."""
    rt.db.execute("""
        INSERT OR REPLACE INTO doubted (message_id, attempt, ready)
        SELECT id, attempt, ready FROM untaken u JOIN messages m ON id = message_id
        WHERE type = '명령' AND m.via != 'owner' ORDER BY u.position""")
    rt.db.execute("DELETE FROM untaken WHERE message_id IN (SELECT message_id FROM doubted)")


def in_doubt(rt: Runtime) -> list[Message]:
    sql = """
        JOIN doubted d ON id = message_id
        WHERE d.attempt = messages.attempt AND detail = 'delivered' ORDER BY d.position"""
    return _select(rt, sql)


def is_doubted(rt: Runtime, message: Message) -> bool:
    sql = "SELECT 1 FROM doubted WHERE message_id = ? AND attempt = ?"
    return bool(rt.db.value(sql, (message.id, message.attempt)))


def end_doubt(rt: Runtime, message_id: str) -> bool:
    """Return whether the message's files are here."""
    return bool(
        rt.db.value("DELETE FROM doubted WHERE message_id = ? RETURNING ready", (message_id,))
    )


# The pending files


def mirror_all(rt: Runtime) -> None:
    """Repair the pending files after a crash."""
    rows = rt.db.all("SELECT DISTINCT sender, recipient FROM messages WHERE open")
    for pair in {(row["sender"], row["recipient"]) for row in rows} | pending_files.written(rt):
        _mirror_pair(rt, *pair)


def _mirror(rt: Runtime, message: Message) -> None:
    if message.is_command:
        pair = message.sender, message.recipient
        rt.db.after_commit(("pending", pair), partial(_mirror_pair, rt, *pair))


def _mirror_pair(rt: Runtime, sender: str, recipient: str) -> None:
    pending_files.refresh(rt, sender, recipient, partial(_open_between, rt, sender, recipient))


def _open_between(rt: Runtime, sender: str, recipient: str) -> list[Row]:
    of_pair = "FROM messages WHERE open AND sender = ?1 AND recipient = ?2"
    sql = f"""
        SELECT id, state, detail, created_at, post_failed, substr(text, 1, 200) AS text,
               (SELECT count(*) {of_pair}) AS open_count
        {of_pair} ORDER BY posted_at DESC LIMIT {pending_files.MOST_LISTED}"""
    return rt.db.all(sql, (sender, recipient))


def _touch(rt: Runtime, message: Message) -> None:
    """Wake whoever waits for this message, or for the 명령 in whose thread it stands."""
    rt.db.touch(*(f"message {each}" for each in (message.id, message.re) if each))


def _select(rt: Runtime, clauses: str, *parameters: object) -> list[Message]:
    rows = rt.db.all(f"SELECT messages.* FROM messages {clauses}", parameters)
    return [_load(rt, row) for row in rows]


def _load(rt: Runtime, row: Row) -> Message:
    """An origin with no device was stored here while this device's name was not known."""
    if row["origin"][:1] in ("", "/"):
        row["origin"] = (rt.settings.here or "") + row["origin"]
    return Message.from_row(row)


def _first(rt: Runtime, clauses: str, *parameters: object) -> Message | None:
    return next(iter(_select(rt, clauses, *parameters)), None)
