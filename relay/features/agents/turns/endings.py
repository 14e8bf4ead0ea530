"""What the end of a turn does to the runs that it worked on."""

from relay.features.agents import events
from relay.features.agents.events import Ending
from relay.features.agents.runs import IN_TURN, Cue, Run, Stage
from relay.features.agents.turns import limits
from relay.features.agents.turns.step import Act, Step
from relay.protocol.language import phrase
from relay.protocol.times import HOUR

# Background work may be a server, which never ends.
BACKGROUND_SECONDS = 2 * HOUR
# The pause before each further try, while the model's service is overloaded or out of reach.
RETRY_SECONDS = (30, 120, 600)


def ended(step: Step, event: events.Ended) -> None:
    standing, turn = step.standing, step.standing.turn
    if turn and turn.id != event.turn:
        return
    held = step.at_work() if turn else []
    for run in step.live():
        begun = event.background - standing.background if run in held else frozenset()
        run.background = (run.background | begun) & event.background
    standing.turn, standing.background = None, event.background
    if event.ending is Ending.LIMITED:
        limits.met(step, event, held)
    elif event.ending is Ending.FINISHED:
        limits.lifted(step, was_typed_in=bool(turn and turn.was_typed_in))
    for run in (each for each in held if each.stage in IN_TURN):
        if event.ending is Ending.FINISHED:
            _finished(step, run, event, is_alone=len(held) == 1 and not (turn and turn.is_mixed))
        elif event.ending is Ending.INTERRUPTED:
            step.move(run, Cue.CUT, phrase("its turn was interrupted"), event.words)
        elif event.ending is Ending.UNAVAILABLE and run.tries < len(RETRY_SECONDS):
            standing.retry_at = step.facts.now + RETRY_SECONDS[run.tries]
            run.tries += 1
            why = phrase("its service is unavailable, so it will try again")
            step.move(run, Cue.PUT_OFF, why, event.words)
        else:
            step.move(run, Cue.CUT, phrase("its turn failed"), event.words)


def settle(step: Step) -> None:
    for run in step.at(Stage.PARKED):
        if abs(step.facts.now - run.since) > BACKGROUND_SECONDS:
            run.background = frozenset()
        if not (run.background or step.known(run).awaits_results):
            step.move(run, Cue.ENDED, "what it waited for is over")


def _finished(step: Step, run: Run, event: events.Ended, *, is_alone: bool) -> None:
    known, words = step.known(run), event.words
    speaks = bool(words) and is_alone and known.takes_last_words
    is_news = words not in run.last_words
    run.tries = 0
    if is_news:
        run.last_words = f"{run.last_words}\n\n{words}".strip()
    if (event.wakes and run.background) or known.awaits_results:
        step.move(run, Cue.WAITS, phrase("it waits for work that it began"))
        if speaks and is_news:
            step.do(Act.UPDATE, run.order, words)
    elif speaks:
        step.move(run, Cue.CLOSED, "its last words were the result")
        step.do(Act.ANSWER, run.order, words)
    else:
        step.move(run, Cue.ENDED, phrase("its turn ended with no reply"))
