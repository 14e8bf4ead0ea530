"""A way is where a question is shown: by one of this device's bots, or through a peer.

A tap reaches only the program that polls the bot.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

# With buttons, by the bot of RELAY_CHAT_TOKEN or by this device's. PLAIN has no buttons.
CHAT, OWN, PLAIN = "chat bot", "own bot", "plain"
# A peer's question that is in no chat of this device.
LISTED = "listed"
# Only among the ways that were tried: Telegram has refused a post where the order was given.
BESIDE_ORDER = "beside its order"
_PEER = "peer "


class Option(NamedTuple):
    """A way on which a tap would be heard, now or once its listener has started."""

    way: str
    is_chat_bot: bool
    is_ready: bool = True
    # It leads to the chat in which the owner gave the question's order.
    is_home: bool = False


def through(peer: str) -> str:
    return _PEER + peer


def peer_of(way: str | None) -> str | None:
    return way.removeprefix(_PEER) if way and way.startswith(_PEER) else None


def choose(options: Iterable[Option], tried: Collection[str], *, patient: bool) -> str | None:
    """Return the best way that is left, or None to wait for a better one that is starting."""
    for option in ranked(options):
        if option.way not in tried and (option.is_ready or patient):
            return option.way if option.is_ready else None
    return PLAIN


def ranked(options: Iterable[Option]) -> list[Option]:
    return sorted(options, key=lambda o: (not o.is_home, not o.is_chat_bot, bool(peer_of(o.way))))
