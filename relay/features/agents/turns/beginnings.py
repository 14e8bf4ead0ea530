"""What comes of an offer, and which runs a turn works on.

A message is offered once. It is offered again only after the program has said that the model never
saw it. If nobody can say, the order counts as taken and stalls, since work that is done twice is
worse than work that waits.
"""

from relay.features.agents import events
from relay.features.agents.events import Ending, Source
from relay.features.agents.model import Offer, Purpose, Turn
from relay.features.agents.runs import IN_TURN, Cue, Run, Stage
from relay.features.agents.trail import Trail
from relay.features.agents.turns import endings
from relay.features.agents.turns.step import Act, Step
from relay.protocol.language import phrase
from relay.protocol.pacing import backoff
from relay.protocol.times import MINUTE

# After this many declined offers in a row the order stalls. A new one is still offered, seldom.
MOST_DECLINED = 3
_NOT_WOKEN = phrase("it did not wake")


def prompted(step: Step, event: events.Prompted) -> None:
    standing, now = step.standing, step.facts.now
    if standing.turn and standing.turn.id != event.turn:
        cut = events.Ended(standing.turn.id, Ending.INTERRUPTED, "", standing.background)
        endings.ended(step, cut)
    is_new = standing.turn is None
    turn = standing.turn = standing.turn or Turn(event.turn, now, trail=Trail(now, now))
    if event.source is Source.RELAY:
        _heard(step, turn, event.subjects[0], is_new)
    elif event.source is Source.KEYBOARD:
        turn.is_mixed = turn.was_typed_in = True
        standing.retry_at = 0  # Whatever made it decline may be over.
    elif event.source is Source.RESET:
        _reset(step, turn)
    elif is_new:
        for run in step.live():
            if any(work.startswith(event.subjects) for work in run.background):
                _resume(step, turn, run, "its background work has woken it")


def declined(step: Step, event: events.Declined) -> None:
    standing = step.standing
    if (offer := standing.withdraw(event.offer)) is None:
        return
    if (run := step.run_of(offer.message_id)) is None:
        step.do(Act.GIVE_BACK, offer.message_id)
    if offer.purpose is Purpose.ADD:
        if standing.turn and standing.turn.id == offer.turn and event.why:
            standing.turn.takes_additions = False
    elif event.needs_consent:
        step.do(Act.ASK_CONSENT, offer.message_id)
    elif event.why:
        standing.declined += 1
        pause = backoff(standing.declined, first=2, longest=10 * MINUTE)
        standing.retry_at = step.facts.now + pause
        if run and standing.declined >= MOST_DECLINED:
            step.move(run, Cue.CUT, _NOT_WOKEN, event.why)
        elif standing.declined == MOST_DECLINED:
            step.do(Act.STALL, offer.message_id, f"{_NOT_WOKEN}: {event.why}")


def unconfirmed(step: Step, offer: Offer) -> None:
    known, run = step.facts.messages.get(offer.message_id), step.run_of(offer.message_id)
    if run is None:
        step.do(Act.TAKE, offer.message_id)
        if offer.purpose is Purpose.COMMAND:
            step.do(Act.FAIL, offer.message_id, phrase("Its program has not said that this ran."))
        elif known and known.is_order:
            run = step.open(offer.message_id, "")
    if run and not step.is_in_turn(run):
        run.turn = None
        step.move(run, Cue.CUT, phrase("it was given a prompt, and has not said that a turn began"))


def _heard(step: Step, turn: Turn, message_id: str, is_new: bool) -> None:
    """A prompt that names a message counts only if relay offered it. Anyone can type an id."""
    standing, known = step.standing, step.facts.messages.get(message_id)
    run = step.run_of(message_id)
    offer = next((each for each in standing.offers if each.message_id == message_id), None)
    if offer:
        standing.withdraw(offer.key)
        standing.declined, standing.retry_at = 0, 0
    if turn.handling == message_id or message_id in turn.additions:
        return
    if not (offer or (run and run.turn is None)):
        turn.is_mixed = True
        return
    if run is None:
        step.do(Act.TAKE, message_id)
    host = step.run_of(turn.handling)
    if offer and offer.turn == turn.id and host and host.stage in IN_TURN:
        step.do(Act.JOIN, message_id, host.order)
        turn.additions.append(message_id)
        return
    turn.is_mixed |= not is_new
    turn.handling = message_id
    if run:
        run.turn, run.conversation = turn.id, step.facts.conversation
        if not step.move(run, Cue.REMINDED, "its program began a turn with a reminder"):
            step.move(run, Cue.PROMPTED, "its program began a turn with it")
    elif known and known.is_order:
        step.open(message_id, "its program began a turn with it").turn = turn.id
    elif known and (concerned := step.run_of(known.concerns)):
        _resume(step, turn, concerned, "a message about it began a turn")


def _reset(step: Step, turn: Turn) -> None:
    """Adopt the turn in which the program goes on after a limit, unless its work is unwanted."""
    standing = step.standing
    runs = [run for run in step.live() if run.order in standing.limited]
    for run in runs:
        if (
            step.move(run, Cue.PROMPTED, "its usage limit has lifted")
            or run.stage is Stage.STOPPING
        ):
            run.turn, turn.handling = turn.id, turn.handling or run.order
    turn.is_unwanted = bool(standing.limited) and turn.handling is None and not turn.is_mixed
    standing.limit, standing.limited = None, frozenset()


def _resume(step: Step, turn: Turn, run: Run, proof: str) -> None:
    """Continue a run in this turn, which will be interrupted if the run is stopping.

    One that has stalled stays so: the answer to "what happened?" is no result.
    """
    if step.move(run, Cue.WOKEN, proof) or run.stage in (*IN_TURN, Stage.STOPPING):
        run.turn, turn.handling = turn.id, turn.handling or run.order
