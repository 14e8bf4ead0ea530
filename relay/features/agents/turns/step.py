"""One step of `advance`: the facts that it is given, what it changes, and what it wants done."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from relay.features.agents.model import Standing
from relay.features.agents.runs import Cue, Run, Stage
from relay.features.agents.trail import Trail


@dataclass(frozen=True)
class Known:
    """What the store says of a message that still concerns the agent."""

    is_order: bool = False
    attempt: int = 1
    takes_last_words: bool = False
    is_to_stop: bool = False
    # The agent gave orders for this one, and has not had their results.
    awaits_results: bool = False
    # The order that it is about: by its thread, or as news of an order that was given for it.
    concerns: str | None = None


@dataclass(frozen=True)
class Facts:
    """`messages` has the orders of the runs that are not over, and the offers that still wait."""

    agent: str
    conversation: str
    now: float
    messages: Mapping[str, Known] = field(default_factory=dict)
    # Those of them that the agent has taken by a tool in this turn, and that have no run yet.
    fetched: tuple[str, ...] = ()
    has_autostart: bool = False
    # Only a stalled run needs this, so it is read only if there is one.
    booted_at: float = 0
    # The heirs of its runs whose devices have been removed from the settings.
    lost_heirs: frozenset[str] = frozenset()


class Act(Enum):
    TAKE = auto()
    GIVE_BACK = auto()
    ASK_CONSENT = auto()
    JOIN = auto()  # it has become part of the order whose id is `text`
    UPDATE = auto()  # give the sender `text`, and leave the order open
    ANSWER = auto()  # close the order with `text`
    FAIL = auto()  # likewise, as failed
    STALL = auto()
    CONFIRM_STOP = auto()
    HAND_OVER = auto()  # to its run's heir, because of `text`


class Effect(NamedTuple):
    act: Act
    message_id: str
    text: str = ""


class Step:
    def __init__(self, standing: Standing, runs: list[Run], facts: Facts) -> None:
        self.standing, self.runs, self.facts = standing, runs, facts
        self.effects: list[Effect] = []

    def open(self, order: str, proof: str) -> Run:
        facts, now = self.facts, self.facts.now
        run = Run(order, facts.messages[order].attempt, facts.agent, facts.conversation)
        run.since, run.proof, run.trail = now, proof, Trail(now, now)
        self.runs.append(run)
        return run

    def move(self, run: Run, cue: Cue, proof: str, detail: str = "") -> bool:
        """The `detail` is a program's own words, which follow the proof after a colon."""
        moved = run.move(cue, f"{proof}: {detail}" if detail else proof, self.facts.now)
        if moved and run.stage is Stage.STALLED:
            self.do(Act.STALL, run.order, run.proof)
        return moved

    def live(self) -> list[Run]:
        return [run for run in self.runs if run.stage is not Stage.OVER]

    def at(self, *stages: Stage) -> list[Run]:
        return [run for run in self.runs if run.stage in stages]

    def at_work(self) -> list[Run]:
        """Return the runs of the running turn, or with no turn, those with background work."""
        if self.standing.turn:
            return [run for run in self.live() if self.is_in_turn(run)]
        return [run for run in self.at(Stage.PARKED) if run.background]

    def run_of(self, order: str | None) -> Run | None:
        return next((run for run in self.live() if run.order == order), None)

    def is_in_turn(self, run: Run) -> bool:
        return self.standing.turn is not None and self.standing.turn.id == run.turn

    def known(self, run: Run) -> Known:
        return self.facts.messages[run.order]

    def do(self, act: Act, message_id: str, text: str = "") -> None:
        self.effects.append(Effect(act, message_id, text))
