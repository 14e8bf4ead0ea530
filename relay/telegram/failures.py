"""What a Bot API call can come to. Both clients classify their replies here."""

import json
from typing import Any

from relay.settings.routing import Bot, Route
from relay.system.connections import RequestFailed

# Telegram says 400 for these, though trying again works.
_PASSING = ("canceled by new edit", "file is temporarily unavailable")


class Uncertain(RequestFailed):
    """The request left and no usable answer came, so it may have happened."""


class Flooded(RequestFailed):
    """Nothing happened, and nothing will for `seconds`."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"Telegram's flood limit asks for a wait of {seconds:g} s.")
        self.seconds = seconds


class Refused(RequestFailed):
    """Nothing happened, and the same request would be refused again."""

    def __init__(self, message: str, code: int, description: str) -> None:
        super().__init__(message)
        self.code, self.description = code, description

    @property
    def is_topic_gone(self) -> bool:
        """Whether the topic was deleted, or the bot's topics were switched off."""
        return any(words in self.description for words in ("thread not found", "not a forum"))


class ChatMoved(Refused):
    """The group has become a supergroup, under a new id."""

    def __init__(self, description: str, chat_id: int) -> None:
        super().__init__(f"the group has become the supergroup {chat_id}.", 400, description)
        self.chat_id = chat_id


def read_reply(status: int, body: bytes, target: Bot | Route) -> Any:
    """Return the `result` of an `ok: true` reply. Raise the RequestFailed that fits any other."""
    try:
        reply = json.loads(body)
    except (ValueError, RecursionError):
        reply = None
    if not isinstance(reply, dict) or not isinstance(reply.get("ok"), bool):
        raise _foreign_reply(status)
    if reply["ok"] and "result" in reply:
        return reply["result"]
    code = reply["error_code"] if isinstance(reply.get("error_code"), int) else status
    description = str(reply.get("description") or f"error {code}")[:300]
    bot = target.bot if isinstance(target, Route) else target
    description = description.replace(bot.token, "<token>")
    extra = reply["parameters"] if isinstance(reply.get("parameters"), dict) else {}
    if code == 429:
        wait = extra.get("retry_after")
        raise Flooded(wait if isinstance(wait, int) and wait > 0 else 5)
    if isinstance(extra.get("migrate_to_chat_id"), int):
        raise ChatMoved(description, extra["migrate_to_chat_id"])
    if not 400 <= code < 500 or any(words in description for words in _PASSING):
        raise Uncertain(f"Telegram had a passing fault ({description}).")
    advice = _advice(code, description, bot, target if isinstance(target, Route) else None)
    raise Refused(f"Telegram refused: {description}. {advice}", code, description)


def _foreign_reply(status: int) -> RequestFailed:
    if status == 429:
        return Flooded(5)
    if status == 413:
        return Refused("Telegram refused: it is too large. Send less.", status, "too large")
    if 300 <= status < 500:
        return Refused(
            f"something other than Telegram answered (HTTP {status}). "
            "Check RELAY_API_URL and the proxy, and whether this network wants a sign-in.",
            status,
            f"HTTP {status}",
        )
    return Uncertain(f"Telegram's answer was not usable (HTTP {status}).")


def _advice(code: int, description: str, bot: Bot, route: Route | None) -> str:
    if code in (401, 404):
        return f"The token in {bot.source} is wrong or revoked. Get the right one from @BotFather."
    if "chat not found" in description and route is not None:
        chat = f"chat {route.chat_id}" + (f" in {route.source}" if route.source else "")
        step = f"press Start in the chat with {bot.device}'s bot"
        if route.chat_id < 0:
            step = f"add {bot.device}'s bot to that group"
        # Only its length shows a supergroup's id: the digits after the -100 may start with 100 too.
        hint = f" If it is a supergroup, its id starts with -100: -100{abs(route.chat_id)}."
        return f"Check {chat}, and {step}.{hint if route.chat_id > -(10**12) else ''}"
    if code == 403:
        return f"Open the chat with {bot.device}'s bot, and unblock it, start it or add it again."
    return "`relay doctor` may say more."
