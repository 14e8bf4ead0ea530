"""The Bot API calls on one device's mailbox."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from aiogram import methods
from aiogram.types import BufferedInputFile, InputMediaDocument, Message

from relay.settings.routing import Route
from relay.sync.mailbox.format import FILE_NAME, is_mailbox, join_parcels, split_parcels
from relay.sync.mailbox.state import Version
from relay.telegram.client import BotClient, parse
from relay.telegram.failures import Refused, Uncertain


def _version(message: Message) -> Version:
    if (file := message.document) is None:
        raise Uncertain("Telegram's answer did not name the mailbox's file.")
    return Version(message.message_id, file.file_id, file.file_unique_id, message.caption or "")


@dataclass(frozen=True)
class Pin:
    """The pinned message in the owner's private chat with one bot."""

    client: BotClient
    route: Route

    async def look(self) -> Version | None:
        """Return the newest pin, if it is a mailbox that this very bot wrote."""
        chat = await self.client.call(self.route, methods.GetChat(chat_id=self.route.chat_id))
        pinned = chat.get("pinned_message") if isinstance(chat, dict) else None
        message = parse(Message, pinned) if is_mailbox(pinned, self.route.bot.id) else None
        return _version(message) if message else None

    async def read(self, file_id: str) -> list[bytes]:
        return split_parcels(await self.client.download(self.route.bot, file_id))

    async def write(self, message_id: int | None, parcels: list[bytes], caption: str) -> Version:
        """Replace a mailbox's file, or with no `message_id` post a new mailbox."""
        file, chat = BufferedInputFile(join_parcels(parcels), FILE_NAME), self.route.chat_id
        method: methods.TelegramMethod[Any]
        if message_id is None:
            method = methods.SendDocument(
                chat_id=chat, document=file, caption=caption, disable_notification=True
            )
        else:
            media = InputMediaDocument(media=file, caption=caption)
            method = methods.EditMessageMedia(chat_id=chat, message_id=message_id, media=media)
        return _version(await self.client.upload(self.route, method, len(file.data)))

    async def pin(self, message_id: int) -> None:
        method = methods.PinChatMessage(
            chat_id=self.route.chat_id, message_id=message_id, disable_notification=True
        )
        await self.client.call(self.route, method)

    async def retire(self, message_id: int) -> None:
        """Unpin an old mailbox, and delete it or, once it is too old for that, empty it."""
        chat = self.route.chat_id
        with suppress(Refused):
            unpin = methods.UnpinChatMessage(chat_id=chat, message_id=message_id)
            await self.client.call(self.route, unpin)
        try:
            delete = methods.DeleteMessage(chat_id=chat, message_id=message_id)
            await self.client.call(self.route, delete)
        except Refused as refusal:
            if "not found" not in refusal.description:
                with suppress(Refused):
                    await self.write(message_id, [], "An old relay mailbox. You may delete it.")
