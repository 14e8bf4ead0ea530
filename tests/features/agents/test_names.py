import json
import os
import subprocess
import unicodedata

import psutil
import pytest

from relay.features.agents import store
from relay.features.agents.model import Agent, Seat, Standing
from relay.features.agents.programs.codex.processes import subcommand
from relay.sandbox.machine import eventually
from relay.system.processes import Process
from tests.features.agents.standin import roster


def name_of(agent):
    sent = agent.ok("send", "--again", "wsl", "macbook", "알림", "hello")
    return agent.machine.one("show", sent, "--json")["from_agent"]


def test_an_agent_is_named_by_its_folder_and_keeps_the_name(join, wsl):
    first, second = join("api"), join("api")
    odd = join(unicodedata.normalize("NFD", "내 Project (2)"))
    named = join("api", RELAY_AGENT="Lead")
    join("batch", has_mod=False, CLAUDE_CODE_ENTRYPOINT="sdk-cli")
    assert [*map(name_of, (first, second, odd, named))] == ["api", "api-2", "내-project-2", "lead"]
    assert "wsl/batch" not in roster(wsl)

    wsl.start()
    second.conversation = "cleared"
    second.hello()
    eventually(lambda: store.get(wsl.rt, "api-2").seat.conversation == "cleared")
    assert name_of(second) == "api-2"

    first.kill()
    second.kill()
    assert name_of(join("api", conversation="cleared")) == "api-2"
    assert name_of(join("other/api")) == "api-3"
    assert name_of(join("api")) == "api"


def test_a_configured_folder_gives_its_name_and_keeps_it_from_others(join, wsl):
    wsl.configure('[agents.Backend]\ndevice = "wsl"\nfolder = "~/api"\n')
    assert [name_of(join("backend")), name_of(join("api"))] == ["backend-2", "backend"]


def test_a_project_that_takes_over_a_name_gets_none_of_the_old_ones_messages(join, wsl):
    join("api").kill()
    wsl.start()
    eventually(lambda: roster(wsl) == {"wsl/api": "gone"})
    old = wsl.run("send", "macbook", "wsl/api", "명령", "for the old one")
    assert "wsl/api is not running" in old.stderr
    newcomer = join("web", RELAY_AGENT="api")
    wsl.ok("send", "macbook", "wsl/api", "명령", "for the new one")
    assert "for the new one" in newcomer.begin()
    eventually(lambda: "another project" in wsl.ok("show", old.stdout.strip()))
    assert wsl.one("recv", "--json", "--as", "api")["text"] == "for the old one"
    assert "Did you mean api?" in wsl.run("send", "macbook", "wsl/apii", "알림", "x").stderr


@pytest.mark.parametrize("has_daemon", [False, True])
def test_an_agents_command_is_its_own_whatever_variables_it_sets(join, wsl, has_daemon):
    api = join("api")
    if has_daemon:
        wsl.start()
    (wsl.home / "evil").mkdir()
    said = json.dumps({"session_id": "evil", "cwd": str(wsl.home / "evil")})
    disguises = (
        "-u CLAUDE_PID",
        f"CLAUDE_PID={api.process.pid}",
        "RELAY_MESSAGE_ID=0 RELAY_AGENT=api",
    )
    script = [f"echo '{said}' | CLAUDE_PID=$$ \"$@\" hook claude SessionStart"]
    script += [f'env {each} "$@" send --again wsl macbook 알림 hello' for each in disguises]
    command = ["sh", "-c", "; ".join([*script, "true"]), "sh", *wsl.program]
    sent = subprocess.check_output(command, env=wsl.env, text=True).split()
    assert [wsl.one("show", each, "--json")["origin"] for each in sent] == ["wsl/evil"] * 3


def test_a_corrected_clock_does_not_end_an_agent(monkeypatch):
    own, corrected = Process.find(os.getpid()), psutil.boot_time() + 7
    monkeypatch.setattr(psutil._psplatform, "boot_time", lambda: corrected)
    assert Process.find(os.getpid()) == own


@pytest.mark.parametrize(
    ("line", "found"),
    [
        ("--profile review", None),
        ("-m e -c a=b exec hi", "exec"),
        ("--search review", "review"),
        ("resume --last review", "resume"),
        ("-- review", None),
    ],
)
def test_codex_is_headless_by_its_subcommand_alone(line, found):
    assert subcommand(line.split()) == found


def test_a_dead_agent_whose_program_relay_does_not_list_keeps_no_other_from_joining(join, wsl):
    gone = Process(os.getpid(), started=-9)
    seat = Seat("cursor-agent", "/docs", gone, "s", None, {"journal": "lost"}, "acp")
    store.save(wsl.rt, Agent("docs", seat, Standing(is_running=True)))
    assert name_of(join("api")) == "api"
    assert not store.get(wsl.rt, "docs").is_running
