"""Everything that the simulated Telegram knows, behind one lock."""

import hashlib
import itertools
import random
import re
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from relay.sandbox.telegram.buttons import TAP_LIFETIME, Tap
from relay.sandbox.telegram.chats import Chat, Message
from relay.sandbox.telegram.clock import Clock
from relay.sandbox.telegram.files import Files
from relay.sandbox.telegram.flood import Allowance
from relay.sandbox.telegram.refusals import Json, bad_request, forbidden
from relay.sandbox.telegram.render import message_json
from relay.sandbox.telegram.updates import LIFETIME, Updates

OWNER = 5_550_001_234
GROUP = -1_001_234_567_890

FIRST_BOT_ID = 7_000_000_001
FIRST_PRIVATE_TOPIC = 900_000_001
SUPERGROUPS_BELOW = -(10**12)
OWNER_CHANGE_LAG = 60
UNPIN_GAP = 1


@dataclass(slots=True, eq=False)
class Bot:
    """A bot's account. Tests may set the fields from `bot_to_bot` to `kicked`."""

    name: str
    id: int
    username: str
    token: str = field(repr=False)
    updates: Updates = field(repr=False)
    bot_to_bot: bool = False
    has_topics: bool = False
    webhook: str = ""
    blocked: bool = False
    revoked: bool = False
    kicked: bool = False
    commands: list[Json] = field(default_factory=list)
    commands_by_scope: dict[str, list[Json]] = field(default_factory=dict, repr=False)
    chats: dict[int, Chat] = field(default_factory=dict, repr=False)
    files: Files = field(default_factory=Files, repr=False)
    allowance: Allowance = field(default_factory=Allowance, repr=False)
    taps: dict[str, Tap] = field(default_factory=dict, repr=False)
    # One account numbers the messages of all its private chats in one sequence.
    message_ids: Iterator[int] = field(default_factory=lambda: itertools.count(1), repr=False)


