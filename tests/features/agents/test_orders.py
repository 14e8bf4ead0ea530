"""An order's way through a named agent, with real daemons and a stand-in for its program."""

import json
import subprocess

import pytest

from relay.sandbox.machine import eventually
from tests.features.agents.standin import roster, wait_for_activity

REMOVAL = {"tool_name": "Bash", "tool_input": {"command": "rm x"}}


@pytest.fixture(autouse=True)
def _no_approvals(wsl):
    wsl.set(RELAY_APPROVALS__ENABLED="false")


def order(machine, text, to="wsl/api"):
    return machine.ok("send", "macbook", to, "명령", text)


def test_the_sender_sees_an_order_taken_blocked_and_stalled(join, macbook, wsl, telegram):
    api, web = join("api"), join("web")
    wsl.start()
    macbook.start()
    eventually(lambda: roster(macbook) == {"wsl/api": "idle", "wsl/web": "idle"})
    first, second = order(macbook, "first"), order(macbook, "second")
    prompt = api.offer()
    assert "[🍎→🪟] [명령] first" in prompt
    assert wsl.status_of(first) == "WAITING delivered"
    assert web.hook("UserPromptSubmit", prompt=prompt)["decision"] == "block"
    api.begin(prompt)
    wait_for_activity(macbook, first, "working")

    order(macbook, "meanwhile", "wsl/web")
    assert "meanwhile" in web.begin()

    api.record("waiting")
    api.hook("PermissionRequest", **REMOVAL)
    api.hook("PostToolUse", tool_name="Read", tool_input={})
    assert "rm x" in wait_for_activity(macbook, first, "blocked")
    api.record("busy")
    api.hook("PostToolUse", **REMOVAL)
    assert first in api.end("Which branch?")
    assert api.end("I cannot say.") is None
    wait_for_activity(macbook, first, "stalled")
    eventually(lambda: "Which branch?" in macbook.ok("show", first))
    eventually(lambda: telegram.find("wsl", "has stalled"))

    assert api.hook("UserPromptSubmit", prompt=prompt)["decision"] == "block"
    assert second in api.begin()
    api.ok("reply", second, "two")
    api.ok("reply", first, "one, late")
    assert api.end() is None
    assert macbook.ok("wait", first, "--wait", 60) == "one, late"
    api.kill()
    eventually(lambda: roster(macbook)["wsl/api"] == "gone")


def test_no_order_stays_working_after_its_work_has_ended(join, wsl):
    api = join()
    wsl.start()
    escaped = order(wsl, "escaped")
    api.begin()
    api.record("idle")
    assert "interrupted" in wait_for_activity(wsl, escaped, "stalled")

    failed = order(wsl, "failed")
    api.begin()
    api.hook("StopFailure", error="rate_limit")
    api.record("idle")
    assert "rate_limit" in wait_for_activity(wsl, failed, "stalled")

    killed = order(wsl, "killed")
    api.begin()
    assert api.end(background_tasks=[{"id": "build"}]) is None
    assert "waits" in wait_for_activity(wsl, killed, "working")
    api.kill()
    assert "no longer running" in wait_for_activity(wsl, killed, "stalled")
    wsl.ok("stop", killed)
    eventually(lambda: wsl.status_of(killed) == "FAILED cancelled")


def test_a_result_wakes_the_agent_that_gave_the_order(join, wsl):
    lead, api = join("lead"), join("api")
    wsl.start()
    outer = order(wsl, "release it", "wsl/lead")
    lead.begin()
    inner = lead.ok("send", "wsl", "wsl/api", "명령", "test it")
    assert lead.end() is None
    assert "from wsl/lead" in api.begin()
    api.ok("reply", inner, "all green")
    assert "all green" in lead.begin()
    assert wsl.one("show", outer, "--json")["activity"] == "working"
    assert outer in lead.end()


def test_proof_needs_no_daemon_and_pause_and_cancel_outrank_an_offer(join, wsl):
    api = join()
    wsl.start()
    cancelled = order(wsl, "cancelled")
    late = api.offer()
    wsl.ok("cancel", cancelled)
    assert api.hook("UserPromptSubmit", prompt=late)["decision"] == "block"

    held = order(wsl, "held")
    prompt = api.offer()
    wsl.ok("pause")
    assert api.hook("UserPromptSubmit", prompt=prompt)["decision"] == "block"
    assert api.machine.run("resume", variables=api.variables).returncode == 1
    wsl.ok("resume")
    prompt = api.offer()
    wsl.kill()
    api.begin(prompt)
    assert wsl.status_of(held) == "WAITING taken"


def test_a_stop_ends_the_turn_at_its_next_step_and_only_then_the_order(join, wsl):
    api = join()
    wsl.start()
    long = order(wsl, "long")
    api.begin()

    def step():
        command = [*wsl.program, "hook", "claude", "PreToolUse"]
        said = api.said("PreToolUse", **REMOVAL).encode()
        done = subprocess.run(command, input=said, env=wsl.env | api.variables, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout

    assert step() == b""
    wsl.ok("stop", long)
    assert json.loads(eventually(step))["continue"] is False
    assert wsl.status_of(long) == "WAITING taken"
    api.record("idle")
    eventually(lambda: wsl.status_of(long) == "FAILED cancelled")
    assert step() == b""


def test_an_owners_order_is_answered_by_the_last_words(join, wsl, telegram):
    api = join()
    wsl.start()
    telegram.say("wsl", "wsl/api: how is it going?")
    api.begin()
    assert api.end("Nearly there.") is None
    eventually(lambda: telegram.find("wsl", "Nearly there."))
    telegram.say("wsl", "/agents")
    eventually(lambda: telegram.find("wsl", "wsl/api · claude · idle"))


@pytest.mark.parametrize(
    "said",
    [
        b"",
        b"\xff\xfe",
        b"[]",
        b'{"hook_event_name": "Stop"}',
        b'{"hook_event_name": "Invented", "session_id": "a", "cwd": "/"}',
        b'{"hook_event_name": "SessionStart", "session_id": "../../x", "cwd": "/"}',
        b'{"hook_event_name": "UserPromptSubmit", "session_id": "a", "cwd": "/", "prompt": 3}',
    ],
)
def test_a_hook_passes_over_what_it_does_not_know(wsl, said):
    done = wsl.run("hook", "claude", "Stop", 1, stdin=said)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_broken_settings_do_not_break_the_agent(join, wsl):
    api = join()
    wsl.configure("not toml")
    assert api.hook("UserPromptSubmit", prompt=f"relay message {'a' * 16}, hello") is None


def test_an_order_whose_prompt_hook_was_lost_shows_as_working_only_during_its_turn(wsl, join):
    wsl.start()
    api, order = join(), wsl.ok("send", "macbook", "wsl/api", "명령", "unconfirmed")
    api.remember(api.offer())
    api.record("busy")
    assert "has not confirmed" in wait_for_activity(wsl, order, "working")
    assert wsl.status_of(order) == "WAITING delivered"
    api.end()
    assert wsl.one("show", order, "--json")["activity"] != "working"
