"""What arrives from Telegram. Each update is stored whole, and kept until it has been handled."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import ValidationError

from relay.errors import SettingsError
from relay.faces.chat.incoming import ChatMessage, UpdateContent
from relay.protocol.ids import new_id
from relay.runtime import Runtime
from relay.settings.routing import CHAT_BOT, bot_of
from relay.telegram.post import Place, SentPost


class Update(NamedTuple):
    position: int
    bot_id: int
    bot_name: str
    at: float
    call_id: str
    content: UpdateContent

    def sent(self, message: ChatMessage) -> SentPost:
        return SentPost(self.bot_id, message.chat.id, message.message_id)

    def place(self, rt: Runtime, message: ChatMessage) -> Place | None:
        """Return where to answer, or None if this device no longer has the bot."""
        for bot in ("", CHAT_BOT):
            with suppress(SettingsError):
                if bot_of(bot or rt.settings.require_device(), rt.settings).id == self.bot_id:
                    return Place(bot, message.chat.id, message.forum_topic)
        return None

    @property
    def target(self) -> SentPost | None:
        """The message that was tapped, or replied to."""
        message, query = self.content.written, self.content.callback_query
        target = query.message if query else message and message.replied
        return self.sent(target) if target else None

    def must_wait(self, waiting: Iterable["Update"]) -> bool:
        """Whether an earlier tap or reply to the same post is unhandled. The first must win."""
        earlier = (each.target for each in waiting if each.position < self.position)
        return self.target is not None and self.target in earlier


def store(rt: Runtime, bot_id: int, bot_name: str, updates: Iterable[dict[str, Any]]) -> None:
    """Commit updates. One that is already known changes nothing."""
    with rt.db.transaction():
        for update in updates:
            body = json.dumps(update)
            row = {"bot": bot_id, "bot_name": bot_name, "key": _key(body), "at": rt.now()}
            rt.db.insert("updates", row | {"call_id": new_id(), "body": body}, on_conflict="IGNORE")


def unhandled(rt: Runtime, limit: int = -1) -> list[Update]:
    sql = (
        "SELECT position, bot, bot_name, at, call_id, body FROM updates"
        " WHERE body IS NOT NULL ORDER BY position LIMIT ?"
    )
    rows = rt.db.all(sql, (limit,))
    return [Update._make([*list(row.values())[:-1], _read(row["body"])]) for row in rows]


def any_unhandled(rt: Runtime) -> bool:
    return bool(rt.db.value("SELECT 1 FROM updates WHERE body IS NOT NULL LIMIT 1"))


def keep_pieces(rt: Runtime, pieces: Sequence[Update]) -> None:
    """Keep the messages that were handled as one, under the first one's call, for their edits."""
    sql = "UPDATE updates SET handled = body, call_id = ? WHERE position = ?"
    for piece in pieces:
        rt.db.execute(sql, (pieces[0].call_id, piece.position))


def keep_edit(rt: Runtime, edit: Update, message: ChatMessage) -> None:
    sql = """
        UPDATE updates SET handled = (SELECT body FROM updates WHERE position = ?)
        WHERE bot = ? AND key = ? AND handled IS NOT NULL"""
    rt.db.execute(sql, (edit.position, edit.bot_id, _message_key(message)))


def pieces_before(rt: Runtime, edit: Update, message: ChatMessage) -> list[ChatMessage]:
    """Return an edited message as it was, with the others that were handled as one with it."""
    sql = """
        SELECT handled FROM updates WHERE handled IS NOT NULL
        AND call_id = (SELECT call_id FROM updates WHERE bot = ? AND key = ?) ORDER BY position"""
    rows = rt.db.all(sql, (edit.bot_id, _message_key(message)))
    return [piece for row in rows if (piece := _read(row["handled"]).written)]


def mark_handled(rt: Runtime, done: Iterable[Update]) -> None:
    sql = "UPDATE updates SET body = NULL WHERE position IN (SELECT value FROM json_each(?))"
    rt.db.execute(sql, (json.dumps([update.position for update in done]),))


def forget(rt: Runtime, before: float) -> None:
    rt.db.execute("DELETE FROM updates WHERE at < ? AND body IS NULL", (before,))


def _read(body: str) -> UpdateContent:
    try:
        return UpdateContent.model_validate_json(body)
    except ValidationError:
        return UpdateContent()


def _key(body: str) -> str:
    """An update's own id will not do: after a quiet week those can start again lower."""
    content = _read(body)
    if query := content.callback_query:
        return f"tap:{query.id}"
    if message := content.message:
        return _message_key(message)
    return hashlib.sha256(body.encode()).hexdigest()[:32]


def _message_key(message: ChatMessage) -> str:
    return f"{message.chat.id}:{message.message_id}:{message.date}"
