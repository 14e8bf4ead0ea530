"""Recording what an agent's program says: gather the facts, advance, and do what follows.

All of that is one transaction, in which no program is called and none of its files is read.
"""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path

from relay.features.agents import prompts, store, trail_news
from relay.features.agents.events import Ended, Ending, Event, Joined, Leaving, Left, Spoke
from relay.features.agents.model import QUITTING, Agent, Standing
from relay.features.agents.runs import Run, Stage
from relay.features.agents.settings import local_agents
from relay.features.agents.trail import Progress, fit_to_keep
from relay.features.agents.turns import Act, Effect, Facts, Known, advance
from relay.features.messages.api import (
    Claimant,
    Message,
    Selection,
    answer_order,
    awaits_results,
    confirm_stop,
    each_untaken,
    find_message,
    get_message,
    hand_over,
    join_order,
    order_behind,
    orders_taken_by,
    place_in_queue,
    report_trouble,
    set_activity,
    stall_update,
    take,
    update_order,
)
from relay.features.questions.api import withdraw_approval
from relay.protocol.devices import OWNER
from relay.protocol.header import MessageType
from relay.protocol.language import phrase
from relay.protocol.states import Activity
from relay.protocol.text import excerpt
from relay.runtime import Runtime
from relay.system.logs import log
from relay.system.processes import uptime


def record(
    rt: Runtime, seen: Agent, *events: Event, notes: Mapping[str, str] | None = None
) -> Agent | None:
    """Commit events and an adapter's notes, and return the agent as it then stands.

    Return None, and do nothing, if another program or conversation has taken its name since it
    was `seen`.
    """
    with rt.db.transaction():
        if (stored := store.current(rt, seen)) is None:
            return None
        agent = deepcopy(stored)
        agent.notes |= notes or {}
        for event in events or (None,):
            # Not every program reports a turn's last words as words too.
            if isinstance(event, Ended) and event.ending is Ending.FINISHED and event.words:
                _advance(rt, agent, Spoke(event.words))
            _advance(rt, agent, event)
        if agent != stored:
            store.save(rt, agent)
        _show_activities(rt, agent, was_limited=stored.standing.limit is not None)
    return agent


def brief(rt: Runtime, agent: Agent, run: Run) -> str:
    """Tell of a run, for whoever goes on with its order without its conversation."""
    where = f"{rt.paths.abbreviate(Path(agent.seat.folder))} on {rt.settings.here}"
    return rt.redact(prompts.brief(replace(run, last_words=rt.redact(run.last_words)), where))


def has_forgotten(rt: Runtime, agent: Agent, message: Message) -> bool:
    """Whether it follows up work that the agent's present conversation does not hold."""
    if not (message.replied and message.re):
        return False
    had = store.conversations_of(rt, agent.name, message.re, besides=message.id)
    return bool(had or message.earlier_runs) and agent.seat.conversation not in had


def tell_of_stall(rt: Runtime, agent: Agent, message: Message, why: str, words: str = "") -> None:
    """Give the sender the cause and the agent's last words. The chat tells the owner by itself."""
    if not message.is_order:
        report_trouble(rt, message.id, f"{agent.name}: {why}")
        return
    set_activity(rt, message.id, Activity.STALLED, why)
    if message.sender != OWNER.name:
        update_order(rt, message, stall_update(excerpt(rt.redact(why), 400), rt.redact(words)))


def _advance(rt: Runtime, agent: Agent, event: Event | None) -> None:
    if isinstance(event, Progress):
        event = fit_to_keep(event, rt.redact)
    elif isinstance(event, Left) and QUITTING in agent.notes:
        event = Left(Leaving.QUIT)
    elif isinstance(event, Joined) and event.copy:
        store.move_runs(rt, agent.seat.conversation, event.copy)
    before, earlier = agent.standing, store.live_runs(rt, agent.name)
    agent.standing, runs, effects = advance(before, earlier, event, _facts(rt, agent, earlier))
    for run in runs:
        if run not in earlier:
            store.save_run(rt, run)
    stages = {run.order: run.stage for run in earlier}
    moved = [run for run in runs if stages.get(run.order) is not run.stage]
    trail_news.tell_of_change(rt, agent, before.turn, moved, event)
    for effect in effects:
        log.info(f"agent.{effect.act.name.lower()}", agent=agent.name, message_id=effect.message_id)
        if message := get_message(rt, effect.message_id):
            _carry_out(rt, agent, effect, message, runs)
    for key, wait in before.waits.items():
        if wait.question and key not in agent.standing.waits:
            withdraw_approval(rt, wait.question)


