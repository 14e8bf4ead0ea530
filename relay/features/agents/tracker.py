"""Recording what an agent's program says: gather the facts, advance, and do what follows.

All of that is one transaction, in which no program is called and none of its files is read.
"""

from collections.abc import Mapping

from relay.features.agents import prompts, store
from relay.features.agents.events import Event
from relay.features.agents.model import Agent, Standing
from relay.features.agents.runs import Run, Stage
from relay.features.agents.turns import Act, Effect, Facts, Known, advance
from relay.features.messages.api import (
    Claimant,
    Message,
    answer_order,
    awaits_results,
    confirm_stop,
    find_message,
    get_message,
    order_behind,
    orders_taken_by,
    place_in_queue,
    report_trouble,
    set_activity,
    take,
    update_order,
)
from relay.features.questions.api import withdraw_approval
from relay.protocol.states import Activity
from relay.protocol.text import excerpt
from relay.runtime import Runtime
from relay.settings.routing import fingerprint
from relay.system.logs import log


def record(
    rt: Runtime, seen: Agent, *events: Event, notes: Mapping[str, str] | None = None
) -> Agent | None:
    """Commit events and an adapter's notes, and return the agent as it then stands.

    Return None, and do nothing, if another program or conversation has taken its name since it
    was `seen`.
    """
    with rt.db.transaction():
        agent, stored = store.get(rt, seen.name), store.get(rt, seen.name)
        if agent is None or agent.seat != seen.seat:
            return None
        agent.notes |= notes or {}
        for event in events or (None,):
            _advance(rt, agent, event)
        if agent != stored:
            store.save(rt, agent)
        for run in store.live_runs(rt, agent.name):
            set_activity(rt, run.order, *_activity(agent.standing, run))
    return agent


def facts(rt: Runtime, agent: Agent, runs: list[Run]) -> Facts:
    standing = agent.standing
    held = [found for run in runs if (found := get_message(rt, run.order)) and found.is_in_progress]
    if (offer := standing.offer) and place_in_queue(rt, offer.message_id):
        held.append(find_message(rt, offer.message_id))
    fetched = [
        order
        for order in (orders_taken_by(rt, agent.name) if standing.turn else ())
        if standing.turn and (order.taken_at or 0) >= standing.turn.began
        if not store.has_run(rt, order.id, order.attempt)
    ]
    known = {message.id: _known(rt, message) for message in held + fetched}
    return Facts(
        agent.name, agent.seat.conversation, rt.now(), known, tuple(each.id for each in fetched)
    )


def tell_of_stall(rt: Runtime, agent: Agent, message: Message, why: str, words: str = "") -> None:
    """Give the sender the cause and the agent's last words, and the owner one alert."""
    why = excerpt(rt.redact(why), 400)
    if not message.is_order:
        report_trouble(rt, message.id, f"{agent.name}: {why}")
        return
    set_activity(rt, message.id, Activity.STALLED, why)
    update_order(rt, message, prompts.stall(why, rt.redact(words)))
    rt.alert(
        f"Order {message.id[:8]} for {rt.settings.here}/{agent.name} has stalled",
        f"{message.id} ({excerpt(message.text)}): {why}.\n\n"
        f"It stays open for a reply. /stop_{message.id} ends it.",
        source="relay:agents",
        once=f"stalled:{message.id}:{fingerprint(message.attempt, why)}",
    )


def _advance(rt: Runtime, agent: Agent, event: Event | None) -> None:
    before, earlier = agent.standing, store.live_runs(rt, agent.name)
    agent.standing, runs, effects = advance(before, earlier, event, facts(rt, agent, earlier))
    for run in runs:
        if run not in earlier:
            store.save_run(rt, run)
    for effect in effects:
        log.info(f"agent.{effect.act.name.lower()}", agent=agent.name, message_id=effect.message_id)
        if message := get_message(rt, effect.message_id):
            _carry_out(rt, agent, effect, message, runs)
    for key, wait in before.waits.items():
        if wait.question and key not in agent.standing.waits:
            withdraw_approval(rt, wait.question)


def _known(rt: Runtime, message: Message) -> Known:
    return Known(
        is_order=message.is_order,
        attempt=message.attempt,
        by_owner=message.by_owner,
        is_to_stop=message.stop_requested,
        awaits_results=message.is_order and awaits_results(rt, message.id),
        concerns=order_behind(rt, message),
    )


def _carry_out(
    rt: Runtime, agent: Agent, effect: Effect, message: Message, runs: list[Run]
) -> None:
    match effect.act:
        case Act.TAKE:
            take(rt, message.id)
        case Act.GIVE_BACK:
            Claimant.lasting(rt, agent.name).give_back(message.id)
            if message.stop_requested:
                confirm_stop(rt, message.id)
        case Act.ASK_CONSENT:
            agent.consent.asked.setdefault(message.origin, message.id)
        case Act.UPDATE:
            update_order(rt, message, rt.redact(effect.text))
        case Act.ANSWER:
            answer_order(rt, message, effect.text)
        case Act.CONFIRM_STOP:
            confirm_stop(rt, message.id)
        case Act.STALL:
            words = next((run.last_words for run in runs if run.order == message.id), "")
            tell_of_stall(rt, agent, message, effect.text, words)


def _activity(standing: Standing, run: Run) -> tuple[Activity, str]:
    if run.stage is Stage.STALLED:
        return Activity.STALLED, excerpt(run.proof, 400)
    if standing.problem:
        return Activity.STALLED, standing.problem
    # With no turn, it is the agent's background work that waits.
    if standing.waits and (standing.turn is None or standing.turn.id == run.turn):
        return Activity.BLOCKED, standing.awaited
    return Activity.WORKING, run.proof if run.stage in (Stage.PARKED, Stage.STOPPING) else ""
