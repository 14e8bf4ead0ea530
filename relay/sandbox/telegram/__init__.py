"""A strict simulator of the Telegram Bot API, served on loopback with the standard library."""

from relay.sandbox.telegram.faults import Fault
from relay.sandbox.telegram.pictures import picture
from relay.sandbox.telegram.simulator import Simulator
from relay.sandbox.telegram.world import GROUP, OWNER

__all__ = ["GROUP", "OWNER", "Fault", "Simulator", "picture"]
