"""How each part of the daemon is doing. Health means the last success, never the last attempt."""

import os
import time
from contextlib import closing
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, ValidationError

from relay import __version__, frames
from relay.system.logs import log

ANSWER_SECONDS = 5.0


class PartHealth(BaseModel):
    """`succeeded_at` is by the machine's own clock. A `note` is worth showing, but is no fault."""

    succeeded_at: float | None = None
    problem: str | None = None
    note: str | None = None
    restarts: int = 0


class Health(BaseModel):
    """What `relay status` shows of the daemon, by part: `telegram`, `mailbox`, `http`, …"""

    version: str = __version__
    commit: str | None = None
    device: str | None = None
    pid: int = Field(default_factory=os.getpid)
    started_at: float = Field(default_factory=time.time)
    parts: dict[str, PartHealth] = {}

    def of(self, part: str) -> PartHealth:
        return self.parts.setdefault(part, PartHealth())

    def snapshot(self) -> Self:
        """Return a copy that no other thread changes."""
        return self.model_copy(update={"parts": dict(self.parts)})

    def restart(self, *, device: str | None, keep: str) -> None:
        """Forget the parts that ran under the last settings."""
        self.device = device
        self.parts = {name: part for name, part in self.snapshot().parts.items() if name == keep}

    def succeeded(self, part: str, note: str | None = None) -> None:
        health = self.of(part)
        if health.problem is not None:
            log.info("part.recovered", part=part)
        health.succeeded_at, health.problem, health.note = time.time(), None, note

    def failed(self, part: str, problem: object) -> None:
        """Record a problem. It is logged when it begins or changes, not whenever it recurs."""
        health = self.of(part)
        if health.problem != str(problem):
            log.warning("part.failing", part=part, problem=str(problem))
        health.problem = str(problem)


def ask_health(state: Path) -> Health | None:
    """Ask the daemon of a state folder. None means that none answers."""
    try:
        with closing(frames.connect(str(state), ANSWER_SECONDS)) as connection:
            frames.write_frame(connection, frames.HEALTH)
            return Health.model_validate_json(frames.read_frame(connection)[1])
    except (OSError, ValidationError):
        return None
