"""Long-polling a bot, without ever competing with another program for it."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from aiogram import methods
from aiogram.types import BotCommand, BotCommandScopeChat, Message

from relay.errors import RelayError, SettingsError
from relay.faces.chat import listening, updates
from relay.faces.chat.commands import menu
from relay.protocol.pacing import NEVER, backoff
from relay.protocol.times import MINUTE, span
from relay.runtime import Runtime
from relay.settings.model import Settings
from relay.settings.plugin import plugin_uses_bot
from relay.settings.routing import CHAT_BOT, Bot, bot_of, fingerprint, owner_id, usable_bots
from relay.sync import push
from relay.sync.exchange import Exchange
from relay.system import runner
from relay.system.connections import RequestFailed
from relay.system.logs import log
from relay.telegram import topics
from relay.telegram.client import ANSWER_SECONDS, BotClient, parse
from relay.telegram.failures import Flooded, Refused, Uncertain

WANTED_UPDATES = ("message", "edited_message", "callback_query")
POLL_SECONDS = 20
# The most updates that one poll brings.
FULL_BATCH = 100
# How often a daemon that is not polling checks whether it may.
RECHECK_SECONDS = 30
# This many 409s within the window mean another poller, and not a one-off `getUpdates`.
CONFLICTS, CONFLICT_WINDOW = 3, 10 * MINUTE
# In a listener's first minutes one is enough, since the other program was there first.
FIRST_MINUTES = 5 * MINUTE
YIELD_SECONDS = 30 * MINUTE


class Listener:
    """Polls this device's own bot, or the one that is `named` CHAT_BOT.

    It lives as long as the daemon, so that it remembers a rival poller across a sleep.
    """

    def __init__(self, named: str = "") -> None:
        self._named, self._part = named, "chat bot" if named else "chat"
        self._settings: Settings | None = None
        self._conflicts: list[float] = []
        self._yield_until = NEVER
        self._first_heard: float | None = None
        self._failures = 0

    async def run(self, rt: Runtime) -> None:
        if self._named and rt.settings.chat_token is None:
            return
        if rt.settings is not self._settings:
            self._settings, self._conflicts, self._yield_until = rt.settings, [], NEVER
            listening.note(rt, self._named, "starting")
        rt.health.of(self._part).note = "not listening yet."
        async with BotClient(rt.settings, rt.clock) as client:
            while True:
                try:
                    pause = await self._listen(rt, client)
                except RelayError as error:
                    pause = self._after(rt, error)
                finally:
                    listening.note_drained(rt, self._named, drained=False)
                await asyncio.sleep(pause)

    async def _listen(self, rt: Runtime, client: BotClient) -> float:
        """Poll for as long as nothing is in the way. Return the seconds until the next try."""
        if not self._named and rt.settings.listen is False:
            return await self._stand_aside(rt, client, "`listen` is false.")
        if (left := self._yield_until - time.time()) > 0:
            rt.health.failed(
                self._part,
                f"not listening: another program polls this bot, so relay yields for "
                f"{span(YIELD_SECONDS)} at a time. Stop that program and run "
                f"`relay service restart`, or {self._way_out}.",
            )
            return min(left, RECHECK_SECONDS)
        poller = _Poller(rt, client, self._bot(rt.settings), self._named)
        # A poll that returns at once proves nothing about a rival, who would not be waiting yet.
        seconds = POLL_SECONDS if self._is_contested() else 0
        while self._named or not await _plugin_has(rt, poller.bot):
            if not await poller.prepare():
                reason = "this bot has a webhook, which relay never deletes."
                return await self._stand_aside(rt, client, reason)
            await poller.poll(seconds)
            self._note(rt, is_listening=True)
            rt.health.succeeded(self._part, note=f"listening as @{poller.name}")
            self._first_heard, self._failures = self._first_heard or rt.now(), 0
            await poller.offer_menu()
            # Held orders wait for an empty poll, so do not long-poll until there has been one.
            seconds = POLL_SECONDS if listening.is_drained(rt, self._named) else 0
        reason = "Claude Code's Telegram plugin is set up for this bot."
        return await self._stand_aside(rt, client, reason)

    @property
    def _way_out(self) -> str:
        return "give RELAY_CHAT_TOKEN a bot of its own" if self._named else "set listen = false"

    def _bot(self, settings: Settings) -> Bot:
        bot = bot_of(self._named or settings.require_device(), settings)
        for other in usable_bots(settings).values() if self._named else ():
            if other.id == bot.id:
                raise SettingsError(
                    f"{bot.source} is {other.device}'s bot. Make a further one with @BotFather."
                )
        return bot

    def _note(self, rt: Runtime, *, is_listening: bool) -> None:
        listening.note(rt, self._named, "listening" if is_listening else "off")
        if not self._named:
            rt.need(Exchange).listening = is_listening

    async def _stand_aside(self, rt: Runtime, client: BotClient, reason: str) -> float:
        """Not listening is a fault only if the settings insist on it."""
        self._note(rt, is_listening=False)
        if self._named or rt.settings.listen is True:
            rt.health.failed(self._part, f"not listening: {reason} Remove it, or {self._way_out}.")
        else:
            rt.health.succeeded(self._part, note=f"not listening: {reason}")
        with suppress(SettingsError):
            await _set_menu(rt, client, self._bot(rt.settings), {})
        return RECHECK_SECONDS

    def _is_contested(self) -> bool:
        since = time.time() - CONFLICT_WINDOW - YIELD_SECONDS
        return any(at > since for at in self._conflicts)

    def _after(self, rt: Runtime, error: RelayError) -> float:
        """Report a failure, and return how long to pause."""
        self._failures += 1
        # After a transient error, peers may go on pushing. Telling them would cost a mailbox write.
        if isinstance(error, Refused) or not isinstance(error, RequestFailed):
            self._note(rt, is_listening=False)
        is_conflict = isinstance(error, Refused) and error.code == 409
        if is_conflict and "webhook" not in str(error).lower():
            return self._after_conflict(rt)
        rt.health.failed(self._part, f"not listening: {error}")
        if isinstance(error, Flooded):
            return error.seconds
        return backoff(self._failures, longest=RECHECK_SECONDS if isinstance(error, Refused) else 5)

    def _after_conflict(self, rt: Runtime) -> float:
        now = time.time()
        self._conflicts = [*self._conflicts[1 - CONFLICTS :], now]
        is_new = self._first_heard is None or rt.now() - self._first_heard < FIRST_MINUTES
        is_often = len(self._conflicts) == CONFLICTS and now - self._conflicts[0] < CONFLICT_WINDOW
        if is_new or is_often:
            self._yield_until = now + YIELD_SECONDS
            log.warning("chat.yielding", seconds=YIELD_SECONDS)
            return 0
        rt.health.failed(self._part, "not listening: another program has just polled this bot.")
        return 1


class _Poller:
    """One unbroken run of polls."""

    def __init__(self, rt: Runtime, client: BotClient, bot: Bot, named: str) -> None:
        self._rt, self._client, self.bot, self._named = rt, client, bot, named
        self.name: str | None = None
        self._allowed: list[str] | None = None
        # The offset is sent with one poll only, and never saved. After a quiet week update ids can
        # restart lower, and an old offset would delete unread updates. `updates` drops repeats.
        self._offset: int | None = None
        self._menu_due = self._me_due = NEVER
        self._menu_language = ""

    async def prepare(self) -> bool:
        """Return whether the bot can be polled, which a webhook rules out."""
        if self.name is None:
            owner_id(self._rt.settings)  # Without it, a poll would throw the owner's words away.
            webhook = _object(await self._client.call(self.bot, methods.GetWebhookInfo()))
            if webhook.get("url"):
                return False
            # Telegram keeps `allowed_updates` for every later client, so only add to it.
            if allowed := webhook.get("allowed_updates"):
                self._allowed = list(dict.fromkeys([*allowed, *WANTED_UPDATES]))
        # The owner may switch topics on at any time, and no update tells of that.
        if time.monotonic() > self._me_due:
            me = _object(await self._client.call(self.bot, methods.GetMe()))
            has_topics = bool(me.get("has_topics_enabled"))
            await runner.run(topics.note_switch, self._rt.db, self.bot.id, on=has_topics)
            self.name, self._me_due = str(me.get("username", "")), time.monotonic() + 5 * MINUTE
        return True

    async def poll(self, seconds: int) -> None:
        """Confirm the last batch, and commit the next."""
        rt, asked_at = self._rt, time.time()
        ask = methods.GetUpdates(
            offset=self._offset, timeout=seconds, allowed_updates=self._allowed
        )
        batch = await self._client.call(self.bot, ask, seconds + ANSWER_SECONDS)
        if not isinstance(batch, list):
            raise Uncertain("Telegram's answer was not a list of updates.")
        arrived = [each for each in map(_object, batch) if type(each.get("update_id")) is int]
        if batch and not arrived:
            raise Uncertain("Telegram's updates had no ids.")
        # An answer that lay unread during a sleep says nothing of what has come since.
        is_stale = abs(time.time() - asked_at) > seconds + ANSWER_SECONDS
        owners = [each for each in map(_author, arrived) if each.get("id") == owner_id(rt.settings)]
        is_last = not (is_stale or owners or len(batch) >= FULL_BATCH)
        listening.note_drained(rt, self._named, drained=is_last)
        # This comes first, so that the first answer is already in that language.
        if tags := [str(tag) for each in owners if (tag := each.get("language_code"))]:
            await runner.run(_hear_language, rt, tags[-1])
        if kept := [update for update in arrived if not _is_from_a_bot(update)]:
            await runner.run(updates.store, rt, self.bot.id, self.name or "", kept)
        if self.bot.device != CHAT_BOT:
            pushed = (parse(Message, each["message"]) for each in filter(_is_from_a_bot, arrived))
            await self._give([*filter(None, pushed)])
        self._offset = arrived[-1]["update_id"] + 1 if arrived else None

    async def offer_menu(self) -> None:
        language = self._rt.language
        if time.monotonic() > self._menu_due or language != self._menu_language:
            self._menu_due, self._menu_language = time.monotonic() + 10 * MINUTE, language
            items = await runner.run(menu, self._rt)
            await _set_menu(self._rt, self._client, self.bot, items)

    async def _give(self, pushed: list[Message]) -> None:
        try:
            await push.receive(self._rt, self._client, pushed)
        except RelayError:
            raise
        except Exception:  # Left unconfirmed, it would come back for ever, ahead of all others.
            log.exception("chat.push_crashed")


def _hear_language(rt: Runtime, tag: str) -> None:
    told = rt.language_for_peers
    rt.learn_language(tag, is_heard=True)
    if rt.language_for_peers != told:
        rt.need(Exchange).stir()


async def _plugin_has(rt: Runtime, bot: Bot) -> bool:
    if rt.settings.listen != "auto":
        return False
    return bool(await runner.run(plugin_uses_bot, rt.settings, rt.environ, bot))


async def _set_menu(rt: Runtime, client: BotClient, bot: Bot, items: dict[str, str]) -> None:
    """Set the menu for the owner's chat only. An empty one restores the bot's default menu."""
    with suppress(RelayError):  # The commands work without it, and a later call tries again.
        owner = owner_id(rt.settings)
        fact, wanted = f"chat.menu.{bot.id}", fingerprint(owner, items) if items else None
        if rt.db.recall(fact) != wanted:
            commands = [BotCommand(command=name, description=text) for name, text in items.items()]
            scope = BotCommandScopeChat(chat_id=owner)
            await client.call(bot, methods.SetMyCommands(commands=commands, scope=scope))
            await runner.run(rt.db.remember, fact, wanted)


def _is_from_a_bot(update: dict[str, Any]) -> bool:
    """Such a message is for the push lane, which commits the parcel in it."""
    return "message" in update and bool(_author(update).get("is_bot"))


def _author(update: dict[str, Any]) -> dict[str, Any]:
    content = next((update[kind] for kind in WANTED_UPDATES if kind in update), None)
    return _object(_object(content).get("from"))


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
