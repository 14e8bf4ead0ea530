"""Telling a command from other text."""

import re
from typing import NamedTuple

# Telegram makes `/retry_ID` one word that can be tapped.
_COMMAND = re.compile(
    r"\s*/([a-z]+)(?:_([0-9a-f]+))?(?:@(\w+))?(?:\s+(.*))?", re.DOTALL | re.IGNORECASE
)


class Typed(NamedTuple):
    """`/name@bot rest`. The name and the bot are in lower case."""

    name: str
    bot: str | None
    rest: str


def parse_command(text: str) -> Typed | None:
    """Return None for a text that has not the shape of a command, such as a path."""
    if (match := _COMMAND.fullmatch(text)) is None:
        return None
    name, joined, bot, rest = match.groups()
    return Typed(name.lower(), bot and bot.lower(), joined or rest or "")
