"""Ending a run, for good or to hand its order over. Either is confirmed only when all is quiet."""

from collections.abc import Container

from relay.features.agents import events, prompts
from relay.features.agents.events import Halt, Interrupt
from relay.features.agents.model import Purpose, Standing
from relay.features.agents.runs import Cue, Run, Stage
from relay.features.agents.turns import limits
from relay.features.agents.turns.step import Act, Step
from relay.protocol.language import phrase


def stopping(
    standing: Standing, runs: list[Run], wanted: Container[str]
) -> Interrupt | Halt | None:
    """A stop ends the turn first, and then what that turn has left running.

    `wanted` has those of the messages on offer that still wait, and are not to stop.
    """
    turn, stages = standing.turn, {run.order: run.stage for run in runs}
    if turn and turn.is_unwanted and not turn.is_mixed:
        return Interrupt(turn.id)
    for run in runs:
        if run.stage is Stage.STOPPING:
            if turn and turn.id == run.turn:
                return Interrupt(turn.id)
            # After a restore, nobody knows whether the running turn is this order's.
            if turn and run.heir and run.was_restored:
                continue
            note = prompts.stopped(run.order, run.heir)
            return Halt(run.order, run.background, run.order in standing.limited, note)
    for offer in standing.offers:
        if offer.purpose is Purpose.RESUME:
            # The program may have gone on by itself meanwhile.
            is_wanted = stages.get(offer.message_id) in (Stage.OWING, Stage.DUE)
        else:
            is_wanted = offer.message_id in wanted
        if not is_wanted:
            return Halt(offer.message_id)
    return None


def hand_over(step: Step, order: str, heir: str) -> None:
    run = step.run_of(order)
    if run and step.move(run, Cue.HAND_OVER, run.proof):
        run.heir = heir


def note(step: Step) -> None:
    for run in step.live():
        if step.known(run).is_to_stop:
            step.move(run, Cue.STOP, phrase("it is being stopped"))
            run.heir = None
        elif run.heir in step.facts.lost_heirs:
            why, run.heir = f"the device of {run.heir} was removed", None
            step.move(run, Cue.KEPT, phrase("it was not handed over"), why)


def halted(step: Step, event: events.Halted) -> None:
    standing, run = step.standing, step.run_of(event.message_id)
    for offer in standing.offers:
        if offer.message_id == event.message_id:
            standing.withdraw(offer.key)
            if offer.purpose is not Purpose.RESUME:
                step.do(Act.GIVE_BACK, event.message_id)
    if run and run.stage is Stage.STOPPING and not step.is_in_turn(run):
        run.background -= event.background
        if run.order in standing.limited:
            limits.will_not_continue(step)
        if not run.background:
            _confirm(step, run)


def settle(step: Step) -> None:
    standing = step.standing
    for run in step.at(Stage.STOPPING):
        # If the program is unreachable, confirm a stop only when no work is known to run. That is
        # not enough to let another agent begin.
        is_quiet = not (step.is_in_turn(run) or run.background or standing.limited or run.heir)
        if not standing.is_running or (standing.problem and is_quiet):
            _confirm(step, run)


def _confirm(step: Step, run: Run) -> None:
    step.do(Act.HAND_OVER if run.heir else Act.CONFIRM_STOP, run.order, run.proof)
    step.move(run, Cue.CLOSED, "it was handed over" if run.heir else "it was stopped")
