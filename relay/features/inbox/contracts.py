"""A contract: who may send a type of letter, the rules of its payload, and what is done with it."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from relay.errors import RelayError
from relay.features.inbox.letters import Invalid, Letter, same_agent

ANYONE = "*"
Outcome = Literal["processed", "failed", "duplicate", "pending"]
Priority = Literal["high", "normal", "low"]


class Postponed(RelayError):
    """A fault that is not the letter's. Nothing was done, and the letter stays."""


@dataclass(frozen=True)
class Mode:
    """How an inbox is being processed."""

    dry_run: bool = False
    # A remote call may not start a program.
    run_programs: bool = True
    # Both end a pass: `stop` at once, even during a handler, and `is_outdated` between two files.
    stop: threading.Event = field(default_factory=threading.Event)
    is_outdated: Callable[[], bool] = lambda: False


@dataclass(frozen=True)
class Verdict:
    """What became of a letter. `details` are the contract's own keys of the JSON output."""

    outcome: Outcome
    reason: str | None = None
    details: dict[str, Any] = field(default_factory=dict)


class Contract:
    """By default, a valid letter waits in incoming/ for a person or an agent."""

    name: str
    senders: tuple[str, ...]
    receivers: tuple[str, ...]
    versions: tuple[int, ...]
    purpose: str
    trigger: str
    retention: str
    # What handles it, in words. None means whoever then runs `relay inbox done`.
    handler: str | None = None
    # Days after which its own letters leave processed/.
    retention_days: int | None = None
    # Its letters stay in processed/, whatever another contract clears.
    is_kept = False
    # `relay inbox done` also clears processed/ of what is older than this many days.
    done_clears_days: int | None = None

    @property
    def direction(self) -> str:
        return f"{', '.join(self.senders)} → {', '.join(self.receivers)}"

    def check(self, letter: Letter) -> None:
        """Raise Invalid unless the contract allows this direction, version and payload."""
        if not (_allows(self.senders, letter.sender) and _allows(self.receivers, letter.to)):
            raise Invalid(f"{self.name} goes {self.direction}, not {letter.sender} → {letter.to}.")
        if letter.version not in self.versions:
            known = " or ".join(map(str, self.versions))
            raise Invalid(f"{self.name} has no such schema_version. Use {known}.")
        self.check_payload(letter.payload, letter.version)

    def check_payload(self, payload: dict[str, Any], version: int) -> None:
        """Raise Invalid unless the payload keeps this version's rules."""
        raise NotImplementedError

    def schema(self, version: int) -> dict[str, Any]:
        """Return the JSON Schema of a version's payload, which may not tell every rule."""
        raise NotImplementedError

    def version_for(self, payload: dict[str, Any]) -> int:
        """Return the newest version that a payload fits, or else the newest of all."""
        for version in sorted(self.versions, reverse=True):
            try:
                self.check_payload(payload, version)
            except Invalid:
                continue
            return version
        return max(self.versions)

    def summary(self, payload: dict[str, Any]) -> str:
        """Return a few words about a valid payload, for a list."""
        texts = (payload.get("summary"), payload.get("title"), *payload.values())
        return next((text for text in texts if isinstance(text, str)), "")

    def sort_key(self, payload: dict[str, Any]) -> str | None:
        """Return None if valid letters are to be handled by age."""
        return None

    def handle(self, letter: Letter, mode: Mode) -> Verdict:
        """Act on a valid letter, or raise Postponed. After a crash it is called again."""
        return Verdict("pending", "it waits for `relay inbox done`.")

    def after_move(self, letter: Letter) -> None:
        """Called once a letter's verdict is on record, and its file has been moved."""


def _allows(agents: tuple[str, ...], agent: str) -> bool:
    return any(each == ANYONE or same_agent(each, agent) for each in agents)


def priority_of(payload: dict[str, Any]) -> Priority:
    """Return the `priority` that any payload may carry."""
    given = payload.get("priority")
    return "high" if given == "high" else "low" if given == "low" else "normal"
