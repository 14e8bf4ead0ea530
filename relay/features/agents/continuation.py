"""The daemon's task that gets stuck orders going: with their own agent, or with another.

Before a run is ended for a hand-over, the new agent's device must say that it can take the order.
So one that cannot be handed over stays as it was.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterator
from functools import partial

from relay.errors import RelayError, TimedOut
from relay.features.agents import dispatcher, operations, roster, store, tracker
from relay.features.agents.events import GoOn, HandOver, NotStarted
from relay.features.agents.model import Agent
from relay.features.agents.runs import STUCK, Stage
from relay.features.agents.settings import AgentSections, local_agents
from relay.features.agents.starting import starter
from relay.features.messages import api as messages
from relay.features.messages.api import Message
from relay.operations import dispatch
from relay.operations.context import Context
from relay.operations.steps import attend
from relay.protocol.addresses import Address, parse_address
from relay.protocol.language import phrase
from relay.protocol.times import MINUTE
from relay.runtime import Runtime
from relay.sync.peers import has_been_seen
from relay.system import runner

START_SECONDS = 2 * MINUTE
# How often a fallback that seems free is asked again, after its device refused or was silent.
ASK_AGAIN_SECONDS = 5 * MINUTE
_REST_SECONDS = 0.2
Job = Callable[[], Coroutine[None, None, None]]


async def run(rt: Runtime) -> None:
    busy: dict[str, asyncio.Task[None]] = {}
    fallbacks = _Fallbacks(rt)

    def jobs() -> dict[str, Job]:
        return {} if messages.is_paused(rt) else dict([*_jobs(rt), *fallbacks.jobs()])

    with rt.db.signal("agents", "runs", "rosters", "untaken", messages.OF_AGENTS) as changed:
        async with asyncio.TaskGroup() as group:
            while True:
                busy = {key: task for key, task in busy.items() if not task.done()}
                wanted = await runner.run(jobs)
                busy |= {key: group.create_task(wanted[key]()) for key in wanted.keys() - busy}
                await asyncio.sleep(_REST_SECONDS)
                await changed.wait(5 if busy or fallbacks.is_waiting else None)


def _jobs(rt: Runtime) -> Iterator[tuple[str, Job]]:
    for order in messages.to_be_continued(rt):
        yield order.id, partial(_carry_out, rt, order)
    for name in {run.agent for run in store.live_runs(rt) if run.stage is Stage.DUE}:
        if (agent := store.get(rt, name)) and not agent.is_running:
            yield f"start {name}", partial(_start_again, rt, agent)


async def _carry_out(rt: Runtime, order: Message) -> None:
    """Do what someone has asked for, or tell the order's sender why not."""
    worker, refusal = parse_address(str(order.next_worker), rt.settings.table), ""
    try:
        await _check_restored(rt, order)
        if worker == order.target:
            if await runner.run(_go_on, rt, order):
                await _start(rt, str(worker.agent))
        else:
            await _ask(rt, worker)
            await runner.run(_hand_over, rt, order, worker)
    except RelayError as error:
        what = phrase("it did not go on") if worker == order.target else phrase("it stays put")
        refusal = f"{what}: {error}"
    await runner.run(messages.close_request, rt, order, refusal)


def _go_on(rt: Runtime, order: Message) -> bool:
    """Return whether its agent has yet to take the order, and must be started for that."""
    with rt.db.transaction():
        if agent := store.get(rt, _worker_of(rt, order)):
            tracker.record(rt, agent, GoOn(order.id))
        if not messages.place_in_queue(rt, order.id):
            return False
        messages.pass_over(rt, order.id, undo=True)
        messages.set_activity(rt, order.id, None)
    entry = roster.own(rt).find(order.to_agent)
    return entry is not None and not entry.is_running


def _hand_over(rt: Runtime, asked: Message, heir: Address) -> None:
    with rt.db.transaction():
        order, run = messages.find_message(rt, asked.id), store.last_run(rt, asked.id)
        if order.attempt != asked.attempt or order.stop_requested or not order.is_unfinished:
            return
        waiting = messages.place_in_queue(rt, order.id)
        if run and run.stage in STUCK and (agent := store.get(rt, run.agent)):
            tracker.record(rt, agent, HandOver(order.id, str(heir)))
        elif waiting and waiting["ready"] and not messages.is_being_read(rt, order.id):
            why = order.activity_note or "it had not begun"
            messages.hand_over(rt, order.id, str(heir), why)
        elif not (run and run.heir):
            raise RelayError(f"{order.target} may be at work on it. Stop it, and send another.")


