"""The Bot API's methods. Each runs under the world's lock and returns the `result`."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from relay.sandbox.telegram.buttons import MAX_NOTICE, TAP_LIFETIME, keyboard, reaction
from relay.sandbox.telegram.chats import Chat, Message
from relay.sandbox.telegram.entities import entities
from relay.sandbox.telegram.files import MAX_DOWNLOAD, Document
from relay.sandbox.telegram.params import Params
from relay.sandbox.telegram.pictures import recompressed
from relay.sandbox.telegram.refusals import Json, bad_request, conflict, not_found
from relay.sandbox.telegram.render import file_json, full_chat_json, message_json
from relay.sandbox.telegram.text import caption_text, message_text
from relay.sandbox.telegram.updates import MAX_LIMIT
from relay.sandbox.telegram.world import Bot, World

DELETABLE_FOR = 48 * 3600
DOCUMENTS = "documents/"
GENERAL_TOPIC = 1
LONGEST_TOPIC_NAME = 128


def download(bot: Bot, path: str) -> bytes:
    """The bytes behind a `file_path` that `getFile` gave this bot."""
    document = bot.files.get(path.removeprefix(DOCUMENTS)) if path.startswith(DOCUMENTS) else None
    if document is None or len(document.data) > MAX_DOWNLOAD:
        raise not_found()
    return document.data


def _get_me(world: World, bot: Bot, params: Params) -> Json:
    abilities = {"can_join_groups": True, "can_read_all_group_messages": False}
    return world.users[bot.id] | abilities | {"has_topics_enabled": bot.has_topics}


def _get_chat(world: World, bot: Bot, params: Params) -> Json:
    chat = world.find_chat(bot, params.text("chat_id"))
    return full_chat_json(chat, chat.shown_pin(world.clock.steady()), world.users)


def _get_file(world: World, bot: Bot, params: Params) -> Json:
    document = bot.files.get(params.text("file_id"))
    if document is None:
        raise bad_request("wrong file_id or the file is temporarily unavailable")
    if len(document.data) > MAX_DOWNLOAD:
        raise bad_request("file is too big")
    return {**file_json(document), "file_path": DOCUMENTS + document.file_id}


def _send_message(world: World, bot: Bot, params: Params) -> Json:
    return _send(world, bot, params, **_text_content(params))


def _send_document(world: World, bot: Bot, params: Params) -> Json:
    document = _document(bot, params, params.text("document") or "attach://document")
    return _send(world, bot, params, document=document, **_caption_content(params))


def _send_photo(world: World, bot: Bot, params: Params) -> Json:
    photo = _document(bot, params, params.text("photo") or "attach://photo", "photo")
    return _send(world, bot, params, document=photo, **_caption_content(params))


def _edit_text(world: World, bot: Bot, params: Params) -> Json:
    chat, message = _own_message(world, bot, params)
    if message.text is None:
        raise bad_request("there is no text in the message to edit")
    return _edit(world, bot, params, chat, replace(message, **_text_content(params)))


def _edit_caption(world: World, bot: Bot, params: Params) -> Json:
    chat, message = _own_message(world, bot, params)
    if message.document is None:
        raise bad_request("there is no caption in the message to edit")
    return _edit(world, bot, params, chat, replace(message, **_caption_content(params)))


def _edit_media(world: World, bot: Bot, params: Params) -> Json:
    media = params.nested("media")
    if media.text("type") != "document":
        raise bad_request("can't parse InputMedia: type is unsupported")
    chat, message = _own_message(world, bot, params)
    document = _document(bot, params, media.text("media"))
    edited = replace(message, text=None, document=document, **_caption_content(media))
    result = _edit(world, bot, params, chat, edited)
    bot.files.keep(document)
    if message.document:
        bot.files.release(message.document)
    return result


def _edit_buttons(world: World, bot: Bot, params: Params) -> Json:
    return _edit(world, bot, params, *_own_message(world, bot, params))


def _answer_tap(world: World, bot: Bot, params: Params) -> bool:
    tap = bot.taps.get(params.text("callback_query_id"))
    if tap is None or tap.answered or world.clock.now() - tap.at > TAP_LIFETIME:
        raise bad_request("query is too old and response timeout expired or query ID is invalid")
    if len(params.text("text")) > MAX_NOTICE:
        raise bad_request("MESSAGE_TOO_LONG")
    tap.text, tap.answered = params.text("text"), True
    return True


def _react(world: World, bot: Bot, params: Params) -> bool:
    chat, message = _target(world, bot, params, "react")
    reacted = replace(message, reaction=reaction(params))
    world.spend_allowance(bot, chat)
    chat.messages[message.id] = reacted
    return True


def _pin(world: World, bot: Bot, params: Params) -> bool:
    chat, message = _target(world, bot, params, "pin")
    if message.is_service:
        raise bad_request("service messages can't be pinned")
    world.pin(bot, chat, message.id, by=bot.id)
    world.refresh_pin(chat)
    return True


def _unpin(world: World, bot: Bot, params: Params) -> bool:
    chat = world.writable_chat(bot, params.text("chat_id"))
    message_id = params.integer("message_id") or max(chat.pins, default=0)
    if message_id not in chat.messages:
        raise bad_request("message to unpin not found")
    chat.pins.discard(message_id)
    world.refresh_pin(chat, after_unpin=True)
    return True


def _delete(world: World, bot: Bot, params: Params) -> bool:
    chat, message = _target(world, bot, params, "delete")
    if chat.is_group and message.sender != bot.id:
        raise bad_request("message can't be deleted")
    if world.clock.now() - message.date > DELETABLE_FOR:
        raise bad_request("message can't be deleted for everyone")
    chat.remove(message.id)
    return True


def _create_topic(world: World, bot: Bot, params: Params) -> Json:
    chat, name = world.writable_chat(bot, params.text("chat_id")), params.text("name").strip()
    if chat.is_group:
        raise bad_request("not enough rights to create a topic")
    if not 0 < len(name) <= LONGEST_TOPIC_NAME:
        raise bad_request("the name of a topic must have 1 to 128 characters")
    topic = world.add_private_topic(bot, chat, name, by=bot.id)
    return {"message_thread_id": topic, "name": name, "icon_color": 0x6FB9F0}


def _delete_topic(world: World, bot: Bot, params: Params) -> bool:
    chat = world.writable_chat(bot, params.text("chat_id"))
    if chat.is_group:
        raise bad_request("not enough rights to delete a topic")
    if (topic := _topic(bot, chat, params)) is None:
        raise bad_request("message thread not found")
    chat.remove_topic(topic)
    return True


def _get_updates(world: World, bot: Bot, params: Params) -> list[Json]:
    if bot.webhook:
        raise conflict(
            "can't use getUpdates method while webhook is active; "
            "use deleteWebhook to delete the webhook first"
        )
    if (allowed := params.array("allowed_updates")) is not None:
        bot.updates.allowed = allowed
    return bot.updates.poll(
        params.integer("offset"), params.integer("limit", MAX_LIMIT), params.integer("timeout")
    )


def _get_webhook_info(world: World, bot: Bot, params: Params) -> Json:
    info = {
        "url": bot.webhook or "",
        "has_custom_certificate": False,
        "pending_update_count": bot.updates.count(),
    }
    return {**info, "allowed_updates": bot.updates.allowed} if bot.updates.allowed else info


def _set_webhook(world: World, bot: Bot, params: Params) -> bool:
    url = params.text("url")
    if url and not url.startswith("https://"):
        raise bad_request("bad webhook: An HTTPS URL must be provided for webhook")
    _delete_webhook(world, bot, params)
    if url:
        bot.webhook = url
        bot.updates.terminate_poll(by="setWebhook request")
    return True


def _delete_webhook(world: World, bot: Bot, params: Params) -> bool:
    bot.webhook = ""
    if params.flag("drop_pending_updates"):
        bot.updates.clear()
    return True


def _set_commands(world: World, bot: Bot, params: Params) -> bool:
    commands = params.array("commands") or []
    if len(commands) > 100:
        raise bad_request("BOT_COMMANDS_TOO_MUCH")
    for command in commands:
        fields = Params.of(command)
        if not re.fullmatch(r"[a-z0-9_]{1,32}", fields.text("command")):
            raise bad_request("BOT_COMMAND_INVALID")
        if not 0 < len(fields.text("description")) <= 256:
            raise bad_request("BOT_COMMAND_DESCRIPTION_INVALID")
    bot.commands = bot.commands_by_scope[_scope(params)] = commands
    return True


def _get_commands(world: World, bot: Bot, params: Params) -> list[Json]:
    return bot.commands_by_scope.get(_scope(params), [])


METHODS: dict[str, Callable[[World, Bot, Params], Any]] = {
    "answerCallbackQuery": _answer_tap,
    "createForumTopic": _create_topic,
    "deleteForumTopic": _delete_topic,
    "deleteMessage": _delete,
    "deleteWebhook": _delete_webhook,
    "editMessageCaption": _edit_caption,
    "editMessageMedia": _edit_media,
    "editMessageReplyMarkup": _edit_buttons,
    "editMessageText": _edit_text,
    "getChat": _get_chat,
    "getFile": _get_file,
    "getMe": _get_me,
    "getMyCommands": _get_commands,
    "getUpdates": _get_updates,
    "getWebhookInfo": _get_webhook_info,
    "pinChatMessage": _pin,
    "sendDocument": _send_document,
    "sendMessage": _send_message,
    "sendPhoto": _send_photo,
    "setMessageReaction": _react,
    "setMyCommands": _set_commands,
    "setWebhook": _set_webhook,
    "unpinChatMessage": _unpin,
}


def _scope(params: Params) -> str:
    scope = params.nested("scope")
    kind = scope.text("type") or "default"
    return json.dumps([kind, scope.text("chat_id"), params.text("language_code")])


def _text_content(params: Params) -> Json:
    no_preview = params.nested("link_preview_options").flag("is_disabled")
    return {
        "text": message_text(params.text("text")),
        "entities": entities(params, "entities", params.text("text")),
        "parse_mode": params.text("parse_mode") or None,
        "link_preview": not (no_preview or params.flag("disable_web_page_preview")),
    }


def _caption_content(params: Params) -> Json:
    return {
        "caption": caption_text(params.text("caption")),
        "entities": entities(params, "caption_entities", params.text("caption")),
        "parse_mode": params.text("parse_mode") or None,
    }


def _document(bot: Bot, params: Params, reference: str, kind: str = "document") -> Document:
    if reference.startswith("attach://"):
        upload = params.upload(reference.removeprefix("attach://"))
        if upload is None:
            raise bad_request(f"there is no {kind} in the request")
        if kind == "photo":
            upload = replace(upload, data=recompressed(upload.data))
        return Document.from_upload(upload, kind)
    document = bot.files.get(reference)
    if document is None:
        raise bad_request("wrong file identifier/HTTP URL specified")
    if document.kind != kind:
        raise bad_request(f"can't use file of type {document.kind.title()} as {kind.title()}")
    return document


def _replied_to(chat: Chat, params: Params) -> int | None:
    reply = params.nested("reply_parameters")
    message_id = reply.integer("message_id") or params.integer("reply_to_message_id")
    if message_id in chat.messages:
        return message_id
    optional = any(source.flag("allow_sending_without_reply") for source in (reply, params))
    if message_id and not optional:
        raise bad_request("message to be replied not found")
    return None


def _topic(bot: Bot, chat: Chat, params: Params) -> int | None:
    topic = params.integer("message_thread_id")
    if topic and not (chat.is_group or bot.has_topics):
        raise bad_request("the chat is not a forum")
    is_forum = chat.topics or not chat.is_group
    if topic == GENERAL_TOPIC or (topic and is_forum and topic not in chat.topics):
        raise bad_request("message thread not found")
    return topic or None


def _send(world: World, bot: Bot, params: Params, **content: Any) -> Json:
    chat = world.writable_chat(bot, params.text("chat_id"))
    topic, reply_to = _topic(bot, chat, params), _replied_to(chat, params)
    content |= {
        "reply_to": reply_to,
        "silent": params.flag("disable_notification"),
        "thread": chat.messages[reply_to].thread if reply_to and not chat.is_group else topic,
        "keyboard": keyboard(params),
    }
    world.spend_allowance(bot, chat)
    message = world.post(chat, bot.id, **content)
    if message.document:
        bot.files.keep(message.document)
    world.pass_to_peer(bot, chat, message)
    return message_json(message, chat, world.users)


def _target(world: World, bot: Bot, params: Params, verb: str) -> tuple[Chat, Message]:
    chat = world.writable_chat(bot, params.text("chat_id"))
    message = chat.messages.get(params.integer("message_id"))
    if message is None:
        raise bad_request(f"message to {verb} not found")
    return chat, message


def _own_message(world: World, bot: Bot, params: Params) -> tuple[Chat, Message]:
    chat, message = _target(world, bot, params, "edit")
    if message.sender != bot.id or message.announces_pin:
        raise bad_request("message can't be edited")
    return chat, message


def _edit(world: World, bot: Bot, params: Params, chat: Chat, edited: Message) -> Json:
    edited = replace(edited, keyboard=keyboard(params))
    if edited == chat.messages[edited.id]:
        raise bad_request(
            "message is not modified: specified new message content and reply markup are "
            "exactly the same as a current content and reply markup of the message"
        )
    world.spend_allowance(bot, chat)
    chat.messages[edited.id] = replace(edited, edit_date=int(world.clock.now()))
    return message_json(chat.messages[edited.id], chat, world.users)
