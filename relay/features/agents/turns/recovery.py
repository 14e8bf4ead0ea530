"""What becomes of runs when their program comes and goes, and how a stalled one goes on."""

from relay.features.agents.events import Leaving
from relay.features.agents.model import Standing
from relay.features.agents.runs import Cue, Run, Stage
from relay.features.agents.turns import beginnings
from relay.features.agents.turns.step import Step
from relay.protocol.language import phrase
from relay.protocol.times import HOUR, MINUTE

# Work whose last step is older than this is not taken up again unasked.
RESTART_SECONDS = HOUR
# A shutdown closes a program just as its user would. It is told by how soon the machine booted.
REBOOT_SECONDS = 3 * MINUTE
_CUT_BY = {
    Leaving.QUIT: phrase("it was quit"),
    Leaving.CLOSED: phrase("it was closed"),
    Leaving.VANISHED: phrase("it is no longer running"),
}


def joined(step: Step) -> None:
    """The program's queue, its background work and its limit outlast a conversation."""
    before = step.standing
    for run in step.live() if before.is_running else ():
        step.move(run, Cue.CUT, phrase("its conversation was cleared"))
    step.standing = Standing(
        True,
        before.since,
        background=before.background,
        limit=before.limit,
        limited=before.limited,
        offers=before.offers,
        usage=before.usage,
    )


def left(step: Step, how: Leaving) -> None:
    before = step.standing
    if not before.is_running:
        return
    for offer in before.offers:
        beginnings.unconfirmed(step, offer)
    for run in step.live():
        may_restart = how is Leaving.VANISHED and run.stage is not Stage.STALLED
        if not (may_restart and _restart(step, run)):
            step.move(run, Cue.CUT, _CUT_BY[how])
    step.standing = Standing(False, before.since, usage=before.usage)


def go_on(step: Step, order: str) -> None:
    """Whoever asks for this knows of any limit or error, so neither holds it up."""
    run = step.run_of(order)
    if run and step.move(run, Cue.GO_ON, phrase("it was asked to go on")):
        run.tries, run.was_restored = 0, False
    elif run:
        return
    step.standing.limit, step.standing.declined, step.standing.retry_at = None, 0, 0


def not_started(step: Step, why: str) -> None:
    for run in step.at(Stage.DUE) if not step.standing.is_running else ():
        step.move(run, Cue.CUT, phrase("it did not start"), why)


def settle(step: Step) -> None:
    for run in step.at(Stage.STALLED):
        was_shut_down = 0 < step.facts.booted_at - run.since < REBOOT_SECONDS
        if was_shut_down and run.proof == _CUT_BY[Leaving.CLOSED]:
            _restart(step, run)


def _restart(step: Step, run: Run) -> bool:
    """Go on unasked, once for each run."""
    is_recent = abs(step.facts.now - run.trail.at) < RESTART_SECONDS
    if run.was_restarted or run.was_restored or not (step.facts.has_autostart and is_recent):
        return False
    run.was_restarted = step.move(run, Cue.RESTARTED, phrase("it crashed, and is started again"))
    return run.was_restarted