def _worker_of(rt: Runtime, order: Message) -> str:
    run = store.last_run(rt, order.id)
    if run and run.stage is not Stage.OVER:
        return run.agent
    return order.to_agent or rt.settings.default_agent or ""


async def _ask(rt: Runtime, heir: Address) -> None:
    """Raise RelayError unless the agent's own device says that it can take an order."""
    try:
        await dispatch.serve(operations.check_free, Context(rt), {"address": str(heir)})
    except TimedOut:
        raise RelayError(f"{heir.device} does not answer. It may be asleep.") from None


async def _check_restored(rt: Runtime, order: Message) -> None:
    """Since the backup was made, the order may have ended, or gone to any device with agents."""
    run = await runner.run(store.last_run, rt, order.id)
    if not (run and run.was_restored):
        return
    for peer in await runner.run(_may_know, rt, order):
        try:
            said = await dispatch.serve(
                messages.whereabouts, Context(rt), {"id": order.id}, on=peer
            )
        except TimedOut:
            raise RelayError(f"it came back with a backup, and {peer} may have it now.") from None
        if said.has_ended:
            raise RelayError(f"it came back with a backup, and {peer} says that it has ended.")
        if said.order and len(said.order.earlier_runs) > len(order.earlier_runs):
            await runner.run(messages.catch_up, rt, order.id, said.order, said.attempt)
            raise RelayError(f"it came back with a backup, and is now with {said.order.recipient}.")


def _may_know(rt: Runtime, order: Message) -> list[str]:
    return [peer for peer in rt.settings.peers if peer == order.via or has_been_seen(rt.db, peer)]


async def _start(rt: Runtime, name: str) -> None:
    await attend(starter.start(rt, name, START_SECONDS, resume=True), runner.TASKS)


async def _start_again(rt: Runtime, agent: Agent) -> None:
    try:
        await _start(rt, agent.name)
        why = "it has not joined"
    except RelayError as error:
        why = str(error)
    # This does nothing to an agent that has joined, and ends the tries for one that has not.
    await runner.run(
        lambda: tracker.record(rt, store.get(rt, agent.name) or agent, NotStarted(why))
    )


class _Fallbacks:
    """Hands a limited agent's orders to the first of its `fallback` that can take them."""

    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._heirs = {
            name: [parse_address(each, rt.settings.table) for each in given.fallback]
            for name, given in local_agents(rt.settings).items()
            if given.fallback
        }
        self._refused: dict[Address, float] = {}
        self.is_waiting = False

    def jobs(self) -> Iterator[tuple[str, Job]]:
        rt, self.is_waiting = self._rt, False
        patience = AgentSections.of(rt.settings).fallback_after
        for name, heirs in self._heirs.items():
            agent = store.get(rt, name)
            if agent and (limit := agent.standing.limit) and limit.until - rt.now() > patience:
                self.is_waiting = True
                if (heir := next(filter(self._seems_free, heirs), None)) and self._orders(
                    agent, heir
                ):
                    yield f"fallback {name}", partial(self._fall_back, agent, heir)

    def _seems_free(self, heir: Address) -> bool:
        told = roster.rosters(self._rt).get(heir.device)
        entry = told.find(heir.agent) if told else None
        is_fresh = self._refused.get(heir, 0) < time.monotonic()
        return is_fresh and entry is not None and entry.obstacle(self._rt.now()) is None

    def _orders(self, agent: Agent, heir: Address) -> list[Message]:
        """Its queue may build on the same files, so that follows only within one folder."""
        rt = self._rt
        live = store.live_runs(rt, agent.name)
        runs = [run for run in live if run.stage is Stage.LIMITED or run.heir]
        orders = [messages.find_message(rt, run.order) for run in runs if not run.heir]
        own = roster.own(rt)
        ours, theirs = (
            own.find(agent.name),
            heir.device == rt.settings.here and own.find(heir.agent),
        )
        if not runs and ours and theirs and ours.folder == theirs.folder:
            waiting = (each.message for each in dispatcher.reader_for(agent.name).waiting(rt))
            orders = [m for m in waiting if m.is_order and m.manner is not messages.Manner.COMMAND]
        return orders

    async def _fall_back(self, agent: Agent, heir: Address) -> None:
        def hand_over() -> None:
            with self._rt.db.transaction():
                now = store.get(self._rt, agent.name)
                for order in self._orders(now, heir) if now and now.standing.limit else ():
                    _hand_over(self._rt, order, heir)

        try:
            await _ask(self._rt, heir)
            await runner.run(hand_over)
        except RelayError:
            self._refused[heir] = time.monotonic() + ASK_AGAIN_SECONDS
