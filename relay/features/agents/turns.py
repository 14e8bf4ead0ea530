"""What an event means for an agent and its runs. Nothing here does any I/O.

`advance` takes one event, with the facts that the store holds, and returns the agent's new
standing, its runs, and what must be done about them. `stopping` says what the program must be
asked to end.

A message is offered once. It is offered again only after the program has said that the model never
saw it. If nobody can say, the order counts as taken and stalls, since work that is done twice is
worse than work that waits.
"""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from relay.features.agents import events
from relay.features.agents.events import Ending, Event, Halt, Interrupt, Source
from relay.features.agents.model import Offer, Standing, Turn, Wait
from relay.features.agents.runs import IN_TURN, Cue, Run, Stage
from relay.protocol.pacing import backoff
from relay.protocol.times import HOUR, MINUTE

# Background work may be a server, which never ends.
BACKGROUND_SECONDS = 2 * HOUR
# After this many declined offers the sender is told. Retries go on, with backoff.
MOST_DECLINED = 3
_CUT_BY = {
    Ending.INTERRUPTED: "its turn was interrupted",
    Ending.FAILED: "its turn failed",
    Ending.LIMITED: "it has met a usage limit",
}


@dataclass(frozen=True)
class Known:
    """What the store says of a message that still concerns the agent."""

    is_order: bool = False
    attempt: int = 1
    by_owner: bool = False
    is_to_stop: bool = False
    # The agent gave orders for this one, and has not had their results.
    awaits_results: bool = False
    # The order that it is about: by its thread, or as news of an order that was given for it.
    concerns: str | None = None


@dataclass(frozen=True)
class Facts:
    """`messages` has the orders of the runs that are not over, and the offer if it still waits."""

    agent: str
    conversation: str
    now: float
    messages: Mapping[str, Known] = field(default_factory=dict)
    # Those of them that the agent has taken by a tool in this turn, and that have no run yet.
    fetched: tuple[str, ...] = ()


class Act(Enum):
    TAKE = auto()
    GIVE_BACK = auto()
    ASK_CONSENT = auto()
    UPDATE = auto()  # give the sender `text`, and leave the order open
    ANSWER = auto()  # close the order with `text`
    STALL = auto()
    CONFIRM_STOP = auto()


class Effect(NamedTuple):
    act: Act
    message_id: str
    text: str = ""


class Change(NamedTuple):
    standing: Standing
    runs: list[Run]
    effects: list[Effect]


def advance(standing: Standing, runs: list[Run], event: Event | None, facts: Facts) -> Change:
    """With no event, only what follows from the facts and the time is worked out."""
    step = _Step(deepcopy(standing), deepcopy(runs), facts)
    step.catch_up()
    step.apply(event)
    step.settle()
    if step.standing.phase is not standing.phase:
        step.standing.since = facts.now
    return Change(step.standing, step.runs, step.effects)


def stopping(standing: Standing, runs: list[Run], facts: Facts) -> Interrupt | Halt | None:
    """A stop ends the turn first, and then what that turn has left running.

    Of the facts, only the offer's are read.
    """
    for run in runs:
        if run.stage is Stage.STOPPING:
            if standing.turn and standing.turn.id == run.turn:
                return Interrupt(standing.turn.id)
            return Halt(run.order, run.background, run.order in standing.limited)
    if offer := standing.offer:
        known = facts.messages.get(offer.message_id)
        if known is None or known.is_to_stop:
            return Halt(offer.message_id)
    return None


