"""Usage limits: the runs and the queue wait, and go on when the limit lifts."""

from dataclasses import replace

from relay.features.agents import events
from relay.features.agents.model import Limit
from relay.features.agents.runs import IN_TURN, Cue, Run, Stage
from relay.features.agents.turns.step import Step
from relay.protocol.language import phrase
from relay.protocol.times import DAY, MINUTE

# The pause when the program has not said when its limit lifts.
UNKNOWN_SECONDS = 20 * MINUTE
# The shortest pause, so that a reset which is given too early causes no loop.
SHORTEST_SECONDS = 30
# How long after the reset a program that goes on by itself is left to do so. It sometimes fails to.
GRACE_SECONDS = 5 * MINUTE
_FURTHEST_RESET = 32 * DAY
_CANCELLED = phrase("its wait for the usage limit was ended at the keyboard")


def met(step: Step, event: events.Ended, held: list[Run]) -> None:
    now, resets_at = step.facts.now, event.resets_at
    if resets_at is None or not now - MINUTE < resets_at < now + _FURTHEST_RESET:
        limit = Limit(None, now + UNKNOWN_SECONDS)
    else:
        limit = Limit(resets_at, max(resets_at + 2, now + SHORTEST_SECONDS), event.continues)
    step.standing.limit, step.standing.limited = limit, frozenset(run.order for run in held)
    for run in step.at(Stage.DUE) + [each for each in held if each.stage in IN_TURN]:
        step.move(run, Cue.LIMITED, phrase("it has met a usage limit"), event.words)


def lifted(step: Step, *, was_typed_in: bool) -> None:
    """A turn has finished. If its user typed in it, they may have had the limited work done."""
    if was_typed_in:
        cancelled(step)
    step.standing.limit, step.standing.limited = None, frozenset()


def measured(step: Step, event: events.Measured) -> None:
    """Another model may have an allowance of its own, so the work is tried at once."""
    standing = step.standing
    if event.model and standing.usage.model not in (None, event.model):
        standing.limit = None
    standing.usage = standing.usage.after(event)


def cancelled(step: Step) -> None:
    for run in step.at(Stage.LIMITED):
        step.move(run, Cue.CUT, _CANCELLED)
    will_not_continue(step)


def will_not_continue(step: Step) -> None:
    if limit := step.standing.limit:
        step.standing.limit = replace(limit, continues=False)


def settle(step: Step) -> None:
    standing = step.standing
    if (
        limit := standing.limit
    ) and step.facts.now >= limit.until + limit.continues * GRACE_SECONDS:
        standing.limit = None
    for run in step.at(Stage.LIMITED) if standing.limit is None else ():
        step.move(run, Cue.GO_ON, phrase("its usage limit has lifted"))
