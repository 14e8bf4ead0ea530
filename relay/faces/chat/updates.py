"""What arrives from Telegram. Each update is stored whole, and kept until it has been handled."""

import hashlib
import json
from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from relay.protocol.ids import new_id
from relay.runtime import Runtime

Number = Annotated[int, Field(gt=-(1 << 62), lt=1 << 62)]


class Party(BaseModel):
    """A user or a chat."""

    id: Number


class ChatMessage(BaseModel):
    """A Telegram message, in as few fields as will do, so that no new kind can fail to parse."""

    model_config = ConfigDict(validate_by_name=True, extra="allow")

    message_id: Number
    date: Number
    chat: Party
    sender: Party | None = Field(None, alias="from")
    text: str | None = None
    caption: str | None = None
    reply_to_message: "ChatMessage | None" = None

    def has(self, *names: str) -> bool:
        return any(name in (self.model_extra or {}) for name in names)

    @property
    def is_forwarded(self) -> bool:
        return self.has("forward_origin", "forward_date", "is_automatic_forward")


class Content(BaseModel):
    """The kinds of update that relay reads."""

    message: ChatMessage | None = None


class Update(NamedTuple):
    position: int
    bot_id: int
    bot_name: str
    at: float
    call_id: str
    content: Content


def store(rt: Runtime, bot_id: int, bot_name: str, updates: Iterable[dict[str, Any]]) -> None:
    """Commit updates. One that is already known changes nothing."""
    with rt.db.transaction():
        for update in updates:
            body = json.dumps(update)
            row = {"bot": bot_id, "bot_name": bot_name, "key": _key(body), "at": rt.now()}
            rt.db.insert("updates", row | {"call_id": new_id(), "body": body}, on_conflict="IGNORE")


def unhandled(rt: Runtime, limit: int) -> list[Update]:
    sql = (
        "SELECT position, bot, bot_name, at, call_id, body FROM updates"
        " WHERE body IS NOT NULL ORDER BY position LIMIT ?"
    )
    rows = rt.db.all(sql, (limit,))
    return [Update._make([*list(row.values())[:-1], _read(row["body"])]) for row in rows]


def mark_handled(rt: Runtime, update: Update) -> None:
    rt.db.execute("UPDATE updates SET body = NULL WHERE position = ?", (update.position,))


def forget(rt: Runtime, before: float) -> None:
    rt.db.execute("DELETE FROM updates WHERE at < ? AND body IS NULL", (before,))


def _read(body: str) -> Content:
    try:
        return Content.model_validate_json(body)
    except ValidationError:
        return Content()


def _key(body: str) -> str:
    """An update's own id will not do: after a quiet week those can start again lower."""
    if message := _read(body).message:
        return f"{message.chat.id}:{message.message_id}:{message.date}"
    return hashlib.sha256(body.encode()).hexdigest()[:32]