def _facts(rt: Runtime, agent: Agent, runs: list[Run]) -> Facts:
    standing, here = agent.standing, rt.settings.here
    orders = (get_message(rt, run.order) for run in runs)
    held = [order for order in orders if order and order.is_in_progress and order.is_here(here)]
    offered = (offer.message_id for offer in standing.offers)
    held += [find_message(rt, each) for each in offered if place_in_queue(rt, each)]
    fetched = [
        order
        for order in (orders_taken_by(rt, agent.name) if standing.turn else ())
        if standing.turn and (order.taken_at or 0) >= standing.turn.began
        if not store.has_run(rt, order.id, order.attempt)
    ]
    given, heirs = local_agents(rt.settings).get(agent.name), filter(None, (r.heir for r in runs))
    return Facts(
        agent.name,
        agent.seat.conversation,
        rt.now(),
        {message.id: _known(rt, message) for message in held + fetched},
        tuple(each.id for each in fetched),
        has_autostart=bool(given and given.autostart),
        booted_at=rt.now() - uptime() if any(run.stage is Stage.STALLED for run in runs) else 0,
        lost_heirs=frozenset(h for h in heirs if not rt.settings.table.get(h.partition("/")[0])),
    )


def _known(rt: Runtime, message: Message) -> Known:
    return Known(
        is_order=message.is_order,
        attempt=message.attempt,
        takes_last_words=message.takes_last_words,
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
            if has_forgotten(rt, agent, message):
                afresh = rt.tr(
                    "{agent} no longer has that conversation, so it starts afresh from the message "
                    "that you replied to.",
                    agent=agent.name,
                )
                update_order(rt, message, afresh)
        case Act.GIVE_BACK:
            Claimant.lasting(rt, agent.name).give_back(message.id)
            if message.stop_requested:
                confirm_stop(rt, message.id)
        case Act.ASK_CONSENT:
            agent.consent.asked.setdefault(message.origin, message.id)
        case Act.UPDATE:
            update_order(rt, message, rt.redact(effect.text))
        case Act.JOIN:
            join_order(rt, message.id, effect.text)
        case Act.ANSWER | Act.FAIL:
            answer_order(rt, message, effect.text, failed=effect.act is Act.FAIL)
        case Act.HAND_OVER:
            run = next(each for each in runs if each.order == message.id)
            why = excerpt(rt.redact(effect.text), 400)
            hand_over(rt, message.id, str(run.heir), why, brief(rt, agent, run))
        case Act.CONFIRM_STOP:
            confirm_stop(rt, message.id)
        case Act.STALL:
            words = next((run.last_words for run in runs if run.order == message.id), "")
            tell_of_stall(rt, agent, message, effect.text, words)


def _show_activities(rt: Runtime, agent: Agent, *, was_limited: bool) -> None:
    """A limit holds the orders in the agent's queue as well as those that it has begun."""
    standing, limit = agent.standing, agent.standing.limit
    show_limited = partial(
        set_activity,
        activity=Activity.LIMITED,
        resumes_at=limit.resets_at if limit else None,
        until=limit.until if limit else 0,
    )
    for run in store.live_runs(rt, agent.name):
        if run.stage is Stage.LIMITED:
            show_limited(rt, run.order, note=run.proof)
        else:
            set_activity(rt, run.order, *_activity(standing, run))
    queue = Selection([MessageType.ORDER], agent=agent.name, unaddressed=False, waking=True)
    for waiting in each_untaken(rt, queue) if limit or was_limited else ():
        if limit:
            show_limited(rt, waiting.message.id, note=phrase("it has met a usage limit"))
        elif waiting.message.activity == Activity.LIMITED:
            set_activity(rt, waiting.message.id, None)


def _activity(standing: Standing, run: Run) -> tuple[Activity, str]:
    if run.stage is Stage.STALLED:
        return Activity.STALLED, run.proof
    if standing.problem:
        return Activity.STALLED, standing.problem
    # With no turn, it is the agent's background work that waits.
    if standing.waits and (standing.turn is None or standing.turn.id == run.turn):
        return Activity.BLOCKED, standing.awaited
    if run.heir:
        return Activity.WORKING, f"{phrase('it is being handed over')}: {run.heir}"
    is_telling = run.stage in (Stage.PARKED, Stage.DUE, Stage.STOPPING)
    return Activity.WORKING, run.proof if is_telling else ""
