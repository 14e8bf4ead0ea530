"""Records as the Bot API's JSON objects."""

import re
from collections.abc import Mapping

from relay.sandbox.telegram.chats import Chat, Message
from relay.sandbox.telegram.files import Document
from relay.sandbox.telegram.refusals import Json

_COMMAND = re.compile(r"/\w{1,64}(@\w+)?", re.ASCII)
_GIFT_TYPES = (
    "unlimited_gifts",
    "limited_gifts",
    "unique_gifts",
    "premium_subscription",
    "gifts_from_channels",
)


def file_json(document: Document) -> Json:
    """The fields that `Document` and `File` share."""
    return {
        "file_id": document.file_id,
        "file_unique_id": document.unique_id,
        "file_size": len(document.data),
    }


def message_json(
    message: Message, chat: Chat, users: Mapping[int, Json], nested: bool = False
) -> Json:
    """A `Message`. One that is `nested` in another does not bring the one that it replies to."""

    def inner(message_id: int | None) -> Json | None:
        if nested or message_id is None or message_id not in chat.messages:
            return None
        return message_json(chat.messages[message_id], chat, users, nested=True)

    document = message.document
    command = _COMMAND.match(message.text or "")
    origin = {"type": "hidden_user", "sender_user_name": "Stranger", "date": message.date}
    fields = {
        "message_id": message.id,
        "from": users[message.sender],
        "chat": chat.profile,
        "date": message.date,
        "edit_date": message.edit_date,
        "message_thread_id": message.thread,
        "is_topic_message": True if message.thread else None,
        "forward_origin": origin if message.forwarded else None,
        "reply_to_message": inner(message.reply_to),
        "pinned_message": inner(message.announces_pin),
        "text": message.text,
        "entities": command and [{"type": "bot_command", "offset": 0, "length": command.end()}],
        "link_preview_options": None if message.link_preview else {"is_disabled": True},
        "document": document and {"file_name": document.name, **file_json(document)},
        "caption": message.caption,
    }
    return {key: value for key, value in fields.items() if value is not None}


def full_chat_json(chat: Chat, pin: Message | None, users: Mapping[int, Json]) -> Json:
    """A `ChatFullInfo`."""
    info = {
        **chat.profile,
        "accent_color_id": 0,
        "max_reaction_count": 11,
        "accepted_gift_types": dict.fromkeys(_GIFT_TYPES, False),
    }
    if pin:
        info["pinned_message"] = message_json(pin, chat, users, nested=True)
    return info
