import pytest

from tests.features.agents.standin import StandIn


@pytest.fixture
def join(wsl):
    """Starts a stand-in for Claude Code on wsl."""
    started = []

    def join(folder="api", conversation=None, **variables):
        started.append(agent := StandIn(wsl, folder, **variables))
        agent.conversation = conversation or agent.conversation
        agent.hook("SessionStart", source="startup")
        return agent

    yield join
    for agent in started:
        agent.close()
