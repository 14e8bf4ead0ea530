"""Getting stuck orders going: with their own agent, or with another.

Before a run is ended for a hand-over, the new agent's device must say that it can take the order.
So one that cannot be handed over stays as it was.
"""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from relay.errors import RelayError, TimedOut
from relay.features.agents import dispatcher, operations, roster, store, tracker
from relay.features.agents.events import GoOn, HandOver, NotStarted
from relay.features.agents.model import Agent
from relay.features.agents.runs import STUCK, Stage
from relay.features.agents.settings import AgentSections, local_agents
from relay.features.agents.starting import starter
from relay.features.messages import api as messages
from relay.features.messages.api import Message
from relay.operations.context import Context
from relay.operations.dispatch import dispatch
from relay.operations.registry import Operation, R
from relay.operations.steps import Steps, attend
from relay.protocol.addresses import Address, parse_address
from relay.protocol.language import phrase
from relay.protocol.times import MINUTE
from relay.runtime import Runtime
from relay.sync.peers import has_been_seen
from relay.system import runner

START_SECONDS = 2 * MINUTE
# How soon a fallback that seems free is asked again, after its device refused or was silent.
ASK_AGAIN_SECONDS = 5 * MINUTE
_REST_SECONDS, _LOOK_SECONDS = 0.2, 5.0
Job = Callable[[], Steps[None]]


async def run(rt: Runtime) -> None:
    """The daemon's task. Each job runs beside the others, since it may wait for a device."""
    continuation, busy = Continuation(rt), dict[str, asyncio.Task[None]]()
    with rt.db.signal("agents", "runs", "rosters", "untaken", messages.OF_AGENTS) as changed:
        async with asyncio.TaskGroup() as group:
            while True:
                busy = {key: task for key, task in busy.items() if not task.done()}
                jobs = await runner.run(continuation.jobs)
                for key in jobs.keys() - busy.keys():
                    busy[key] = group.create_task(attend(jobs[key](), runner.TASKS))
                await asyncio.sleep(_REST_SECONDS)
                await changed.wait(_LOOK_SECONDS if busy or continuation.refused else None)


