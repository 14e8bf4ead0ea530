import pytest

from relay.sandbox.machine import eventually
from tests.features.agents.hooking import hook, send, wait_until_taken
from tests.real_agents.model import Shell


@pytest.mark.parametrize("kind", ["claude", "codex"])
def test_a_paste_waits_for_a_question_and_a_draft_and_then_arrives(desk, wsl, kind):
    agent = desk.agent(kind).start()
    (precious := agent.folder / "precious").touch()
    wsl.configure(hook(tmux="api", program=kind))
    wsl.start()

    agent.ask("tidy up", Shell("rm precious", risky=True))
    agent.wait_for_approval_prompt()
    notice = send(wsl, "lunch is ready")
    eventually(lambda: f"{notice} waits" in wsl.ok("status"))
    agent.press("Escape")
    eventually(lambda: agent.model.heard("lunch is ready"))
    assert precious.exists()

    wait_until_taken(wsl, notice)
    agent.type("half a thought")
    long = send(wsl, "a long story\n" * 300 + "the end")
    eventually(lambda: f"{long} waits" in wsl.ok("status"))
    assert "half a thought" in agent.screen()
    agent.press("C-u")
    eventually(lambda: agent.model.heard("the end"))
    assert not agent.model.heard("half a thought")
