"""Channels: the ways out that a key such as `web:desk` can name."""

import re
from dataclasses import dataclass
from functools import cached_property

from relay.errors import RelayError
from relay.features.notifications.settings import NotificationSections
from relay.settings import routing
from relay.settings.model import Settings
from relay.settings.routing import Route
from relay.telegram.post import Place

PRIVATE = "telegram:private"
FORMS = "telegram:private, telegram:CHAT[:THREAD], web:NAME or device:NAME"

_CHAT = re.compile(r"(-?[1-9][0-9]{0,17})(?::([1-9][0-9]{0,9}))?")
# A forum's General topic has this id, but Telegram takes a post there only with none.
_GENERAL = 1
_REMEMBERED = 1000


@dataclass(frozen=True)
class ChatChannel:
    """A Telegram chat of this device's bot, or one thread in it."""

    key: str
    route: Route

    @property
    def place(self) -> Place:
        return Place.parse(self.key.removeprefix("telegram"))


@dataclass(frozen=True)
class Page:
    """One view of the web page."""

    key: str


@dataclass(frozen=True)
class PeerChannel:
    """A device's log."""

    key: str
    device: str


Channel = ChatChannel | Page | PeerChannel


class Channels:
    """Finds channels under one set of settings. Every spelling of a channel gives the same key."""

    _latest: "Channels | None" = None

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._found: dict[str, Channel] = {}

    @classmethod
    def of(cls, settings: Settings) -> "Channels":
        """Reuse what was found before: reading a token takes longer than storing a notification."""
        latest = cls._latest
        if latest is None or latest._settings is not settings:
            latest = cls._latest = cls(settings)
        return latest

    @cached_property
    def home(self) -> str | None:
        """The other device that keeps the topics, if there is one."""
        settings = self._settings
        if not (named := NotificationSections.of(settings).notify.home):
            return None
        home = settings.device_named(named, "notify", "home")
        return None if home == settings.here else home

    def find(self, key: str) -> Channel:
        """Return a channel, or raise a RelayError that says why it cannot be used."""
        channel = self._found.get(key)
        if channel is None:
            channel = self._build(key)
            if len(self._found) < _REMEMBERED:
                self._found[key] = channel
        return channel

    def _build(self, key: str) -> Channel:
        settings = self._settings
        kind, _, name = key.partition(":")
        match kind.lower():
            case "web" if name:
                return Page(f"web:{name}")
            case "device" if name:
                device = settings.table.find(name).name
                if device != settings.require_device():
                    routing.bot_of(device, settings)
                return PeerChannel(f"device:{device}", device)
            case "telegram" if name.lower() == "private":
                return ChatChannel(PRIVATE, routing.owner_route(settings))
            case "telegram" if chat := _CHAT.fullmatch(name):
                chat_id, thread = int(chat[1]), int(chat[2]) if chat[2] else None
                if thread == _GENERAL:
                    return self.find(f"telegram:{chat_id}")
                if chat_id > 0 and not thread and chat_id == routing.owner_id(settings):
                    return self.find(PRIVATE)
                bot = routing.bot_of(settings.require_device(), settings)
                return ChatChannel(f"telegram:{name}", Route(bot, chat_id))
        raise RelayError(f"there is no such channel. Write it as {FORMS}.")
