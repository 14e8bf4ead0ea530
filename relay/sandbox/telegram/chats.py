"""Chats, their messages and their pins."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from relay.sandbox.telegram.entities import covered
from relay.sandbox.telegram.files import Document
from relay.sandbox.telegram.refusals import Json


@dataclass(frozen=True, slots=True)
class Message:
    """A message at one moment: an edit makes a new record. `sender` is a user's or a bot's id."""

    id: int
    sender: int
    date: int
    text: str | None = None
    caption: str | None = None
    document: Document | None = None
    silent: bool = False
    thread: int | None = None
    reply_to: int | None = None
    parse_mode: str | None = None
    link_preview: bool = True
    forwarded: bool = False
    edit_date: int | None = None
    announces_pin: int | None = None
    chat: int = 0
    entities: tuple[Json, ...] = ()
    keyboard: tuple[tuple[Json, ...], ...] = ()
    reaction: str | None = None
    quote: str | None = None
    album: str | None = None
    # Any further fields of the API's `Message`, such as a sticker.
    other: Json = field(default_factory=dict, hash=False)

    @property
    def words(self) -> str:
        """The text, or the caption."""
        return self.text or self.caption or ""

    @property
    def kind(self) -> str | None:
        """What its file is shown as: "document", "photo" or "voice"."""
        return self.document.kind if self.document else None

    @property
    def buttons(self) -> dict[str, str]:
        """Each button's data, by its label."""
        return {key["text"]: key.get("callback_data", "") for row in self.keyboard for key in row}

    @property
    def is_service(self) -> bool:
        """Whether Telegram wrote it, to announce a pin or a topic."""
        return bool(self.announces_pin) or "forum_topic_created" in self.other

    def marked(self, kind: str) -> list[str]:
        """The stretches of its words that entities of this type mark."""
        return [covered(self.words, entity) for entity in self.entities if entity["type"] == kind]

    @property
    def name(self) -> str | None:
        """The document's file name."""
        return self.document.name if self.document else None

    @property
    def data(self) -> bytes | None:
        """The document's bytes."""
        return self.document.data if self.document else None


@dataclass(slots=True)
class Chat:
    """A group, or one bot's side of a private chat. `profile` is the API's `Chat` object."""

    profile: Json
    message_ids: Iterator[int]
    messages: dict[int, Message] = field(default_factory=dict)
    pins: set[int] = field(default_factory=set)
    # The names of its topics, by their ids.
    topics: dict[int, str] = field(default_factory=dict)
    upgraded_to: int | None = None
    cached_pin: Message | None = None
    cached_until: float = float("-inf")

    @property
    def id(self) -> int:
        """The other party's id, or the group's."""
        return int(self.profile["id"])

    @property
    def is_group(self) -> bool:
        return self.id < 0

    @property
    def pinned(self) -> Message | None:
        """Of the pinned messages, the one sent last, whichever was pinned last."""
        return self.messages[max(self.pins)] if self.pins else None

    def shown_pin(self, now: float) -> Message | None:
        """The pin as the API server's cache has it. Edits reach that cache at once."""
        if now >= self.cached_until:
            return self.pinned
        return self.cached_pin and self.messages.get(self.cached_pin.id, self.cached_pin)

    def cache_pin(self, pin: Message | None, until: float) -> None:
        """Show `pin` for a while, whatever is really pinned."""
        self.cached_pin, self.cached_until = pin, until

    def remove(self, message_id: int) -> None:
        """Delete a message, and its pin with it."""
        del self.messages[message_id]
        self.pins.discard(message_id)

    def remove_topic(self, topic: int) -> None:
        """Delete a topic, and every message in it."""
        del self.topics[topic]
        for message in [each for each in self.messages.values() if each.thread == topic]:
            self.remove(message.id)
