"""The daemon's task that keeps each running agent's adapter going, and checks the timeouts.

No program says that it was killed, that a prompt came to nothing, or that its user is away.
"""

import asyncio
import time

from relay.features.agents import consent, dispatcher, permissions, screens, store, tracker
from relay.features.agents.events import Event, Leaving, Left, Unconfirmed
from relay.features.agents.model import Agent, Phase, Purpose, Seat
from relay.features.agents.programs import program_of
from relay.features.agents.runs import Stage
from relay.features.messages.api import OF_AGENTS, report_trouble
from relay.features.questions.api import approval_settings, order_of
from relay.runtime import Runtime
from relay.system import runner

BUSY_SECONDS, IDLE_SECONDS = 1.0, 5.0
# How long an idle program may take to begin a turn. Codex looks at its queue every ten seconds.
PROOF_SECONDS = 45.0
# Compacting a long conversation takes minutes.
COMMAND_SECONDS = 600.0
# A wait is no news until it has lasted this long: a question may be about to take its place.
_SETTLE_SECONDS = 2.0
# Debounce, so that a burst of commits causes one check.
_REST_SECONDS = 0.05


async def run(rt: Runtime) -> None:
    watcher = _Watcher(rt)
    async with asyncio.TaskGroup() as group:
        while True:
            with rt.db.signal("agents") as joined:
                while not await runner.run(store.attended, rt):
                    await joined.wait()
            with rt.db.signal("agents", OF_AGENTS, "questions") as changed:
                while agents := await runner.run(watcher.look):
                    watcher.attach(group, agents)
                    await asyncio.sleep(_REST_SECONDS)
                    is_busy = any(each.standing.turn or each.standing.waits for each in agents)
                    await changed.wait(BUSY_SECONDS if is_busy else IDLE_SECONDS)
            watcher.attach(group, [])


class _Watcher:
    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._adapters: dict[str, tuple[Seat, asyncio.Task[None]]] = {}
        # Each agent's offer, and since when the agent has been idle with it. This clock stops in
        # sleep, as the program does.
        self._offers: dict[str, tuple[str, float]] = {}
        self._alerts: dict[str, str] = {}
        # Since when each agent has waited for something that the phone is not asked.
        self._stuck: dict[str, float] = {}

    def attach(self, group: asyncio.TaskGroup, agents: list[Agent]) -> None:
        """Have one adapter at work for each conversation that runs."""
        running = {agent.name: agent for agent in agents if agent.is_running}
        for name, (seat, task) in list(self._adapters.items()):
            if name not in running or running[name].seat != seat:
                task.cancel()
                del self._adapters[name]
        for name in running.keys() - self._adapters.keys():
            agent = running[name]
            task = group.create_task(program_of(agent.seat).attend(self._rt, agent))
            self._adapters[name] = agent.seat, task

    def look(self) -> list[Agent]:
        rt, agents = self._rt, []
        for seen in store.attended(rt):
            if agent := tracker.record(rt, seen, *self._news(seen)):
                agents.append(agent)
                self._tell_of_problem(agent)
                self._tell_of_wait(agent)
                if agent.consent.asked:
                    consent.look(rt, agent.name)
        return agents

    def _news(self, agent: Agent) -> list[Event]:
        if agent.is_running and not agent.is_alive():
            program_of(agent.seat).catch_up(self._rt, agent)
            return [Left(Leaving.VANISHED)]
        offer, now = next(iter(agent.standing.offers), None), time.monotonic()
        key, since = self._offers.pop(agent.name, (None, now))
        if offer is None or agent.standing.phase not in (Phase.IDLE, Phase.LIMITED):
            return []
        self._offers[agent.name] = offer.key, since if key == offer.key else now
        patience = COMMAND_SECONDS if offer.purpose is Purpose.COMMAND else PROOF_SECONDS
        return [Unconfirmed(offer.key)] if key == offer.key and now - since > patience else []

    def _tell_of_problem(self, agent: Agent) -> None:
        rt, problem = self._rt, agent.standing.problem
        if not problem:
            return
        waiting = [each.message for each in dispatcher.reader_for(agent.name).waiting(rt)]
        for message in waiting:
            if message.trouble is None:
                report_trouble(rt, message.id, f"{agent.name}: {problem}")
        # The chat tells of an order that waits, with the ways on.
        if waiting and not (self._has_work(agent) or any(each.is_order for each in waiting)):
            title = rt.tr("{agent} cannot be reached", agent=f"{rt.settings.here}/{agent.name}")
            self._alert(agent, title, rt.tr("Its messages wait, because {why}", why=problem))

    def _tell_of_wait(self, agent: Agent) -> None:
        """Show the owner the screen of an agent that waits at its keyboard, or else alert them."""
        rt, standing, now = self._rt, agent.standing, time.monotonic()
        since = self._stuck.pop(agent.name, None)
        if not self._is_stuck(agent):
            if agent.is_running:
                screens.withdraw(rt, agent.name)
            return
        self._stuck[agent.name] = since = since or now
        # Whoever typed the turn's prompt is probably still there.
        is_typed = standing.turn and standing.turn.handling is None
        if now - since < max(
            _SETTLE_SECONDS, approval_settings(rt.settings).after if is_typed else 0
        ):
            return
        offered = order_of(rt, standing.offer.message_id) if standing.offer else None
        if not screens.present_joined(rt, agent, permissions.order_in_hand(rt, agent) or offered):
            title = rt.tr("{agent} waits at its keyboard", agent=f"{rt.settings.here}/{agent.name}")
            what, colon, detail = standing.awaited.partition(": ")
            awaited = rt.tr(what) + colon + detail
            self._alert(
                agent, title, rt.tr("It waits for {what}\n\nAnswer it there.", what=awaited)
            )

    def _is_stuck(self, agent: Agent) -> bool:
        standing = agent.standing
        if standing.phase is not Phase.BLOCKED or standing.problem:
            return False
        if any(wait.question for wait in standing.waits.values()):
            return False
        # A menu that is open at an idle agent keeps nothing waiting.
        is_needed = bool(standing.turn or standing.offer) or self._has_work(agent)
        return is_needed and approval_settings(self._rt.settings).enabled

    def _has_work(self, agent: Agent) -> bool:
        return any(run.stage is not Stage.STALLED for run in store.live_runs(self._rt, agent.name))

    def _alert(self, agent: Agent, title: str, body: str) -> None:
        """Raise an alert once for as long as the agent stays as it is."""
        rt, once = self._rt, f"{title} {agent.standing.since}"
        if self._alerts.get(agent.name) != once:
            rt.alert(title, body, source="relay:agents", once=once)
            self._alerts[agent.name] = once
