"""What a feature can have the daemon do."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from relay.feature import Slot
from relay.runtime import Runtime


@dataclass(frozen=True)
class Task:
    """`run` goes on until it is cancelled, or returns if the settings give it nothing to do.

    An `online` task holds connections, and starts afresh after sleep or a change of network.
    """

    name: str
    run: Callable[[Runtime], Awaitable[None]]
    online: bool = False


TASKS = Slot[Sequence[Task]]("tasks")
# Tasks that need aiogram. They start last, since importing it is slow.
LATE_TASKS = Slot[Sequence[Task]]("late_tasks")
# Called at the start, and whenever the settings' files have changed.
ON_SETTINGS = Slot[Callable[[Runtime], None]]("on_settings")
# Awaited, for a few seconds at most, once the daemon has stopped taking calls.
BEFORE_STOP = Slot[Callable[[Runtime], Awaitable[None]]]("before_stop")
# Called by the daily job, to remove what has grown old.
PRUNE = Slot[Callable[[Runtime], None]]("prune")
