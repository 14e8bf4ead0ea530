"""Reading and writing messages."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from relay.errors import RelayError
from relay.features.messages import pending_files
from relay.features.messages.model import Message
from relay.runtime import Runtime
from relay.store.database import Parameters

_FIXED = ("id", "sender", "recipient", "type", "text", "fingerprint", "key")


def select(rt: Runtime, clauses: str, parameters: Parameters = ()) -> list[Message]:
    """Return the messages that `SELECT … FROM messages` followed by `clauses` finds."""
    rows = rt.db.all(f"SELECT messages.* FROM messages {clauses}", parameters)
    return [Message.from_row(row) for row in rows]


def get(rt: Runtime, message_id: str | None) -> Message | None:
    found = select(rt, "WHERE id = ?", (message_id,))
    return found[0] if found else None


def find(rt: Runtime, prefix: str) -> Message:
    """Return the one message whose id starts with `prefix`, or say why there is not one."""
    start = prefix.strip().lower()
    found = []
    if re.fullmatch("[0-9a-f]{1,16}", start):
        found = select(rt, "WHERE id >= ? AND id < ? LIMIT 4", (start, start + "g"))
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
    rt.db.insert("messages", message.to_row())
    if mirror:
        _mirror(rt, message)


def save(rt: Runtime, message: Message) -> None:
    """Store the changes to a message that was read in this same transaction."""
    row = {name: value for name, value in message.to_row().items() if name not in _FIXED}
    assignments = ", ".join(f"{name} = ?" for name in row)
    rt.db.execute(f"UPDATE messages SET {assignments} WHERE id = ?", (*row.values(), message.id))
    rt.db.touch(f"message {message.id}")
    _mirror(rt, message)


@contextmanager
def editing(rt: Runtime, message_id: str) -> Iterator[Message]:
    """Read a message, let the block change it, and save it, all in one transaction."""
    with rt.db.transaction():
        message = get(rt, message_id) or find(rt, message_id)
        yield message
        save(rt, message)


def search(
    rt: Runtime, *, limit: int, text: str | None, before: str | None, **equal: str | bool | None
) -> list[Message]:
    """Return the newest messages that match, newest first. `equal` maps columns to values."""
    conditions = [f"{column} = :{column}" for column, value in equal.items() if value is not None]
    values: dict[str, object] = {**equal, "limit": limit}
    if before is not None:
        conditions.append("position < (SELECT position FROM messages WHERE id = :before)")
        values["before"] = find(rt, before).id
    if text:
        # Text is stored as it was sent, and macOS gives Hangul decomposed.
        literal = re.sub(r"[\\%_]", r"\\\g<0>", text)
        values["nfc"] = f"%{unicodedata.normalize('NFC', literal)}%"
        values["nfd"] = f"%{unicodedata.normalize('NFD', literal)}%"
        conditions.append(r"(text LIKE :nfc ESCAPE '\' OR text LIKE :nfd ESCAPE '\')")
    where = " AND ".join(conditions) or "TRUE"
    return select(rt, f"WHERE {where} ORDER BY position DESC LIMIT :limit", values)


def _mirror(rt: Runtime, message: Message) -> None:
    if message.is_command:
        pair = message.sender, message.recipient
        rt.db.after_commit(("pending", pair), partial(pending_files.refresh, rt, *pair))
