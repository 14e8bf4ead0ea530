"""What a launcher asks of the daemon, and whether the daemon would answer as the caller would."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Self

from relay import __version__, frames
from relay.protocol.ids import is_id
from relay.runtime import Runtime
from relay.settings.model import Settings

_ROUTING = (
    "TELEGRAM_BOT_TOKEN_",
    "TELEGRAM_CHAT_ID",
    "RELAY_API_URL",
    "RELAY_DEVICE",
    "RELAY_ENV_FILE",
)


@dataclass(frozen=True)
class LauncherCall:
    id: str
    started: float
    terminals: str
    arguments: list[str]
    variables: dict[str, str]

    @classmethod
    def parse(cls, payload: bytes) -> Self | None:
        """Return None for a call from another version, or one that is malformed."""
        try:
            fields = payload.decode(errors="surrogateescape").split("\0")
            version, call_id, started, terminals, count, *rest = fields
            arguments, variables = rest[: int(count)], rest[int(count) :]
            pairs = dict(variable.split("=", 1) for variable in variables)
            call = cls(call_id, float(started), terminals, arguments, pairs)
        except ValueError:
            return None
        sound = is_id(call_id) and math.isfinite(call.started) and len(terminals) == 3
        known = bool(arguments) and arguments[0] in frames.COMMANDS
        return call if version == __version__ and sound and known else None

    def routes_like(self, settings: Settings) -> bool:
        """Whether the caller's environment leaves the daemon's routes as they are."""
        for name, value in self.variables.items():
            if name.startswith(_ROUTING) and value and not name.startswith("RELAY_DEVICES"):
                ours = settings.variable(name)
                in_toml = {"RELAY_DEVICE": settings.here, "RELAY_API_URL": settings.api_url}
                if value != (ours.value if ours else in_toml.get(name)):
                    return False
        return True

    def is_set_up_like(self, rt: Runtime) -> bool:
        """Whether the caller would load the very settings that the daemon has."""
        for name in filter(partial(_is_setting, rt.settings), {*self.variables, *rt.environ}):
            theirs, in_force = self.variables.get(name), rt.settings.variable(name)
            if theirs != rt.environ.get(name) and not (in_force and theirs == in_force.value):
                return False
        return frames.folder("config", self.variables) == str(rt.paths.config)


def _is_setting(settings: Settings, name: str) -> bool:
    """Other variables of relay's, such as RELAY_AGENT, only say who is calling."""
    is_key = settings.key_of(name) is not None
    return is_key or name.startswith("TELEGRAM_") or name in ("MEMORYBOX", "TZ")
