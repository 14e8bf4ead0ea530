"""Records as the Bot API's JSON objects."""

import re
from collections.abc import Mapping

from relay.sandbox.telegram.chats import Chat, Message
from relay.sandbox.telegram.entities import units
from relay.sandbox.telegram.files import Document
from relay.sandbox.telegram.pictures import sides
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

    entities = list(message.entities)
    if command := _COMMAND.match(message.words):
        entities.insert(0, {"type": "bot_command", "offset": 0, "length": command.end()})
    # In a forum, a message that replies to nothing comes as a reply to its topic's first line.
    replied = inner(message.reply_to or (message.thread if chat.is_group and chat.topics else None))
    rows = [list(row) for row in message.keyboard]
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
        "reply_to_message": replied,
        "quote": _quote_json(message.quote, replied) if message.quote and replied else None,
        "pinned_message": inner(message.announces_pin),
        "text": message.text,
        "entities" if message.text else "caption_entities": entities or None,
        "link_preview_options": None if message.link_preview else {"is_disabled": True},
        **(_media_json(message.document) if message.document else {}),
        "media_group_id": message.album,
        "caption": message.caption,
        "reply_markup": {"inline_keyboard": rows} if rows else None,
        **message.other,
    }
    return {key: value for key, value in fields.items() if value is not None}


def _media_json(document: Document) -> Json:
    if document.kind == "photo":
        width, height = sides(document.data) or (1280, 720)
        smallest = {**file_json(document.thumbnail), "width": 1, "height": 1}
        return {"photo": [smallest, {**file_json(document), "width": width, "height": height}]}
    if document.kind == "voice":
        return {"voice": {"duration": 1, "mime_type": "audio/ogg", **file_json(document)}}
    return {"document": {"file_name": document.name, **file_json(document)}}


def _quote_json(quote: str, replied: Json) -> Json:
    before, _, _ = (replied.get("text") or replied.get("caption", "")).partition(quote)
    return {"text": quote, "position": units(before), "is_manual": True}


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
