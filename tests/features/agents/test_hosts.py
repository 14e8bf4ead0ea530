import shutil

import pytest

from relay.features.agents.starting.hosts import Launch, TmuxSession
from relay.sandbox.machine import eventually


@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
def test_a_program_that_ends_at_once_leaves_its_last_words(wsl):
    for number in range(30):
        session = TmuxSession(wsl.rt, f"dying-{number}")
        session.open(Launch(["sh", "-c", "echo Not logged in; exit 1"], wsl.home))
        eventually(lambda: not session.is_alive())  # noqa: B023
        assert "Not logged in" in session.screen()
