"""Whether the daemon hears a bot's taps and replies. Code should ask here, and not `Health`."""

import time
from typing import Literal

from relay.runtime import Runtime
from relay.settings.routing import CHAT_BOT

State = Literal["starting", "listening", "off"]

# The key of `db.signal` that wakes when any of this changes.
CHANGED = "listening"
# A poll is answered or given up within this time. After a longer silence the machine has slept.
LONGEST_POLL = 30.0


def state(rt: Runtime, bot: str = "") -> State:
    """Return the state of this device's own bot, or of `CHAT_BOT`."""
    settings = rt.settings
    is_wanted = settings.chat_token is not None if bot == CHAT_BOT else settings.listen is not False
    return _states(rt).get(bot, "starting") if is_wanted else "off"


def note(rt: Runtime, bot: str, new: State) -> None:
    earlier, _states(rt)[bot] = _states(rt).get(bot), new
    if new != earlier:
        rt.db.changes.wake([CHANGED])


def may_have_more(rt: Runtime, bot: str) -> bool:
    """Whether Telegram may hold messages from the owner that the listener has yet to fetch."""
    return state(rt, bot) != "off" and not is_drained(rt, bot)


def is_drained(rt: Runtime, bot: str) -> bool:
    """Whether the latest poll came back empty, and is recent."""
    return abs(time.time() - _drained_at(rt).get(bot, 0)) < LONGEST_POLL


def note_drained(rt: Runtime, bot: str, *, drained: bool) -> None:
    """It is kept in memory only, so a daemon that starts knows nothing until it has polled."""
    is_news = drained != is_drained(rt, bot)
    _drained_at(rt)[bot] = time.time() if drained else 0
    if is_news:
        rt.db.changes.wake([CHANGED])


def _states(rt: Runtime) -> dict[str, State]:
    return rt.shared("chat.listening", dict)


def _drained_at(rt: Runtime) -> dict[str, float]:
    return rt.shared("chat.drained_at", dict)