class Continuation:
    def __init__(self, rt: Runtime) -> None:
        self.rt = rt
        # The fallbacks that are not to be asked again before some time.
        self.refused: dict[Address, float] = {}

    def jobs(self) -> dict[str, Job]:
        """Return what there is to do now, each under a key that is the same while it lasts."""
        self.refused = {heir: at for heir, at in self.refused.items() if at > self.rt.now()}
        return {} if messages.is_paused(self.rt) else dict(self._jobs())

    def ask(self, device: str, operation: Operation[Any, R], **fields: str) -> Steps[R]:
        return dispatch(operation, Context(self.rt), fields, on=device)

    def start(self, name: str) -> Steps[object]:
        return starter.start(self.rt, name, START_SECONDS, resume=True)

    def _jobs(self) -> Iterator[tuple[str, Job]]:
        rt = self.rt
        for order in messages.to_be_continued(rt):
            yield order.id, partial(self._carry_out, order)
        for name in {run.agent for run in store.live_runs(rt) if run.stage is Stage.DUE}:
            if (agent := store.get(rt, name)) and not agent.is_running:
                yield f"start {name}", partial(self._start_again, agent)
        for name, given in local_agents(rt.settings).items():
            agent = _long_limited(rt, name) if given.fallback else None
            if agent and (job := self._fallback_job(agent, given.fallback)):
                yield f"fallback {name}", job

    def _carry_out(self, order: Message) -> Steps[None]:
        """Do what someone has asked for, or tell the order's sender why not."""
        rt, refusal, worker = self.rt, "", None
        try:
            worker = parse_address(str(order.next_worker), rt.settings.table)
            yield from self._check_restored(order)
            if worker != order.target:
                yield from self._check_free(worker)
                _hand_over(rt, order, worker)
            elif _go_on(rt, order):
                yield from self.start(str(worker.agent))
        except RelayError as error:
            is_own = worker == order.target
            what = phrase("it did not go on") if is_own else phrase("it was not handed over")
            refusal = f"{what}: {error}"
        messages.close_request(rt, order, refusal)

    def _check_free(self, heir: Address) -> Steps[None]:
        try:
            yield from self.ask(heir.device, operations.check_free, address=str(heir))
        except TimedOut:
            raise RelayError(f"{heir.device} does not answer. It may be asleep.") from None

    def _check_restored(self, order: Message) -> Steps[None]:
        """Since the backup was made, the order may have ended, or gone to any other device."""
        rt, run = self.rt, store.last_run(self.rt, order.id)
        for peer in rt.settings.peers if run and run.was_restored else ():
            if not (peer == order.via or has_been_seen(rt.db, peer)):
                continue
            try:
                said = yield from self.ask(peer, messages.whereabouts, id=order.id)
            except TimedOut:
                raise _restored(f"{peer}, which may have it now, does not answer") from None
            if said.has_ended:
                raise _restored(f"{peer} says that it has ended since")
            if said.order and len(said.order.earlier_runs) > len(order.earlier_runs):
                messages.catch_up(rt, order.id, said.order, said.attempt)
                raise _restored(f"it has gone to {said.order.recipient} since")

    def _start_again(self, agent: Agent) -> Steps[None]:
        try:
            yield from self.start(agent.name)
            why = "it has not joined"
        except RelayError as error:
            why = str(error)
        # This does nothing to an agent that has joined, and ends the tries for one that has not.
        tracker.record(self.rt, store.get(self.rt, agent.name) or agent, NotStarted(why))

    def _fallback_job(self, agent: Agent, fallback: list[str]) -> Job | None:
        """Choose the first fallback that seems free, if there is anything to hand to it."""
        rt, rosters = self.rt, roster.rosters(self.rt)
        for heir in (parse_address(each, rt.settings.table) for each in fallback):
            entry = rosters[heir.device].find(heir.agent) if heir.device in rosters else None
            if entry and heir not in self.refused and entry.obstacle(rt.now()) is None:
                folder = rt.paths.abbreviate(Path(agent.seat.folder))
                shares_folder = (heir.device, entry.folder) == (rt.settings.here, folder)
                job = partial(self._fall_back, agent.name, heir, shares_folder)
                return job if _falling_back(rt, agent.name, shares_folder) else None
        return None

    def _fall_back(self, name: str, heir: Address, shares_folder: bool) -> Steps[None]:
        rt = self.rt
        try:
            yield from self._check_free(heir)
            with rt.db.transaction():
                if _long_limited(rt, name):
                    for order in _falling_back(rt, name, shares_folder):
                        _hand_over(rt, order, heir)
        except RelayError:
            self.refused[heir] = rt.now() + ASK_AGAIN_SECONDS


def _restored(what: str) -> RelayError:
    return RelayError(f"it came back with a backup, and {what}.")


def _go_on(rt: Runtime, order: Message) -> bool:
    """Return whether its agent has yet to take the order, and must be started for that."""
    with rt.db.transaction():
        run, is_waiting = store.last_run(rt, order.id), messages.place_in_queue(rt, order.id)
        name = run.agent if run and not is_waiting else order.to_agent or rt.settings.default_agent
        # `GoOn` lifts the agent's limit, which an order that has just been handed over must not.
        if name and (agent := store.get(rt, name)) and (order.activity or not is_waiting):
            tracker.record(rt, agent, GoOn(order.id))
        if not is_waiting:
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
            messages.hand_over(rt, order.id, str(heir), order.activity_note or "it had not begun")
        elif not (run and run.stage is Stage.STOPPING):
            raise RelayError(f"{order.target} may be at work on it. Stop it, and send another.")


def _long_limited(rt: Runtime, name: str) -> Agent | None:
    """Return the agent if it is in no turn, and its limit lasts beyond `fallback_after`."""
    agent, patience = store.get(rt, name), AgentSections.of(rt.settings).fallback_after
    limit = agent.standing.limit if agent and not agent.standing.turn else None
    return agent if limit and limit.until - rt.now() > patience else None


def _falling_back(rt: Runtime, name: str, shares_folder: bool) -> list[Message]:
    """Return the orders to hand over now: those that the agent has begun, and then its queue.

    A queued order may build on the files of the earlier ones, so it goes only to the same folder.
    """
    runs = [run for run in store.live_runs(rt, name) if run.stage is Stage.LIMITED or run.heir]
    if runs or not shares_folder:
        return [messages.find_message(rt, run.order) for run in runs if not run.heir]
    waiting = (each.message for each in dispatcher.reader_for(name).waiting(rt))
    return [m for m in waiting if m.is_order and m.manner is not messages.Manner.COMMAND]