class _Step:
    def __init__(self, standing: Standing, runs: list[Run], facts: Facts) -> None:
        self.standing, self.runs, self.facts = standing, runs, facts
        self.effects: list[Effect] = []

    def catch_up(self) -> None:
        for run in self.runs:
            known = self.facts.messages.get(run.order)
            if known is None or known.attempt != run.attempt:
                self._move(run, Cue.CLOSED, "the order has ended")
        if turn := self.standing.turn:
            for order in self.facts.fetched:
                self._open(order, "it took the order by a tool").turn = turn.id
                turn.is_mixed = True
        self._note_stops()

    def apply(self, event: Event | None) -> None:
        standing = self.standing
        match event:
            case events.Joined():
                self._forget("its conversation was cleared", is_running=True)
            case events.Left():
                self._forget("it is no longer running", is_running=False)
            case _ if not standing.is_running:
                pass
            case events.Prompted():
                self._prompted(event)
            case events.Ended():
                self._ended(event)
            case events.Blocked(key, what, question):
                standing.waits[key] = Wait(what, self.facts.now, question)
            case events.Unblocked(key):
                standing.waits = {k: v for k, v in standing.waits.items() if not k.startswith(key)}
            case events.Declined(key) if standing.offer and standing.offer.key == key:
                self._declined(standing.offer, event)
            case events.Unconfirmed(key) if standing.offer and standing.offer.key == key:
                self._unconfirmed(standing.offer)
            case events.Halted():
                self._halted(event)
            case events.Trouble(problem):
                standing.problem = problem

    def settle(self) -> None:
        self._note_stops()
        standing = self.standing
        for run in self._at(Stage.PARKED):
            if abs(self.facts.now - run.since) > BACKGROUND_SECONDS:
                run.background = frozenset()
            if not (run.background or self._known(run).awaits_results):
                self._move(run, Cue.ENDED, "what it waited for is over")
        for run in self._at(Stage.STOPPING):
            # If the program is unreachable, confirm a stop only when no work is known to run.
            is_quiet = not (self._is_in_turn(run) or run.background or standing.limited)
            if not standing.is_running or (standing.problem and is_quiet):
                self._confirm_stop(run)

    # Turns

    def _prompted(self, event: events.Prompted) -> None:
        standing = self.standing
        if standing.turn and standing.turn.id != event.turn:
            self._ended(events.Ended(standing.turn.id, Ending.INTERRUPTED, "", standing.background))
        is_new = standing.turn is None
        turn = standing.turn = standing.turn or Turn(event.turn, self.facts.now)
        if event.source is Source.RELAY:
            self._heard(turn, event.subjects[0], is_new)
        elif event.source is Source.KEYBOARD:
            turn.is_mixed = True
            standing.retry_at = 0  # Whatever made it decline may be over.
        elif event.source is Source.RESET:
            for run in self._live():
                if run.order in standing.limited:
                    self._resume(turn, run, "its usage limit has lifted", is_same_work=True)
            standing.limited = frozenset()
        elif is_new:
            for run in self._live():
                if any(work.startswith(event.subjects) for work in run.background):
                    self._resume(turn, run, "its background work has woken it")

    def _heard(self, turn: Turn, message_id: str, is_new: bool) -> None:
        """A prompt that names a message counts only if relay offered it. Anyone can type an id."""
        standing, known = self.standing, self.facts.messages.get(message_id)
        if turn.handling == message_id:
            return
        turn.is_mixed |= not is_new
        run = self._run_of(message_id)
        if standing.offer and standing.offer.message_id == message_id:
            standing.offer, standing.declined, standing.retry_at = None, 0, 0
        elif not (run and run.turn is None):
            turn.is_mixed = True
            return
        turn.handling = message_id
        if run:
            run.turn = turn.id
            if not self._move(run, Cue.REMINDED, "its program began a turn with a reminder"):
                self._move(run, Cue.RESUMED, "its program began a turn with it")
            return
        self._do(Act.TAKE, message_id)
        if known and known.is_order:
            self._open(message_id, "its program began a turn with it").turn = turn.id
        elif known and (concerned := self._run_of(known.concerns)):
            self._resume(turn, concerned, "a message about it began a turn")

    def _resume(self, turn: Turn, run: Run, proof: str, *, is_same_work: bool = False) -> None:
        """Continue a run in this turn. If it is stopping, the turn will be interrupted."""
        # After a stall, an answer to "what happened?" is no result.
        turn.is_mixed |= run.stage is Stage.STALLED and not is_same_work
        self._move(run, Cue.RESUMED, proof)
        run.turn, turn.handling = turn.id, turn.handling or run.order

    def _ended(self, event: events.Ended) -> None:
        standing, turn = self.standing, self.standing.turn
        if turn and turn.id != event.turn:
            return
        held = [run for run in self._live() if self._is_in_turn(run)]
        for run in self._live():
            begun = event.background - standing.background if run in held else frozenset()
            run.background = (run.background | begun) & event.background
        standing.turn, standing.background = None, event.background
        if event.ending is Ending.LIMITED:
            standing.limited = frozenset(run.order for run in held)
        for run in held:
            if run.stage not in IN_TURN:
                continue
            if event.ending is not Ending.FINISHED:
                self._move(
                    run, Cue.CUT, ": ".join(filter(None, (_CUT_BY[event.ending], event.words)))
                )
            else:
                self._finished(run, event, is_alone=len(held) == 1 and not (turn and turn.is_mixed))

    def _finished(self, run: Run, event: events.Ended, *, is_alone: bool) -> None:
        known, words = self._known(run), event.words
        # An agent talks to its user in plain words. Anyone else must be sent a reply.
        speaks = bool(words) and is_alone and known.by_owner
        is_news = words not in run.last_words
        if is_news:
            run.last_words = f"{run.last_words}\n\n{words}".strip()
        if (event.wakes and run.background) or known.awaits_results:
            self._move(run, Cue.WAITS, "it waits for work that it began")
            if speaks and is_news:
                self._do(Act.UPDATE, run.order, words)
        elif speaks:
            self._move(run, Cue.CLOSED, "its last words were the result")
            self._do(Act.ANSWER, run.order, words)
        else:
            self._move(run, Cue.ENDED, "its turn ended with no reply")

    def _forget(self, why: str, *, is_running: bool) -> None:
        before = self.standing
        if before.offer and not is_running:
            self._unconfirmed(before.offer)
        for run in self._live():
            self._move(run, Cue.CUT, why)
        self.standing = Standing(is_running, before.since)
        if is_running:  # The program's queue and its background work outlast a conversation.
            self.standing.offer, self.standing.background = before.offer, before.background

    # Offers

    def _declined(self, offer: Offer, event: events.Declined) -> None:
        standing = self.standing
        standing.offer = None
        if run := self._run_of(offer.message_id):
            standing.declined += bool(event.why)
            standing.retry_at = self.facts.now + 2 * bool(event.why)
            if event.why and standing.declined >= MOST_DECLINED:
                standing.declined = 0
                self._move(run, Cue.CUT, f"it could not be reminded: {event.why}")
            return
        self._do(Act.GIVE_BACK, offer.message_id)
        if event.needs_consent:
            self._do(Act.ASK_CONSENT, offer.message_id)
        elif event.why:
            standing.declined += 1
            pause = backoff(standing.declined, first=2, longest=10 * MINUTE)
            standing.retry_at = self.facts.now + pause
            if standing.declined == MOST_DECLINED:
                self._do(Act.STALL, offer.message_id, f"it did not wake: {event.why}")

    def _unconfirmed(self, offer: Offer) -> None:
        self.standing.offer, known = None, self.facts.messages.get(offer.message_id)
        run = self._run_of(offer.message_id)
        if run is None:
            self._do(Act.TAKE, offer.message_id)
            run = self._open(offer.message_id, "") if known and known.is_order else None
        if run:
            self._move(run, Cue.CUT, "it was given a prompt, and has not said that a turn began")

    # Stops

    def _note_stops(self) -> None:
        for run in self._live():
            if self._known(run).is_to_stop:
                self._move(run, Cue.STOP, "it is being stopped")

    def _halted(self, event: events.Halted) -> None:
        standing, run = self.standing, self._run_of(event.message_id)
        if standing.offer and standing.offer.message_id == event.message_id:
            standing.offer = None
            self._do(Act.GIVE_BACK, event.message_id)
        if run and run.stage is Stage.STOPPING and not self._is_in_turn(run):
            run.background -= event.background
            if not run.background:
                self._confirm_stop(run)

    def _confirm_stop(self, run: Run) -> None:
        self._move(run, Cue.CLOSED, "it was stopped")
        self._do(Act.CONFIRM_STOP, run.order)

    # Runs

    def _open(self, order: str, proof: str) -> Run:
        facts = self.facts
        attempt = facts.messages[order].attempt
        run = Run(order, attempt, facts.agent, facts.conversation, since=facts.now, proof=proof)
        self.runs.append(run)
        return run

    def _move(self, run: Run, cue: Cue, proof: str) -> bool:
        moved = run.move(cue, proof, self.facts.now)
        if moved and run.stage is Stage.STALLED:
            self._do(Act.STALL, run.order, proof)
        return moved

    def _live(self) -> list[Run]:
        return [run for run in self.runs if run.stage is not Stage.OVER]

    def _at(self, stage: Stage) -> list[Run]:
        return [run for run in self.runs if run.stage is stage]

    def _run_of(self, order: str | None) -> Run | None:
        return next((run for run in self._live() if run.order == order), None)

    def _is_in_turn(self, run: Run) -> bool:
        return self.standing.turn is not None and self.standing.turn.id == run.turn

    def _known(self, run: Run) -> Known:
        return self.facts.messages[run.order]

    def _do(self, act: Act, message_id: str, text: str = "") -> None:
        self.effects.append(Effect(act, message_id, text))
