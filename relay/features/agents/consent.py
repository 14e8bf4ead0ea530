"""Asking the owner who may give work to an agent that runs tools unasked.

Otherwise an agent that must ask for permission could have its commands run by one that need not.
"""

from relay.features.agents import store, tracker
from relay.features.agents.model import Agent
from relay.features.messages.api import Message, get_message, pass_over, place_in_queue
from relay.features.questions.api import (
    ALWAYS,
    LONGEST_TEXT,
    ONCE,
    REFUSE,
    Question,
    QuestionState,
    Resolution,
    pose_approval,
    withdraw_approval,
)
from relay.protocol.language import phrase
from relay.protocol.text import excerpt
from relay.runtime import Runtime
from relay.settings.routing import fingerprint


def look(rt: Runtime, name: str) -> None:
    """Put the questions that are due, and act on those that have closed."""
    with rt.db.transaction():
        if (agent := store.get(rt, name)) is None:
            return
        asked = dict(agent.consent.asked)
        for origin, message_id in asked.items():
            message = get_message(rt, message_id)
            question_id = fingerprint(name, message_id, message and message.attempt)
            if message and place_in_queue(rt, message_id):
                if not (outcome := pose_approval(rt, _question(rt, question_id, agent, message))):
                    continue
                _decide(rt, agent, message, outcome)
            withdraw_approval(rt, question_id)
            del agent.consent.asked[origin]
        if agent.consent.asked != asked:
            store.save(rt, agent)


def _decide(rt: Runtime, agent: Agent, message: Message, outcome: Resolution) -> None:
    if outcome.is_choice(ALWAYS):
        agent.consent.given.add(message.origin)
    elif outcome.is_choice(ONCE):
        agent.consent.given.add(message.id)
    else:
        pass_over(rt, message.id)
        why = phrase("it bypasses permissions, and the owner has not allowed it")
        if outcome.state is QuestionState.ANSWERED:
            why = phrase("it bypasses permissions, and the owner has refused it")
        tracker.tell_of_stall(rt, agent, message, why)


def _question(rt: Runtime, question_id: str, agent: Agent, message: Message) -> Question:
    return Question(
        id=f"{question_id}0000",
        asker=f"{rt.settings.here}/{agent.name}",
        text=rt.tr(
            "It bypasses permissions. May {sender} send it messages, such as this one?",
            sender=message.origin,
        ),
        detail=excerpt(rt.redact(message.text), LONGEST_TEXT),
        choices=(ALWAYS, ONCE, REFUSE),
        is_approval=True,
        asked_at=rt.now(),
        deadline=message.deadline,
    )
