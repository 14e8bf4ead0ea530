import os

import pytest

from tests.real_agents.programs import Desk


@pytest.fixture
def desk(wsl):
    if "REAL_AGENTS" not in os.environ:
        pytest.skip("`make test-agents` runs the real agent programs")
    desk = Desk(wsl)
    yield desk
    for agent in desk.agents:
        print(f"--- {agent.session} ---\n{agent.screen().strip()}")
        print(*(f"The model read: {news[-300:]}" for news in agent.model.inputs[-4:]), sep="\n")
    desk.close()
