"""What the owner has typed: picking it out of Telegram's updates, and keeping it until obeyed."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from relay.protocol.ids import new_id
from relay.protocol.times import DAY
from relay.runtime import Runtime
from relay.settings.routing import Bot, owner_id

# Telegram repeats an update for a day at most, but the owner may reply to an older message.
KEPT_SECONDS = 30 * DAY
_FORWARD_MARKS = ("forward_origin", "forward_date", "is_automatic_forward")
_MEDIA = ("photo", "document", "voice", "video", "video_note", "audio", "sticker", "location")

Number = Annotated[int, Field(gt=-(1 << 62), lt=1 << 62)]


class Party(BaseModel):
    """A user or a chat."""

    id: Number


class Posted(BaseModel):
    """A Telegram message, in as few fields as will do, so that no new kind can fail to parse."""

    model_config = ConfigDict(validate_by_name=True)

    message_id: Number
    date: Number
    chat: Party
    sender: Party | None = Field(None, alias="from")
    text: str | None = None
    caption: str | None = None


class Typed(Posted):
    """A message of the owner's. `bot_name` is the username of the bot that heard it."""

    reply_to_message: Posted | None = None
    bot_name: str = ""


def from_owner(message: dict[str, Any], owner: int, bot_name: str) -> Typed | None:
    """Return the owner's own words. A stranger's, a forward and a service line give None."""
    if any(message.get(mark) for mark in _FORWARD_MARKS):
        return None
    try:
        typed = Typed.model_validate(message | {"bot_name": bot_name})
    except ValidationError:
        return None
    has_content = typed.text or any(kind in message for kind in _MEDIA)
    return typed if typed.sender and typed.sender.id == owner and has_content else None


def store(rt: Runtime, bot: Bot, bot_name: str, messages: Iterable[dict[str, Any]]) -> None:
    """Commit the owner's messages among these. One that is already known changes nothing."""
    owner = owner_id(rt.settings)
    found = [typed for message in messages if (typed := from_owner(message, owner, bot_name))]
    if not found:
        return
    with rt.db.transaction():
        rt.db.execute(
            "DELETE FROM typed WHERE date < ? AND body IS NULL", (rt.now() - KEPT_SECONDS,)
        )
        for typed in found:
            row = {
                "bot": bot.id,
                "chat": typed.chat.id,
                "number": typed.message_id,
                "date": typed.date,
                "message_id": new_id(),
                "body": typed.model_dump_json(),
            }
            rt.db.insert("typed", row, on_conflict="IGNORE")
