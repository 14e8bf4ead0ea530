"""Who a message is from or for: a device, and perhaps one agent on it."""

import re
from typing import NamedTuple

from relay.errors import RelayError
from relay.protocol.devices import Devices, fold
from relay.protocol.language import phrase

_AGENT = r"\w[\w.-]{0,63}"


class Address(NamedTuple):
    """The header and the route come from `device` alone."""

    device: str
    agent: str | None = None

    def __str__(self) -> str:
        return f"{self.device}/{self.agent}" if self.agent else self.device


def agent_name(spelling: str) -> str:
    """Return an agent's name as it is stored, whatever its case or Unicode form."""
    if not re.fullmatch(_AGENT, name := fold(spelling)):
        raise RelayError(
            phrase(
                "{name!r} is not an agent's name. Use up to 64 letters, digits, '_', '.' "
                "and '-', as in wsl/api.",
                name=spelling[:40],
            )
        )
    return name


def nearest_agent_name(text: str) -> str:
    """Make a valid name of any text, such as a folder's name."""
    return re.sub(r"[^\w.-]+", "-", fold(text)).strip(".-")[:60] or "agent"


def parse_address(text: str, devices: Devices, *, or_owner: bool = False) -> Address:
    """Read `DEVICE` or `DEVICE/AGENT`."""
    device, slash, agent = text.partition("/")
    found = devices.find(device, or_owner=or_owner and not slash)
    return Address(found.name, agent_name(agent) if slash else None)
