"""The topics of the owner's private chats, each of which stands for a name.

A name has at most one topic of its `own`, which relay made. One that the owner opened is `adopted`
for a name. Nothing tells a bot that a topic was deleted, and waiting posts go on naming it, so it
is kept as `gone`: its posts go to its name's own topic, which is made if there is none. A topic
that is only planned is a `gone` one with an id below zero.
"""

from collections.abc import Callable

from relay.store.database import Database
from relay.telegram.post import SentPost

LONGEST_NAME = 128
_IN_CHAT = "FROM chat_topics WHERE bot = ? AND chat = ?"
_ARE_ON = "telegram.has_topics.{}".format


def are_on(db: Database, bot_id: int) -> bool:
    return bool(db.recall(_ARE_ON(bot_id)))


def note_switch(db: Database, bot_id: int, *, on: bool) -> None:
    if on != are_on(db, bot_id):
        db.remember(_ARE_ON(bot_id), on or None)


def name_of(db: Database, chat: SentPost, thread: int) -> str | None:
    name: str | None = db.value(f"SELECT name {_IN_CHAT} AND thread = ?", (*chat[:2], thread))
    return name


def adopt(db: Database, chat: SentPost, thread: int, name: str) -> None:
    """Let a topic stand for a name, unless it is the own topic of one."""
    sql = """
        INSERT INTO chat_topics VALUES (?1, ?2, ?3, ?4, 'adopted')
        ON CONFLICT DO UPDATE SET name = ?4 WHERE state = 'adopted'"""
    db.execute(sql, (*chat[:2], thread, name))


def plan(db: Database, chat: SentPost, name: str) -> int | None:
    """Return an id under which the next post makes a name's own topic, unless it has one."""
    named = f"SELECT thread {_IN_CHAT} AND name = ? AND"
    if db.value(f"{named} state = 'own'", (*chat[:2], name)):
        return None
    thread: int | None = db.value(f"{named} thread < 0", (*chat[:2], name))
    if thread is None:
        thread = min(db.value(f"SELECT min(thread) {_IN_CHAT}", chat[:2]) or 0, 0) - 1
        db.execute("INSERT INTO chat_topics VALUES (?, ?, ?, ?, 'gone')", (*chat[:2], thread, name))
    return thread


def current(
    db: Database, chat: tuple[int, int], thread: int, make: Callable[[str], int | None]
) -> int | None:
    """Return the topic that a post for `thread` goes to now. `make` creates one, if it can."""
    row = db.one(f"SELECT name, state {_IN_CHAT} AND thread = ?", (*chat, thread))
    if row is None or row["state"] != "gone":
        return thread if thread > 0 else None
    sql = f"SELECT thread {_IN_CHAT} AND name = ? AND state = 'own'"
    own: int | None = db.value(sql, (*chat, row["name"]))
    if own is None and (own := make(row["name"][:LONGEST_NAME])):
        sql = "INSERT OR REPLACE INTO chat_topics VALUES (?, ?, ?, ?, 'own')"
        db.execute(sql, (*chat, own, row["name"]))
    return own


def note_deleted(db: Database, chat: tuple[int, int], thread: int) -> bool:
    """Return whether the topic stood for a name."""
    sql = "UPDATE chat_topics SET state = 'gone' WHERE bot = ? AND chat = ? AND thread = ?"
    return bool(db.execute(sql, (*chat, thread)))
