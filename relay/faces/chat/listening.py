"""Whether the daemon hears a bot's taps and replies. Decide by this, and not by its health."""

from typing import Literal

from relay.runtime import Runtime
from relay.settings.routing import CHAT_BOT

State = Literal["starting", "listening", "off"]


def state(rt: Runtime, bot: str = "") -> State:
    """Return the state of this device's own bot, or of `CHAT_BOT`."""
    settings = rt.settings
    is_wanted = settings.chat_token is not None if bot == CHAT_BOT else settings.listen is not False
    return _states(rt).get(bot, "starting") if is_wanted else "off"


def note(rt: Runtime, bot: str, new: State) -> None:
    _states(rt)[bot] = new


def _states(rt: Runtime) -> dict[str, State]:
    return rt.shared("chat.listening", dict)
