"""The daemon's task that keeps each running agent's adapter going, and checks the timeouts.

No program says that it was killed, that a prompt came to nothing, or that its user is away.
"""

import asyncio
import time
from functools import partial

from relay.features.agents import consent, dispatcher, store, tracker
from relay.features.agents.events import Event, Leaving, Left, Unconfirmed
from relay.features.agents.model import Agent, Phase, Purpose, Seat
from relay.features.agents.programs import program_of
from relay.features.agents.runs import Stage
from relay.features.messages.api import OF_AGENTS, report_trouble
from relay.features.questions.api import approval_settings
from relay.runtime import Runtime
from relay.system import runner

BUSY_SECONDS, IDLE_SECONDS = 1.0, 5.0
# How long an idle program may take to begin a turn. Codex looks at its queue every ten seconds.
PROOF_SECONDS = 45.0
# Compacting a long conversation takes minutes.
COMMAND_SECONDS = 600.0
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
                self._tell_owner(agent)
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

    def _tell_owner(self, agent: Agent) -> None:
        rt, standing = self._rt, agent.standing
        if not (standing.problem or standing.waits):
            return
        alert = partial(self._alert, agent)
        runs = [run for run in store.live_runs(rt, agent.name) if run.stage is not Stage.STALLED]
        if standing.problem:
            waiting = [each.message for each in dispatcher.reader_for(agent.name).waiting(rt)]
            for message in waiting:
                if message.trouble is None:
                    report_trouble(rt, message.id, f"{agent.name}: {standing.problem}")
            if waiting or runs:
                alert("cannot be reached", f"Its orders wait, because {standing.problem}")
        elif standing.phase is Phase.LIMITED:
            return
        # A menu that is open at an idle agent keeps nothing waiting.
        elif (standing.turn or standing.offer or runs) and approval_settings(rt.settings).enabled:
            since = min(wait.since for wait in standing.waits.values())
            is_asked = any(wait.question for wait in standing.waits.values())
            if not is_asked and rt.now() - since >= approval_settings(rt.settings).after:
                alert(
                    "waits at its keyboard", f"It waits for {standing.awaited}\n\nAnswer it there."
                )

    def _alert(self, agent: Agent, what: str, body: str) -> None:
        """Raise an alert once for as long as the agent stays as it is."""
        rt, once = self._rt, f"{agent.name} {what} {agent.standing.since}"
        if self._alerts.get(agent.name) != once:
            title = f"{rt.settings.here}/{agent.name} {what}"
            rt.alert(title, body, source="relay:agents", once=once)
            self._alerts[agent.name] = once
