"""What a post to the chat holds, and where it goes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

from relay.protocol.text import units
from relay.settings import routing
from relay.settings.model import Settings
from relay.settings.routing import Route

Entity = dict[str, Any]
# Telegram ignores a message's entities past this many.
MOST_ENTITIES = 100
_STYLES = ("bold", "italic", "underline", "strikethrough", "code")


class Place(NamedTuple):
    """A chat, by names that the settings resolve when a post leaves.

    `bot` is a device's name, and empty for this device. The chat is the owner's `private` one,
    the one that gets that device's `lines`, or an id. `thread` is a topic of a forum.
    """

    bot: str = ""
    chat: int | str = "private"
    thread: int | None = None

    def __str__(self) -> str:
        return f"{self.bot}:{self.chat}" + (f":{self.thread}" if self.thread else "")

    @classmethod
    def parse(cls, text: str) -> Self:
        bot, chat, *thread = text.split(":")
        return cls(bot, chat if chat.isalpha() else int(chat), *map(int, thread))

    def route(self, settings: Settings) -> Route:
        device = self.bot or settings.require_device()
        if self.chat == "lines":
            return routing.route(device, settings)
        if self.chat == "private":
            return routing.owner_route(settings, device)
        return Route(routing.bot_of(device, settings), int(self.chat), thread=self.thread)


class Button(NamedTuple):
    """`data` comes back with a tap. It has at most 64 bytes, as in `HANDLER:anything`."""

    label: str
    data: str
    style: Literal["success", "danger", "primary"] | None = None


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes


@dataclass(frozen=True)
class Post:
    """One Telegram message. With a `file`, the text is its caption."""

    text: str
    entities: Sequence[Entity] = ()
    buttons: Sequence[Sequence[Button]] = ()
    file: Upload | None = None
    photo: bool = False
    reply_to: int | None = None
    silent: bool = False

    @classmethod
    def styled(cls, text: str, style: str, **details: str) -> Self:
        """Return a text that one entity covers."""
        entity = {"type": style, "offset": 0, "length": units(text), **details}
        return cls(text, [entity] if text.strip() else [])

    def then(self, more: "Post", gap: str = "\n\n") -> Self:
        """Return it with another's text and entities added. No gap follows an empty text."""
        start = self.text and self.text + gap
        shift = units(start)
        moved = [each | {"offset": each["offset"] + shift} for each in more.entities]
        return replace(self, text=start + more.text, entities=[*self.entities, *moved])

    def request(self) -> tuple[str, dict[str, Any]]:
        """Return the Bot API's method and parameters."""
        fields: dict[str, Any] = {"disable_notification": True} if self.silent else {}
        if self.buttons:
            rows = [[_key(*button) for button in row] for row in self.buttons]
            fields["reply_markup"] = {"inline_keyboard": rows}
        if self.reply_to:
            target = {"message_id": self.reply_to, "allow_sending_without_reply": True}
            fields["reply_parameters"] = target
        if self.entities:
            fields["caption_entities" if self.file else "entities"] = _within_limit(self.entities)
        if self.file is None:
            fields |= {"text": self.text, "link_preview_options": {"is_disabled": True}}
            return "sendMessage", fields
        if self.photo:
            return "sendPhoto", fields | {"photo": self.file, "caption": self.text}
        fields |= {"document": self.file, "disable_content_type_detection": True}
        return "sendDocument", fields | {"caption": self.text}

    def plain(self) -> Self:
        """Return it with no formatting and no photo. Each link's address follows its words."""
        data = self.text.encode("utf-16-le", "surrogatepass")
        links = [(e["offset"] + e["length"], e["url"]) for e in self.entities if "url" in e]
        for end, url in sorted(links, reverse=True):
            data = data[: 2 * end] + written_out(url).encode("utf-16-le") + data[2 * end :]
        return replace(self, text=data.decode("utf-16-le", "replace"), entities=(), photo=False)

    def as_edit(self) -> dict[str, Any]:
        """Return the parameters of `editMessageText`."""
        return replace(self, reply_to=None, silent=False).request()[1]


def _within_limit(entities: Sequence[Entity]) -> Sequence[Entity]:
    """Of too many, drop the last styles, since a link or a fold means more."""
    if len(entities) <= MOST_ENTITIES:
        return entities
    kept = sorted(entities, key=lambda entity: entity["type"] in _STYLES)[:MOST_ENTITIES]
    return sorted(kept, key=lambda entity: entity["offset"])


def _key(label: str, data: str, style: str | None = None) -> dict[str, str]:
    return {"text": label, "callback_data": data} | ({"style": style} if style else {})


def written_out(url: str) -> str:
    """Return what follows a link's words when they cannot be a link."""
    return f" ({url})"


class SentPost(NamedTuple):
    """A message in a chat. `number` is Telegram's id for it there."""

    bot_id: int
    chat_id: int
    number: int
    file_id: str | None = None
