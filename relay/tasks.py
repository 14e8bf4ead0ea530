"""What a feature can have the daemon do."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from relay.runtime import Runtime


@dataclass(frozen=True)
class Task:
    """`run` goes on until it is cancelled, or returns if the settings give it nothing to do.

    An `online` task holds connections, and starts afresh after sleep or a change of network.
    """

    name: str
    run: Callable[[Runtime], Awaitable[None]]
    online: bool = False
