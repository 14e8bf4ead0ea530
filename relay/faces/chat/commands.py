"""The chat's commands: telling one from other text, and the menu and the help that list them."""

import re
from typing import NamedTuple

from relay.faces.chat.part import Command, Said, parts_of
from relay.operations.context import Context
from relay.protocol.language import phrase
from relay.runtime import Runtime
from relay.telegram.post import Post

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


def by_name(rt: Runtime) -> dict[str, list[Command]]:
    found: dict[str, list[Command]] = {}
    for command in (*(each for part in parts_of(rt) for each in part.commands), *_OWN):
        found.setdefault(command.name, []).append(command)
    return found


def menu(rt: Runtime) -> dict[str, str]:
    """Return the description of each command in the menu."""
    listed = (same[0] for same in by_name(rt).values() if same[0].in_menu)
    return {command.name: rt.tr(command.description) for command in listed}


def _help(context: Context, said: Said) -> Post:
    parts = parts_of(context.rt)
    opening = "".join(f"{part.introduction(context)}\n\n" for part in parts if part.introduction)
    listed = "\n".join(f"/{name} {text}" for name, text in menu(context.rt).items())
    rest = "\n\n".join([listed, *(part.help(context) for part in parts if part.help)])
    return Post(opening).then(Post.styled(rest, "expandable_blockquote"), "")


_OWN = (
    Command("help", phrase("What you can type here"), _help),
    Command("start", "", _help, in_menu=False),
)
