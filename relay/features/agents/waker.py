"""The daemon's task that looks at the running agents, and wakes an idle one for its messages."""

import asyncio

from relay.errors import RelayError
from relay.features.agents import driver, store, wording
from relay.features.agents.adapters import ADAPTERS
from relay.features.agents.model import Agent
from relay.features.agents.turns import Act, Left
from relay.features.messages import store as messages
from relay.features.messages.views import view
from relay.protocol.times import moment
from relay.runtime import Runtime
from relay.system import runner

# No hook says that an agent was killed or interrupted, so it has to be looked at.
BUSY_SECONDS, IDLE_SECONDS = 1.0, 5.0
# A burst of commits costs one look.
_REST_SECONDS = 0.05


async def run(rt: Runtime) -> None:
    while True:
        with rt.db.signal("agents") as joined:
            while not await runner.run(store.attended, rt):
                await joined.wait()
        with rt.db.signal("agents", "untaken", "messages") as changed:
            while agents := await runner.run(store.attended, rt):
                await asyncio.gather(*(runner.run(_attend, rt, agent) for agent in agents))
                await asyncio.sleep(_REST_SECONDS)
                await changed.wait(IDLE_SECONDS if all(map(_is_at_rest, agents)) else BUSY_SECONDS)


def _is_at_rest(agent: Agent) -> bool:
    return not agent.standing.in_turn and agent.standing.differs_since is None


def _attend(rt: Runtime, agent: Agent) -> None:
    adapter = ADAPTERS[agent.seat.engine]
    event = adapter.look(agent) if agent.seat.process.is_alive() else Left()
    with rt.db.transaction():
        # Another program may have taken the name since that look.
        current = store.get(rt, agent.name)
        effects = (
            driver.drive(rt, agent.name, event) if current and current.seat == agent.seat else []
        )
    for effect in effects:
        if effect.act is Act.OFFER:
            text = wording.offer(
                view(rt, messages.find(rt, effect.id)), moment(rt.now()).astimezone()
            )
            try:
                adapter.wake(rt, agent.seat, text)
            except RelayError as error:
                rt.health.of(f"agent {agent.name}").problem = rt.redact(str(error))
            else:
                rt.health.succeeded(f"agent {agent.name}")
