"""Putting together what the app sends as several messages: an album, a long paste, or forwards
and the owner's words about them. Nothing here has an effect."""

from collections.abc import Sequence

from relay.faces.chat.commands import parse_command
from relay.faces.chat.formatting import Formatted
from relay.faces.chat.incoming import ChatMessage
from relay.protocol.text import LINE_LIMIT, units

# Telegram's dates are whole seconds, and the pieces are sent one after another.
TOGETHER_SECONDS = 2
# The apps cut between words or lines, which can be well before the limit.
SHORTEST_PIECE = LINE_LIMIT // 2
# The owner's comment arrives just before a forward, with no sign that one follows.
SHORT_WAIT, LONG_WAIT = 0.6, 2.0


def continues(earlier: Sequence[ChatMessage], message: ChatMessage) -> bool:
    """Whether a message belongs with those that came just before it in the same chat."""
    last = earlier[-1]
    if message.media_group_id and message.media_group_id == last.media_group_id:
        return True
    if abs(message.date - last.date) > TOGETHER_SECONDS or message.forum_topic != last.forum_topic:
        return False
    if _stands_alone(last) or _stands_alone(message):
        return False
    if message.is_forwarded or all(each.is_forwarded for each in earlier):
        return True
    return _is_cut(last) and not last.is_forwarded and message.text is not None


def patience(last: ChatMessage) -> float:
    """Return the seconds after a message in which more that belongs with it may arrive."""
    if _stands_alone(last):
        return 0
    return LONG_WAIT if last.media_group_id or last.is_forwarded or _is_cut(last) else SHORT_WAIT


def joined(messages: Sequence[ChatMessage]) -> Formatted:
    """Return their words as one text. Telegram has trimmed the break at a cut, if it had one."""
    worded = [message for message in messages if message.words]
    parts = []
    for message in worded:
        gap = "" if message is worded[-1] or _is_full(message) else "\n"
        parts += [message.formatted, Formatted(gap)]
    return Formatted.join(parts)


def _stands_alone(message: ChatMessage) -> bool:
    typed = None if message.is_forwarded else parse_command(message.text or "")
    return typed is not None and not typed.rest


def _is_cut(message: ChatMessage) -> bool:
    return units(message.text or "") >= SHORTEST_PIECE


def _is_full(message: ChatMessage) -> bool:
    return units(message.text or "") >= LINE_LIMIT