class World:
    """The bots, people and chats. Whoever reads or changes them holds `lock`."""

    def __init__(self, names: Iterable[str], dice: random.Random) -> None:
        self.lock = threading.Condition()
        self.clock = Clock()
        self.flood_limits = True
        self.stale_pins = False
        self.echo_pins = True
        self.users: dict[int, Json] = {}
        self.groups: dict[int, Chat] = {}
        self.bots: dict[str, Bot] = {}
        self._dice = dice
        self._topic_ids = itertools.count(FIRST_PRIVATE_TOPIC)
        self.add_person(OWNER)
        self.add_group(GROUP)
        for name in names:
            self.add_bot(name)

    def add_bot(self, name: str) -> Bot:
        """Make a bot, which the owner has started."""
        if name in self.bots:
            raise ValueError(f"there is already a bot named {name!r}")
        bot_id = FIRST_BOT_ID + len(self.bots)
        username = re.sub(r"[^a-z0-9]", "_", name.lower()) + "_relay_bot"
        token = f"{bot_id}:AA{hashlib.sha256(name.encode()).hexdigest()[:33]}"
        bot = Bot(name, bot_id, username, token, Updates(self.clock, self.lock, self._dice))
        self.bots[name] = bot
        self.users[bot_id] = {
            "id": bot_id,
            "is_bot": True,
            "first_name": name,
            "username": username,
        }
        self.private_chat(bot, OWNER)
        return bot

    def add_person(self, user_id: int) -> None:
        name = "Owner" if user_id == OWNER else "Stranger"
        self.users.setdefault(user_id, {"id": user_id, "is_bot": False, "first_name": name})

    def add_group(self, chat_id: int) -> Chat:
        """Make a group that holds every bot. The id tells a supergroup from a basic one."""
        if chat_id >= 0:
            raise ValueError(f"a group's id is negative, and {chat_id} is not")
        kind = "supergroup" if chat_id < SUPERGROUPS_BELOW else "group"
        profile = {"id": chat_id, "type": kind, "title": "Devices"}
        return self.groups.setdefault(chat_id, Chat(profile, itertools.count(1)))

    def add_topic(self, chat: Chat) -> int:
        """Start a topic, which makes a group a forum. Its id is that of its first line."""
        chat.profile["is_forum"] = True
        next(chat.message_ids)  # No topic may get the id 1, which stands for General.
        created = {"name": f"Topic {len(chat.topics) + 1}", "icon_color": 0x6FB9F0}
        line = self.post(chat, OWNER, other={"forum_topic_created": created})
        chat.messages[line.id] = replace(line, thread=line.id)
        chat.topics[line.id] = str(created["name"])
        return line.id

    def add_private_topic(self, bot: Bot, chat: Chat, name: str, by: int) -> int:
        """Start a topic in a private chat. Unlike a group's, its id is no message's."""
        if not bot.has_topics:
            raise bad_request("the chat is not a forum")
        chat.topics[topic := next(self._topic_ids)] = name
        created: Json = {"name": name, "icon_color": 0x6FB9F0}
        created |= {} if by == bot.id else {"is_name_implicit": True}
        line = self.post(chat, by, thread=topic, other={"forum_topic_created": created})
        if by != bot.id:
            self.tell(bot, chat, line)
        return topic

    def private_chat(self, bot: Bot, user_id: int) -> Chat:
        """The bot's chat with a known person or bot, started now if there was none."""
        if user_id not in bot.chats:
            profile = {**self.users[user_id], "type": "private"}
            del profile["is_bot"]
            bot.chats[user_id] = Chat(profile, bot.message_ids)
        return bot.chats[user_id]

    def bot_by_id(self, bot_id: int) -> Bot | None:
        return next((bot for bot in self.bots.values() if bot.id == bot_id), None)

    def find_chat(self, bot: Bot, address: str) -> Chat:
        """The chat that a `chat_id` names, if the bot may look at it."""
        for peer in self.bots.values():
            if address.lower() == f"@{peer.username}" and peer is not bot:
                self._check_bot_to_bot(bot, peer)
                return self.private_chat(bot, peer.id)
        chat_id = int(address) if re.fullmatch(r"-?[0-9]{1,19}", address) else 0
        chat = bot.chats.get(chat_id) or self.groups.get(chat_id)
        if chat is None:
            raise bad_request("chat not found" if address else "chat_id is empty")
        if chat.upgraded_to:
            raise bad_request(
                "group chat was upgraded to a supergroup chat", migrate_to_chat_id=chat.upgraded_to
            )
        if chat.is_group and bot.kicked:
            raise forbidden(f"bot was kicked from the {chat.profile['type']} chat")
        return chat

    def writable_chat(self, bot: Bot, address: str) -> Chat:
        """The chat that a `chat_id` names, if the bot may change it."""
        for user_id, user in self.users.items():
            if address == str(user_id) and not user["is_bot"] and user_id not in bot.chats:
                raise forbidden("bot can't initiate conversation with a user")
        chat = self.find_chat(bot, address)
        if chat.id == OWNER and bot.blocked:
            raise forbidden("bot was blocked by the user")
        if peer := self.bot_by_id(chat.id):
            self._check_bot_to_bot(bot, peer)
        return chat

    def spend_allowance(self, bot: Bot, chat: Chat) -> None:
        """Count a send or an edit against the flood limits, if they are on."""
        if self.flood_limits:
            bot.allowance.spend(chat.id, self.clock.steady())

    def post(self, chat: Chat, sender: int, age: float = 0, **content: Any) -> Message:
        """Add a message to a chat, dated `age` seconds ago. Nobody is told."""
        date = int(self.clock.now() - age)
        message = Message(next(chat.message_ids), sender, date, chat=chat.id, **content)
        chat.messages[message.id] = message
        return message

    def tell(self, bot: Bot, chat: Chat, message: Message) -> None:
        """Give a bot the update for a message, or for its edit. It lasts a day from then."""
        kind = "edited_message" if message.edit_date else "message"
        age = int(self.clock.now()) - (message.edit_date or message.date)
        bot.updates.offer(kind, message_json(message, chat, self.users), LIFETIME - age)

    def tap(self, bot: Bot, chat: Chat, message: Message, user: int, data: str) -> Tap:
        """Give a bot the update for a tap, which does not wait for long."""
        tap = Tap(self.clock.now())
        bot.taps[tap.id] = tap
        query = {
            "id": tap.id,
            "from": self.users[user],
            "message": message_json(message, chat, self.users),
            "chat_instance": str(chat.id),
            "data": data,
        }
        bot.updates.offer("callback_query", query, TAP_LIFETIME)
        return tap

    def pass_to_peer(self, bot: Bot, chat: Chat, message: Message) -> None:
        """If the chat is with another bot, give that bot its own copy of the message."""
        peer = self.bot_by_id(chat.id)
        if peer is None:
            return
        their_chat = self.private_chat(peer, bot.id)
        document = message.document and message.document.for_another_bot()
        if document:
            peer.files.keep(document)
        number = next(their_chat.message_ids)
        copy = replace(message, id=number, chat=bot.id, document=document, reply_to=None)
        their_chat.messages[copy.id] = copy
        self.tell(peer, their_chat, copy)

    def pin(self, bot: Bot, chat: Chat, message_id: int, by: int) -> None:
        """Pin a message and add the service line, which `bot` may hear of."""
        chat.pins.add(message_id)
        line = self.post(chat, by, announces_pin=message_id, silent=True)
        if by != bot.id or self.echo_pins:
            self.tell(bot, chat, line)

    def lag_behind_owner(self, chat: Chat) -> None:
        """With `stale_pins`, hide the change that a person is about to make from `getChat`."""
        now = self.clock.steady()
        if self.stale_pins:
            chat.cache_pin(chat.shown_pin(now), until=now + OWNER_CHANGE_LAG)

    def refresh_pin(self, chat: Chat, after_unpin: bool = False) -> None:
        """Show a bot's own change in `getChat`: with `stale_pins`, an unpin leaves a gap first."""
        gap = UNPIN_GAP if after_unpin and self.stale_pins else 0
        chat.cache_pin(None, until=self.clock.steady() + gap)

    @staticmethod
    def _check_bot_to_bot(bot: Bot, peer: Bot) -> None:
        if not (bot.bot_to_bot and peer.bot_to_bot):
            raise bad_request("USER_BOT_TO_BOT_DISABLED")
