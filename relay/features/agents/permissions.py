"""A program's prompt for a person, as a question on the phone. The keyboard may answer it first."""

from dataclasses import dataclass

from relay.features.agents import prompts, store
from relay.features.agents.events import Blocked
from relay.features.agents.model import Agent
from relay.features.agents.runs import Stage
from relay.features.questions.api import (
    LONGEST_APPROVAL,
    Asker,
    Decision,
    Subject,
    approval_settings,
    ask_approval,
    fits_approval,
    order_of,
    summarise,
)
from relay.operations.steps import Sleep, Steps
from relay.runtime import Runtime
from relay.settings.routing import fingerprint

_LOOK_SECONDS = 1.0


@dataclass(frozen=True)
class Ask:
    """One prompt. `key` is the program's name for it, and stays the same across a restart."""

    key: str
    subject: Subject
    # Whether the terminal shows the prompt while the phone is asked. If not, asking blocks the
    # person there, so only turns that relay began go to the phone, and with a timeout.
    shows_meanwhile: bool = True


def blocked(rt: Runtime, agent: Agent, ask: Ask) -> Blocked:
    """Return the event that begins this wait. It has a question if the phone is to be asked."""
    is_for_phone = (
        approval_settings(rt.settings).enabled
        and (ask.shows_meanwhile or _works_for_relay(rt, agent))
        and fits_approval(rt, ask.subject)
    )
    question = fingerprint(agent.seat.conversation, ask.key) if is_for_phone else None
    return Blocked(ask.key, summarise(rt, ask.subject, agent.seat.folder), question)


def decide(rt: Runtime, name: str, ask: Ask) -> Steps[Decision | None]:
    """Wait for the owner's decision. None leaves the prompt with the keyboard.

    It keeps nothing in memory, so it may be cut short and called again.
    """
    settings = approval_settings(rt.settings)
    with rt.db.signal("agents", "runs", "questions") as changed:
        while (agent := store.get(rt, name)) and (wait := agent.standing.waits.get(ask.key)):
            if stopped := stopped_in_turn(rt, agent):
                # A prompt that shows is closed by the interruption, which a denial would race.
                denial = Decision(allow=False, message=prompts.halt(stopped))
                return None if ask.shows_meanwhile else denial
            if not wait.question:
                return None
            # Whoever typed the prompt is probably still there.
            if _works_for_relay(rt, agent) or rt.now() >= wait.since + settings.after:
                deadline = wait.since + (LONGEST_APPROVAL if ask.shows_meanwhile else settings.wait)
                order = order_in_hand(rt, agent)
                asker = Asker(agent.name, agent.seat.folder, wait.question, deadline, order)
                with rt.db.transaction():
                    # If the wait has just ended, its question was withdrawn and must not be asked.
                    is_current = store.get(rt, name) == agent
                    verdict = ask_approval(rt, asker, ask.subject) if is_current else None
                if verdict:
                    return verdict.decision
            yield Sleep(_LOOK_SECONDS, changed)
            rt.recall_clock()
    return None


def stopped_in_turn(rt: Runtime, agent: Agent) -> list[str]:
    """Return the orders of the running turn that are being stopped."""
    turn, runs = agent.standing.turn, store.live_runs(rt, agent.name)
    return [
        run.order for run in runs if turn and (run.turn, run.stage) == (turn.id, Stage.STOPPING)
    ]


def order_in_hand(rt: Runtime, agent: Agent) -> str | None:
    """Return the order of the running turn. With no turn, it is background work that waits."""
    turn, runs = agent.standing.turn, store.live_runs(rt, agent.name)
    if turn is None:
        return next((run.order for run in reversed(runs) if run.stage is Stage.PARKED), None)
    return order_of(rt, turn.handling) or next((r.order for r in runs if r.turn == turn.id), None)


def _works_for_relay(rt: Runtime, agent: Agent) -> bool:
    if turn := agent.standing.turn:
        return turn.handling is not None
    return any(run.stage is Stage.PARKED for run in store.live_runs(rt, agent.name))
