"""The simulator as its users see it: look into chats, act as a person, break things."""

import random
import ssl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Generic, Self, TypeVar

from relay.sandbox.telegram.buttons import Tap
from relay.sandbox.telegram.calls import Call
from relay.sandbox.telegram.chats import Chat, Message
from relay.sandbox.telegram.faults import Fault, FaultPlan, Rule
from relay.sandbox.telegram.files import Document, Upload
from relay.sandbox.telegram.gateway import DOWNLOAD, Gateway
from relay.sandbox.telegram.methods import METHODS
from relay.sandbox.telegram.refusals import Json
from relay.sandbox.telegram.server import Server
from relay.sandbox.telegram.world import GROUP, OWNER, Bot, World

T = TypeVar("T")


class _Dial(Generic[T]):
    """An attribute of the simulator that lives, under the same name, in one of its parts."""

    def __init__(self, part: str) -> None:
        self._part = part

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, simulator: object, owner: type) -> T:
        value: T = getattr(getattr(simulator, self._part), self._name)
        return value

    def __set__(self, simulator: object, value: T) -> None:
        setattr(getattr(simulator, self._part), self._name, value)


class Simulator:
    """A Bot API server on loopback, with a bot for each name. See docs/simulator.md."""

    flood_limits = _Dial[bool]("_world")
    stale_pins = _Dial[bool]("_world")
    echo_pins = _Dial[bool]("_world")
    round_trip = _Dial[float]("_server")
    connections = _Dial[int]("_server")

    def __init__(
        self,
        names: Iterable[str] = ("macbook", "wsl", "macmini"),
        flood_limits: bool = True,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.random = random.Random(0)
        self._world = World(names, self.random)
        self._faults = FaultPlan(self.random)
        self._gateway = Gateway(self._world, self._faults)
        self._server = Server(self._gateway, self._world.clock, tls)
        self.flood_limits = flood_limits
        self.bots = self._world.bots
        self.url = self._server.url

    def start(self) -> Self:
        """Begin to serve."""
        self._server.listen()
        return self

    def close(self) -> None:
        """Stop for good. The chats and the call log can still be read."""
        self._server.close()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def clock_offset(self) -> float:
        """The seconds by which Telegram's clock is ahead of this machine's."""
        return self._world.clock.offset

    @clock_offset.setter
    def clock_offset(self, seconds: float) -> None:
        self._world.clock.set_offset(seconds)

    def messages(self, name: str, chat: int = OWNER) -> list[Message]:
        """What a bot's chat holds, oldest first, less service lines and other bots' group posts."""
        bot = self.bots[name]
        hidden = {other.id for other in self.bots.values()} - {bot.id, chat}
        return [
            message
            for message in self._history(name, chat)
            if not message.is_service and message.sender not in hidden
        ]

    def message(self, name: str, message_id: int, chat: int = OWNER) -> Message:
        """A message as it is now."""
        with self._world.lock:
            return self._chat(name, chat).messages[message_id]

    def find(self, name: str, text: str, chat: int = OWNER) -> Message | None:
        """The bot's newest post whose text or caption holds `text`."""
        return next((post for post in self._posts(name, chat)[::-1] if text in post.words), None)

    def lines(self, name: str, chat: int = OWNER) -> list[str]:
        """The texts that the bot posted in a chat."""
        return [message.text for message in self._posts(name, chat) if message.text]

    def documents(self, name: str, chat: int = OWNER) -> list[Message]:
        """The messages with a document that the bot posted in a chat."""
        return [message for message in self._posts(name, chat) if message.kind == "document"]

    def photos(self, name: str, chat: int = OWNER) -> list[Message]:
        """The messages with a photo that the bot posted in a chat."""
        return [message for message in self._posts(name, chat) if message.kind == "photo"]

    def service_lines(self, name: str, chat: int = OWNER) -> list[Message]:
        """The lines that pins have added to a chat."""
        return [message for message in self._history(name, chat) if message.announces_pin]

    def pinned(self, name: str, chat: int = OWNER) -> Message | None:
        """The newest pinned message, even while `getChat` lags."""
        with self._world.lock:
            return self._chat(name, chat).pinned

    def calls(self, method: str | None = None, bot: str | None = None) -> list[Call]:
        """The latest requests, oldest first, with those that failed."""
        with self._world.lock:
            return self._gateway.log.select(method, bot)

    def count(self, method: str | None = None, bot: str | None = None) -> int:
        """How many requests there have been since the start."""
        with self._world.lock:
            return self._gateway.log.count(method, bot)

    def say(
        self,
        name: str,
        text: str = "",
        user: int = OWNER,
        chat: int | None = None,
        reply_to: int | None = None,
        forwarded: bool = False,
        pin: bool = False,
        *,
        quote: str | None = None,
        topic: int | None = None,
        entities: Iterable[Json] = (),
        photo: bytes | None = None,
        file: tuple[str, bytes] | None = None,
        voice: bytes | None = None,
        album: str | None = None,
        blocks: Iterable[Json] = (),
        age: float = 0,
        other: Json | None = None,
    ) -> int:
        """Write to a bot as a person, in private or in the group `chat`. Returns the message id."""
        world, bot = self._world, self.bots[name]
        media = {
            "photo": ("photo.jpg", photo) if photo else None,
            "document": file,
            "voice": ("voice.oga", voice) if voice else None,
        }
        files = [Document.from_upload(Upload(*sent), kind) for kind, sent in media.items() if sent]
        if len(files) > 1:
            raise ValueError("a message holds one file, and an album is several messages")
        rich = {"rich_message": {"blocks": content}} if (content := [*blocks]) else {}
        if rich and (text or files):
            raise ValueError("a rich message has only its blocks, and no text or file")
        with world.lock:
            world.add_person(user)
            place = world.add_group(chat) if chat and chat < 0 else world.private_chat(bot, user)
            if quote and not (reply_to and quote in place.messages[reply_to].words):
                raise ValueError(f"{quote!r} is not in the message that is replied to")
            if reply_to in place.messages and not (topic or place.is_group):
                topic = place.messages[reply_to].thread
            message = world.post(
                place,
                user,
                age,
                **{"caption" if files else "text": text or None},
                document=files[0] if files else None,
                entities=tuple(entities),
                reply_to=reply_to,
                quote=quote,
                forwarded=forwarded,
                thread=topic,
                album=album,
                other=rich | (other or {}),
            )
            if message.document:
                bot.files.keep(message.document)
            world.tell(bot, place, message)
            if pin:
                world.lag_behind_owner(place)
                world.pin(bot, place, message.id, by=user)
            return message.id

    def edit(
        self,
        name: str,
        message_id: int,
        text: str,
        chat: int = OWNER,
        entities: Iterable[Json] = (),
    ) -> None:
        """Change the text or the caption of a person's message, as that person."""
        world = self._world
        with world.lock:
            place = self._chat(name, chat)
            old = place.messages[message_id]
            if world.bot_by_id(old.sender) or old.forwarded:
                raise ValueError("a person can edit only their own words")
            new = replace(old, caption=text) if old.document else replace(old, text=text)
            new = replace(new, entities=tuple(entities), edit_date=int(world.clock.now()))
            place.messages[message_id] = new
            world.tell(self.bots[name], place, new)

    def tap(
        self,
        name: str,
        message: Message,
        label: str = "",
        user: int = OWNER,
        data: str | None = None,
    ) -> Tap:
        """Tap a button of this snapshot, which may be an old one, or else send any `data`."""
        with self._world.lock:
            self._world.add_person(user)
            chat = self._chat(name, message.chat)
            sent = message.buttons[label] if data is None else data
            present = chat.messages.get(message.id, message)
            return self._world.tap(self.bots[name], chat, present, user, sent)

    @contextmanager
    def together(self) -> Iterator[None]:
        """Answer no call during a `with` block, so that what is said in it comes in one batch."""
        with self._world.lock:
            yield

    def inject_update(self, name: str, update: Json) -> int:
        """Queue any JSON object as an update. Returns the `update_id` that it is given."""
        with self._world.lock:
            return self.bots[name].updates.add(update)

    def expire_updates(self) -> None:
        """Drop the updates that wait for every bot, as a day's delay would."""
        with self._world.lock:
            for bot in self.bots.values():
                bot.updates.clear()

    def unpin_all(self, name: str) -> None:
        """Unpin everything in the owner's chat with a bot, as the owner."""
        with self._world.lock:
            chat = self._chat(name, OWNER)
            self._world.lag_behind_owner(chat)
            chat.pins.clear()

    def clear_chat(self, name: str) -> None:
        """Delete the whole of the owner's chat with a bot, as the owner."""
        with self._world.lock:
            self.unpin_all(name)
            self._chat(name, OWNER).messages.clear()

    def add_bot(self, name: str) -> Bot:
        """Make another bot, which the owner has started."""
        with self._world.lock:
            return self._world.add_bot(name)

    def add_topic(self, chat: int = GROUP) -> int:
        """Start a topic in a group, which makes that a forum. Returns the topic's id."""
        with self._world.lock:
            return self._world.add_topic(self._world.groups[chat])

    def open_topic(self, name: str, title: str = "New chat") -> int:
        """Start a topic in the chat with a bot, as the owner's app does when they write in All."""
        with self._world.lock:
            return self._world.add_private_topic(
                self.bots[name], self._chat(name, OWNER), title, by=OWNER
            )

    def topics(self, name: str) -> dict[str, int]:
        """The ids of the topics in the owner's chat with a bot, by their names."""
        with self._world.lock:
            return {title: topic for topic, title in self._chat(name, OWNER).topics.items()}

    def delete_topic(self, name: str, topic: int) -> None:
        """Delete a topic and its messages, as the owner. The bot is not told."""
        with self._world.lock:
            self._chat(name, OWNER).remove_topic(topic)

    def add_group(self, chat_id: int) -> None:
        """Make another group that holds every bot."""
        with self._world.lock:
            self._world.add_group(chat_id)

    def upgrade_group(self, old_id: int) -> int:
        """Turn a group into a supergroup, and return its new id."""
        with self._world.lock:
            new_id = min(self._world.groups) - 1
            self._world.groups[old_id].upgraded_to = self._world.add_group(new_id).id
            return new_id

    def fail(
        self,
        fault: Fault,
        method: str | None = None,
        bot: str | None = None,
        times: int | None = None,
        chance: float = 1.0,
    ) -> None:
        """Strike matching calls with a fault, so many `times` or until `heal`."""
        # A misspelt name would strike nothing, and leave a test that proves nothing.
        for name, known in ((method, [*METHODS, DOWNLOAD]), (bot, list(self.bots))):
            if name is not None and name not in known:
                raise ValueError(f"{name!r} is not one of {', '.join(known)}")
        self._faults.add(Rule(fault, method, bot, times, chance))

    def heal(self) -> None:
        """End every fault, and close the connections that were stalled."""
        self._faults.heal()

    def go_offline(self) -> None:
        """Refuse new connections and cut the open ones."""
        self._server.disconnect()

    def go_online(self) -> None:
        """Accept connections again, at the same address."""
        self._server.listen()

    @contextmanager
    def offline(self) -> Iterator[None]:
        """Be offline for the length of a `with` block."""
        self.go_offline()
        try:
            yield
        finally:
            self.go_online()

    def _chat(self, name: str, chat: int) -> Chat:
        # A chat that nobody has started reads as empty, so that a test can wait for it to fill.
        found = self.bots[name].chats.get(chat) or self._world.groups.get(chat)
        return found or Chat({"id": chat}, iter(()))

    def _history(self, name: str, chat: int) -> list[Message]:
        with self._world.lock:
            return list(self._chat(name, chat).messages.values())

    def _posts(self, name: str, chat: int) -> list[Message]:
        sender = self.bots[name].id
        return [message for message in self._history(name, chat) if message.sender == sender]
