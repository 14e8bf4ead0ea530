"""What an event means for an agent and its runs. Nothing here does any I/O.

`advance` takes one event, with the facts that the store holds, and returns the agent's new
standing, its runs, and what must be done about them. `stopping` says what the program must be
asked to end.
"""

from copy import deepcopy
from typing import NamedTuple

from relay.features.agents import events
from relay.features.agents.events import Event
from relay.features.agents.model import Standing, Wait
from relay.features.agents.runs import Cue, Run
from relay.features.agents.turns import beginnings, endings, limits, recovery, stops
from relay.features.agents.turns.step import Act, Effect, Facts, Known, Step
from relay.features.agents.turns.stops import stopping

__all__ = ["Act", "Change", "Effect", "Facts", "Known", "advance", "stopping"]


class Change(NamedTuple):
    standing: Standing
    runs: list[Run]
    effects: list[Effect]


def advance(standing: Standing, runs: list[Run], event: Event | None, facts: Facts) -> Change:
    """With no event, only what follows from the facts and the time is worked out."""
    step = Step(deepcopy(standing), deepcopy(runs), facts)
    _catch_up(step)
    _apply(step, event)
    stops.note(step)
    for settle in (endings.settle, limits.settle, recovery.settle, stops.settle):
        settle(step)
    if step.standing.phase is not standing.phase:
        step.standing.since = facts.now
    return Change(step.standing, step.runs, step.effects)


def _catch_up(step: Step) -> None:
    for run in step.runs:
        known = step.facts.messages.get(run.order)
        if known is None or known.attempt != run.attempt:
            step.move(run, Cue.CLOSED, "the order has ended")
    if turn := step.standing.turn:
        for order in step.facts.fetched:
            step.open(order, "it took the order by a tool").turn = turn.id
            turn.is_mixed = True
    stops.note(step)


def _apply(step: Step, event: Event | None) -> None:
    standing, now = step.standing, step.facts.now
    match event:
        case events.Joined():
            recovery.joined(step)
        case events.Left(how):
            recovery.left(step, how)
        case events.GoOn(order):
            recovery.go_on(step, order)
        case events.NotStarted(why):
            recovery.not_started(step, why)
        case events.HandOver(order, heir):
            stops.hand_over(step, order, heir)
        case _ if not standing.is_running:
            pass
        case events.Prompted():
            beginnings.prompted(step, event)
        case events.Declined():
            beginnings.declined(step, event)
        case events.Unconfirmed(key) if offer := standing.withdraw(key):
            beginnings.unconfirmed(step, offer)
        case events.Ran(key, outcome, failed) if offer := standing.withdraw(key):
            step.do(Act.TAKE, offer.message_id)
            step.do(Act.FAIL if failed else Act.ANSWER, offer.message_id, outcome)
        case events.Ended():
            endings.ended(step, event)
        case events.WaitCancelled():
            limits.cancelled(step)
        case events.Halted():
            stops.halted(step, event)
        case events.Stepped() | events.Spoke() | events.Planned():
            for run in step.at_work():
                run.trail = run.trail.after(event, now)
            if standing.turn:
                standing.turn.trail = standing.turn.trail.after(event, now)
        case events.Measured():
            limits.measured(step, event)
        case events.Blocked(key, what, question):
            standing.waits[key] = Wait(what, now, question)
        case events.Unblocked(key):
            standing.waits = {k: v for k, v in standing.waits.items() if not k.startswith(key)}
        case events.Trouble(problem):
            standing.problem = problem
