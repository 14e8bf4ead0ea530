"""Named agents, with the real programs."""

import json
import os
import re
import subprocess
import time

import pytest

from relay.features.agents.watcher import BUSY_SECONDS
from relay.sandbox.machine import eventually
from tests.features.agents.standin import roster, wait_for_activity
from tests.real_agents.model import Fail, Say, Shell, Think, Tool

every_kind = pytest.mark.parametrize("kind", ["claude", "codex", "codex-server"])


def reply(text):
    """The move of a model that answers the order which it has just been given."""
    return lambda news: Tool(
        "reply", {"id": re.search(r"relay message (\w+)", news)[1], "text": text}
    )


def order(machine, text, to="wsl/api"):
    return machine.ok("send", "macbook", to, "명령", text)


def join(wsl, *agents):
    wsl.ok("agent", "install")
    wsl.start()
    return [agent.start() for agent in agents]


def is_answered(machine, agent, to="wsl/api"):
    agent.model.script(reply(text := os.urandom(4).hex()))
    return machine.ok("wait", order(machine, f"say {text}", to), "--wait", 90) == text


@every_kind
def test_an_order_is_answered_beside_a_draft_and_after_a_clear_and_a_restart(
    desk, macbook, wsl, kind
):
    (api,) = join(wsl, desk.agent(kind))
    macbook.start()
    eventually(lambda: "wsl/api" in roster(macbook))
    api.type("half a thought")
    assert is_answered(macbook, api)
    assert "half a thought" in api.screen()
    assert not api.model.heard("half a thought")

    eventually(lambda: roster(wsl) == {"wsl/api": "idle"})
    api.press("C-u")
    api.type("/clear")
    eventually(lambda: api.press("Enter") or "Ready when you are." not in api.screen())
    api.ask("afresh", Tool("send", {"to": "macbook", "type": "알림", "text": "it is me"}))
    assert macbook.take()["from_agent"] == "api"
    wsl.kill()
    wsl.start()
    eventually(lambda: roster(wsl) == {"wsl/api": "idle"})
    assert is_answered(macbook, api)


@every_kind
def test_no_reply_escape_an_error_and_a_kill_each_stall_the_order(desk, wsl, telegram, kind):
    (api,) = join(wsl, desk.agent(kind))
    api.model.script(Say("Which branch?"), Say("I still do not know."))
    silent = order(wsl, "silent")
    assert "no reply" in wait_for_activity(wsl, silent, "stalled")
    assert "Which branch?" in wsl.ok("show", silent)
    assert api.model.heard("still waits for its result") == 1

    api.model.script(Fail())
    assert "the script says no" in wait_for_activity(wsl, order(wsl, "failing"), "stalled")

    def cut_short(ending):
        api.model.script(thought := Think())
        cut = order(wsl, f"until {ending}")
        assert thought.begun.wait(60)
        wait_for_activity(wsl, cut, "working")
        ending()
        return wait_for_activity(wsl, cut, "stalled")

    assert "interrupted" in cut_short(lambda: api.press("Escape"))
    if kind != "codex-server":
        held = wsl.ok("send", "macbook", "wsl/api", "알림", "held back")
        eventually(lambda: "since Escape was pressed" in wsl.ok("show", held))
        api.ask("go on", Say())
        eventually(lambda: api.model.heard("held back"))
    if kind == "codex-server":
        api.model.script(thought := Think(), Say("The server has finished it."))
        telegram.say("wsl", "wsl/api: outlast the terminal")
        assert thought.begun.wait(60)
        api.kill()
        time.sleep(2 * BUSY_SECONDS)
        thought.done.set()
        eventually(lambda: telegram.find("wsl", "The server has finished it."))
    else:
        # Codex's crash looks just like the closing of its terminal.
        assert ("no longer running" if kind == "claude" else "closed") in cut_short(api.kill)
    eventually(lambda: roster(wsl) == {"wsl/api": "gone"})


@every_kind
def test_a_prompt_at_the_keyboard_blocks_an_order_until_it_is_answered(desk, wsl, kind):
    wsl.set(RELAY_APPROVALS__ENABLED="false")
    (api,) = join(wsl, desk.agent(kind))
    api.model.script(Shell("touch first", risky=True), thought := Think())
    long = order(wsl, "long")
    eventually(lambda: "touch first" in wait_for_activity(wsl, long, "blocked"))
    api.wait_for_approval_prompt()
    eventually(lambda: api.press("Enter") or thought.begun.wait(1))
    wait_for_activity(wsl, long, "working")


@every_kind
def test_two_agents_in_one_folder_are_told_apart_and_a_headless_run_is_neither(desk, wsl, kind):
    first = desk.agent(kind)
    _, second = join(wsl, first, first.twin("second"))
    headless = ["-p", "hi"] if kind == "claude" else ["exec", "--skip-git-repo-check", "hi"]
    streams = {"stdin": subprocess.DEVNULL, "capture_output": True}
    subprocess.run(
        [*first.command, *headless], env=wsl.env, cwd=first.folder, check=True, **streams
    )
    assert roster(wsl).keys() == {"wsl/api", "wsl/api-2"}
    assert is_answered(wsl, second, "wsl/api-2")
    second.wait_for("relay message")
    assert "relay message" not in first.screen()
    first.kill()
    eventually(lambda: roster(wsl) == {"wsl/api": "gone", "wsl/api-2": "idle"})


@every_kind
def test_another_device_starts_it_quits_it_and_starts_it_with_an_order(desk, macbook, wsl, kind):
    api = desk.agent(kind, "project", session="relay-api")
    keys = f'device = "wsl"\ncommand = {json.dumps(api.command)}\nfolder = "~/project"\n'
    wsl.configure(f"[agents.api]\n{keys}autostart = true\n")
    join(wsl)
    macbook.start()
    if api.engine == "codex":
        eventually(lambda: "Trust all" in macbook.fails("agent", "start", "wsl/api", "--wait", 2))
        api.trust_hooks()
    macbook.ok("agent", "start", "wsl/api")
    assert "wsl/api" in roster(wsl)
    assert "has quit" in macbook.ok("agent", "quit", "wsl/api")
    assert roster(wsl) == {"wsl/api": "gone"}

    order(macbook, "rise and shine")
    eventually(lambda: api.model.heard("rise and shine"))
