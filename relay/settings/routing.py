"""Routing: the token and the chat for a destination. It depends on that name and the settings."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass, field
from functools import lru_cache

from relay.errors import SettingsError
from relay.protocol.devices import OWNER
from relay.settings.devices import TOKEN_PREFIX
from relay.settings.model import Settings
from relay.settings.sources import Variable

_TOKEN = re.compile(r"(?:bot)?([0-9]{5,16}:[A-Za-z0-9_-]{30,80})", re.IGNORECASE)
_QUOTES = "\"'`“”‘’„«»<>;,"
# In place of a device's name: the further bot that is relay's alone. No device can be named so.
CHAT_BOT = "chat-bot"
_UNROUTED = ("TELEGRAM_BOT_TOKEN", "TELEGRAM_PEER_BOT_TOKEN")


@dataclass(frozen=True)
class Bot:
    """A device's bot. `source` says which variable gave the token, for error messages."""

    device: str
    token: str = field(repr=False)
    source: Variable

    @property
    def id(self) -> int:
        return int(self.token.partition(":")[0])


@dataclass(frozen=True)
class Route:
    """A bot and one of its chats. `source` is the variable that gave the chat, if one did."""

    bot: Bot
    chat_id: int
    source: Variable | None = None
    thread: int | None = None


def token_variable(device: str) -> str:
    return "RELAY_CHAT_TOKEN" if device == CHAT_BOT else TOKEN_PREFIX + device.upper()


def mend_token(text: str) -> str | None:
    """Return the token in a sloppy paste (`bot` in front, quotes, invisible marks), or None."""
    match = _TOKEN.fullmatch(_tidy(text))
    return match[1] if match else None


def bot_of(device: str, settings: Settings) -> Bot:
    """Return a device's bot, or raise SettingsError naming the variable to add or to correct."""
    device = settings.table.party(device).name
    name = token_variable(device)
    variable = settings.variable(name)
    if device == CHAT_BOT and settings.chat_token is not None:  # It may be in the TOML.
        value = settings.chat_token.get_secret_value()
        variable = Variable(name, value, settings.origin("chat_token"))
    if variable is None:
        unrouted = " and ".join(other for other in _UNROUTED if settings.variable(other))
        aside = f" relay never routes by {unrouted}, whose meaning differs by machine."
        own = [each.name for each in settings.table.in_use]
        is_unused = device in settings.table and device not in own
        known = f" Your devices are: {', '.join(own)}." if is_unused else ""
        raise SettingsError(
            f"{name} is not set. Add {device}'s bot token under that name to "
            f"{_file_for_tokens(settings)}, or run `relay init`.{known}{aside if unrouted else ''}"
        )
    token = mend_token(variable.value)
    if token is None:
        raise SettingsError(
            f"{variable} is not a whole bot token, which is digits, a colon and about 35 more "
            "characters. Copy it again from @BotFather."
        )
    return Bot(device, token, variable)


def usable_bots(settings: Settings) -> dict[str, Bot]:
    """Return the bots whose tokens are set and well formed. One bad token spoils no other."""
    return {
        device.name: bot_of(device.name, settings)
        for device in settings.table
        if (variable := settings.variable(token_variable(device.name)))
        and mend_token(variable.value)
    }


def route(destination: str, settings: Settings) -> Route:
    """Return where lines to `destination` go."""
    if destination == OWNER.name:
        return owner_route(settings)
    bot = bot_of(destination, settings)
    own = f"TELEGRAM_CHAT_ID_{bot.device.upper()}"
    variable = settings.variable(own) or settings.variable("TELEGRAM_CHAT_ID")
    if variable is None:
        raise SettingsError(
            f"TELEGRAM_CHAT_ID is not set, nor is {own}. Add one to "
            f"{_file_for_tokens(settings)}; `relay init` helps to find the id."
        )
    return Route(bot, read_chat_id(variable), variable)


def owner_id(settings: Settings) -> int:
    """Return the owner's user id, which is also the id of their private chat with each bot."""
    if settings.owner_id is not None:
        return settings.owner_id
    variable = settings.variable("TELEGRAM_CHAT_ID")
    if variable is None or read_chat_id(variable) < 0:
        raise SettingsError(
            "RELAY_OWNER_ID is not set, and TELEGRAM_CHAT_ID is not a private chat. "
            "Set RELAY_OWNER_ID to your own Telegram user id; `relay init` helps to find it."
        )
    return read_chat_id(variable)


def owner_route(settings: Settings, device: str | None = None) -> Route:
    """Return the owner's private chat with a device's bot, by default this device's."""
    source = settings.variable("RELAY_OWNER_ID" if settings.owner_id else "TELEGRAM_CHAT_ID")
    return Route(bot_of(device or settings.require_device(), settings), owner_id(settings), source)


def fingerprint(*parts: object) -> str:
    """Return a short digest by which two devices compare secrets without showing them."""
    return hashlib.sha256(repr(("relay", *parts)).encode()).hexdigest()[:12]


def read_chat_id(variable: Variable) -> int:
    text = re.sub("^[−–—]", "-", _tidy(variable.value))
    if not re.fullmatch(r"-?[1-9][0-9]{0,17}", text):
        raise SettingsError(
            f"{variable} is not a chat id, which is a whole number (negative for a group). "
            "`relay init` helps to find it."
        )
    return int(text)


@lru_cache  # The daemon asks for the same few tokens at each look at a mailbox.
def _tidy(text: str) -> str:
    visible = (char for char in text if unicodedata.category(char) not in ("Cc", "Cf", "Zs"))
    return "".join(visible).strip(_QUOTES)


def _file_for_tokens(settings: Settings) -> str:
    own, _, shared = settings.sources.files
    return str(shared if shared.exists() and not own.exists() else own)
