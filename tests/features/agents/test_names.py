import unicodedata

from relay.sandbox.machine import eventually
from tests.features.agents.standin import roster


def name_of(agent):
    sent = agent.ok("send", "--again", "wsl", "macbook", "알림", "hello")
    return agent.machine.one("show", sent, "--json")["from_agent"]


def test_an_agent_is_named_by_its_folder_and_keeps_the_name(join, wsl):
    first, second = join("api"), join("api")
    odd = join(unicodedata.normalize("NFD", "내 Project (2)"))
    named = join("api", RELAY_AGENT="Lead")
    join("batch", CLAUDE_CODE_ENTRYPOINT="sdk-cli")
    assert [*map(name_of, (first, second, odd, named))] == ["api", "api-2", "내-project-2", "lead"]
    assert "wsl/batch" not in roster(wsl)

    second.hook("SessionEnd", reason="clear")
    second.conversation = "cleared"
    second.hook("SessionStart", source="clear")
    assert name_of(second) == "api-2"

    first.hook("SessionEnd", reason="prompt_input_exit")
    second.kill()
    assert roster(wsl)["wsl/api"] == "gone"
    assert name_of(join("api", conversation="cleared")) == "api-2"
    assert name_of(join("other/api")) == "api-3"
    assert name_of(join("api")) == "api"


def test_a_configured_folder_gives_its_name_and_keeps_it_from_others(join, wsl):
    wsl.configure('[agents.Backend]\ndevice = "wsl"\nfolder = "~/api"\n')
    assert [name_of(join("backend")), name_of(join("api"))] == ["backend-2", "backend"]


def test_a_project_that_takes_over_a_name_gets_none_of_the_old_ones_messages(join, wsl):
    join("api").hook("SessionEnd", reason="other")
    wsl.start()
    old = wsl.run("send", "macbook", "wsl/api", "명령", "for the old one")
    assert "wsl/api is not running" in old.stderr
    newcomer = join("web", RELAY_AGENT="api")
    wsl.ok("send", "macbook", "wsl/api", "명령", "for the new one")
    assert "for the new one" in newcomer.begin()
    eventually(lambda: "another project" in wsl.ok("show", old.stdout.strip()))
    assert wsl.one("recv", "--json", "--as", "api")["text"] == "for the old one"
    assert "Did you mean api?" in wsl.run("send", "macbook", "wsl/apii", "알림", "x").stderr
