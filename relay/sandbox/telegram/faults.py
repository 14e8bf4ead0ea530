"""Ways for a call to go wrong, and the plan that says which calls do."""

import random
import threading
from dataclasses import dataclass

from relay.sandbox.telegram.refusals import Refusal, too_many_requests
from relay.sandbox.telegram.wire import Response


@dataclass(frozen=True, slots=True)
class Fault:
    """Whether a call takes effect, and what its client gets. With no `answer`, the line closes."""

    acted: bool = False
    answer: Response | None = None
    stalls: bool = False
    acts_after: float | None = None

    @classmethod
    def hang_up(cls) -> "Fault":
        """Close the connection before acting."""
        return cls()

    @classmethod
    def lost_answer(cls) -> "Fault":
        """Act, then close the connection."""
        return cls(acted=True)

    @classmethod
    def bad_gateway(cls, acted: bool = False) -> "Fault":
        """Answer with the front proxy's HTML 502."""
        return cls(acted, Response.of_front_proxy(502))

    @classmethod
    def flood(cls, seconds: int) -> "Fault":
        """Answer 429, with `retry_after`."""
        return cls(answer=Response.of_json(429, too_many_requests(seconds).to_json()))

    @classmethod
    def refuse(cls, code: int, description: str) -> "Fault":
        """Answer with this error."""
        return cls(answer=Response.of_json(code, Refusal(code, description).to_json()))

    @classmethod
    def stall(cls, acted: bool = False) -> "Fault":
        """Say nothing, and close the connection when the simulator is healed or closed."""
        return cls(acted, stalls=True)

    @classmethod
    def late(cls, seconds: float) -> "Fault":
        """Close the connection now, and act later."""
        return cls(acts_after=seconds)

    @classmethod
    def garbage(cls) -> "Fault":
        """Answer 200 with bytes that are neither JSON nor UTF-8, without acting."""
        return cls(answer=Response(200, b"\xff\xfe\x00\x9c not json"))


@dataclass(slots=True)
class Rule:
    """A fault and the calls that it strikes. None stands for any, or for no end."""

    fault: Fault
    method: str | None
    bot: str | None
    times: int | None
    chance: float


class FaultPlan:
    """The rules in force. The oldest one that strikes a call decides its fate."""

    def __init__(self, dice: random.Random) -> None:
        self._dice = dice
        self._lock = threading.Lock()
        self._rules: list[Rule] = []
        self._healed = threading.Event()

    def add(self, rule: Rule) -> None:
        with self._lock:
            self._rules.append(rule)

    def heal(self) -> None:
        """Drop every rule, and let stalled calls go."""
        with self._lock:
            self._rules.clear()
            self._healed.set()
            self._healed = threading.Event()

    def draw(self, method: str, bot: str | None) -> tuple[Fault | None, threading.Event]:
        """The fault for one call, if any, and the event that the next `heal` will set."""
        with self._lock:
            for rule in self._rules:
                applies = rule.method in (None, method) and rule.bot in (None, bot)
                if applies and rule.times != 0 and self._dice.random() < rule.chance:
                    if rule.times is not None:
                        rule.times -= 1
                    return rule.fault, self._healed
            return None, self._healed
