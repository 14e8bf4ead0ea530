"""What relay reads of an update: as few fields as will do, so that no new kind fails to parse."""

import mimetypes
import re
from functools import cached_property
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from relay.faces.chat import rich
from relay.faces.chat.formatting import Formatted, StyledSpan

Number = Annotated[int, Field(gt=-(1 << 62), lt=1 << 62)]

# The kinds of file, and the usual ending of one that comes with no name.
_FILES = {
    "photo": ".jpg",
    "document": "",
    "voice": ".ogg",
    "audio": ".mp3",
    "video": ".mp4",
    "video_note": ".mp4",
}
# Fields of the lines that Telegram itself adds to a chat, in the name of whoever caused them.
_SERVICE = re.compile(
    r"pinned_message|(new|left|delete)_chat_.*|migrate_.*|.*forum_topic_.*|video_chat_.*"
    r"|.*_(created|changed|set|added|allowed)|connected_website"
)


class Party(BaseModel):
    """A user or a chat."""

    id: Number


class Entity(BaseModel):
    """A formatted stretch of a text, which Telegram counts in UTF-16 units."""

    type: str = ""
    offset: int
    length: int
    url: str | None = None
    language: str | None = None


def _formatted(text: str, entities: list[Entity]) -> Formatted:
    encoded = text.encode("utf-16-le")

    def place(units: int) -> int:
        return len(encoded[: 2 * max(units, 0)].decode("utf-16-le", "ignore"))

    spans = (
        StyledSpan(e.type, place(e.offset), place(e.offset + e.length), e.url or e.language or "")
        for e in entities
    )
    return Formatted(text, tuple(spans))


class Quote(BaseModel):
    text: str
    entities: list[Entity] = []

    @property
    def words(self) -> str:
        return _formatted(self.text, self.entities).marked()


class Media(NamedTuple):
    name: str
    file_id: str
    size: int
    # A voice note of the sender's own, and not one that was forwarded.
    is_spoken: bool = False


class ChatMessage(BaseModel):
    model_config = ConfigDict(validate_by_name=True, extra="allow")

    message_id: Number
    date: Number
    edit_date: Number | None = None
    chat: Party
    sender: Party | None = Field(None, alias="from")
    text: str | None = None
    caption: str | None = None
    entities: list[Entity] = []
    caption_entities: list[Entity] = []
    reply_to_message: "ChatMessage | None" = None
    quote: Quote | None = None
    media_group_id: str | None = None
    message_thread_id: Number | None = None
    is_topic_message: bool = False

    @cached_property
    def formatted(self) -> Formatted:
        if text := self.text or self.caption:
            return _formatted(text, self.entities or self.caption_entities)
        return rich.read(self._others.get("rich_message"))

    @property
    def words(self) -> str:
        """Its text or caption, as it was typed."""
        return self.formatted.marked()

    @property
    def media(self) -> Media | None:
        for kind, ending in _FILES.items():
            found = self._others.get(kind)
            file = found[-1] if found and isinstance(found, list) else found  # The largest size.
            if isinstance(file, dict) and "file_id" in file:
                known = ending or mimetypes.guess_extension(str(file.get("mime_type"))) or ""
                name = file.get("file_name") or kind + known
                is_spoken = kind == "voice" and not self.is_forwarded
                return Media(str(name), str(file["file_id"]), file.get("file_size") or 0, is_spoken)
        return None

    @property
    def forum_topic(self) -> int | None:
        """Outside a forum, a thread's id only means a chain of replies."""
        return self.message_thread_id if self.is_topic_message else None

    @property
    def replied(self) -> "ChatMessage | None":
        """In a forum, every message counts as a reply to the line that began its topic."""
        replied = self.reply_to_message
        return None if replied is None or replied.is_service else replied

    @property
    def is_forwarded(self) -> bool:
        marks = ("forward_origin", "forward_date", "is_automatic_forward")
        return any(self._others.get(mark) for mark in marks)

    @property
    def is_service(self) -> bool:
        return not self.words and any(map(_SERVICE.fullmatch, self._others))

    def is_from(self, user_id: int) -> bool:
        return self.sender is not None and self.sender.id == user_id

    @property
    def _others(self) -> dict[str, Any]:
        return self.model_extra or {}


class CallbackQuery(BaseModel):
    """A tap on a button. Its `data` need not be that of any button."""

    id: str
    sender: Party = Field(alias="from")
    message: ChatMessage
    data: str


class UpdateContent(BaseModel):
    """The kinds of update that relay acts on."""

    message: ChatMessage | None = None
    edited_message: ChatMessage | None = None
    callback_query: CallbackQuery | None = None

    @property
    def written(self) -> ChatMessage | None:
        return self.message or self.edited_message
