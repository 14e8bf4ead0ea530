"""Usage limits, errors, and the ways in which a program is ended."""

import json
import time

import pytest

from relay.sandbox.machine import eventually
from tests.features.agents.standin import roster, wait_for_activity
from tests.real_agents.model import Fail, Limit, Say, Think, Tool
from tests.real_agents.test_named import every_kind, is_answered, join, order
from tests.real_agents.test_steering import command, standing
from tests.real_agents.test_work import is_cancelled, owners_order, result_of


def limit(seconds):
    return lambda _: Limit(int(time.time()) + seconds)


def is_noted(wsl, order_id, words):
    return eventually(lambda: words in (wsl.one("show", order_id, "--json")["activity_note"] or ""))


@pytest.mark.timeout(300)
def test_claude_goes_on_at_the_reset_once_and_only_with_work_that_is_wanted(desk, wsl, telegram):
    names = ("kept", "stopped", "prompted")
    kept, stopped, prompted = agents = join(wsl, *(desk.agent("claude", name) for name in names))
    orders = {}
    for name, agent in zip(names, agents, strict=True):
        agent.model.script(limit(8), Say("I went on."))
        orders[name] = owners_order(wsl, telegram, f"work for {name}", f"wsl/{name}")
        wait_for_activity(wsl, orders[name], "limited")
        assert standing(wsl, name)["limit"]["continues"]
    wsl.ok("stop", orders["stopped"])
    wsl.ok("retry", orders["prompted"])
    assert is_cancelled(wsl, orders["stopped"])
    assert result_of(wsl, orders["prompted"]) == "I went on."
    assert wsl.ok("wait", orders["kept"], "--wait", 200) == "I went on."
    for agent in (stopped, prompted):
        eventually(lambda each=agent: "or has gone on" in each.screen(), 120)
    assert [agent.model.heard("limit has reset") for agent in agents] == [1, 0, 0]
    assert [len(agent.model.inputs) for agent in agents] == [3, 2, 3]
    assert not kept.model.heard("cut short")


@every_kind
def test_each_error_and_limit_is_told_for_what_it_is(desk, wsl, telegram, kind):
    (api,) = join(wsl, desk.agent(kind))
    for status in (503, 429, None, 401):
        api.model.script(Fail(status))
        work = order(wsl, f"fail with {status}")
        assert is_noted(wsl, work, "turn failed" if status == 401 else "service is unavailable")
        wsl.ok("stop", work)
        assert is_cancelled(wsl, work)
        # A prompt at the keyboard ends the pause before the next try.
        api.ask(f"after {status}", Say())

    # So far off, Claude Code would not wait, and opens a menu.
    reset = int(time.time()) + 3 * 86400
    api.model.script(Limit(reset), Say("Another model did it."))
    work = owners_order(wsl, telegram, "a long job")
    wait_for_activity(wsl, work, "limited")
    found = standing(wsl)
    assert (found["limit"]["resets_at"], found["limit"]["continues"]) == (reset, False)
    assert found["usage"]["windows"] == [{"name": "5h", "percent": 100, "resets_at": reset}]
    told = command(wsl, telegram, "/model " + ("haiku" if kind == "claude" else "scripted"))
    assert ("only at its keyboard" if kind == "codex" else "This conversation uses") in told
    if kind != "claude":  # Only Claude Code now has another model, which is tried at once.
        wsl.ok("retry", work)
    assert result_of(wsl, work) == "Another model did it."

    if kind == "claude":
        api.model.script(limit(600))
        work = order(wsl, "not worth the wait")
        wait_for_activity(wsl, work, "limited")
        api.press("Escape")
        assert "ended at the keyboard" in wait_for_activity(wsl, work, "stalled")


@every_kind
def test_an_agent_that_was_quit_or_closed_is_not_started_again(desk, wsl, telegram, kind):
    api = desk.agent(kind).set_free()
    keys = f'device = "wsl"\ncommand = {json.dumps(api.command)}\nfolder = "~/api"\n'
    wsl.configure(f"[agents.api]\n{keys}autostart = true\n")
    join(wsl, api)

    def leave(how, *, is_away):
        api.model.script(limit(3 * 86400))
        work = order(wsl, f"until {how.__name__}")
        wait_for_activity(wsl, work, "limited")
        if is_away:
            wsl.kill()
        how()
        eventually(lambda: not api.screen())
        time.sleep(1)
        if is_away:
            wsl.start()
        note = wait_for_activity(wsl, work, "stalled")
        assert roster(wsl) == {"wsl/api": "gone"}
        wsl.ok("stop", work)
        assert is_cancelled(wsl, work)
        return note

    # Codex's server does not hear of its terminal's end.
    assert ("closed" if kind == "codex-server" else "quit") in leave(api.quit, is_away=True)
    api.start()
    assert "closed" in leave(api.close_terminal, is_away=kind != "claude")
    if kind == "claude":
        api.start()
        assert "quit" in leave(lambda: wsl.ok("agent", "quit", "wsl/api"), is_away=False)
        api.start()
        # More steps than the mod keeps, and then a result that only it knows.
        steps = [Tool("CronList", {}, None)] * 210
        api.model.script(thought := Think(), *steps, Say("Just in time."))
        work = owners_order(wsl, telegram, "one last thing")
        assert thought.begun.wait(60)
        wait_for_activity(wsl, work, "working")
        wsl.kill()
        thought.done.set()
        api.wait_for("Just in time.")
        api.close_terminal()
        eventually(lambda: not desk.processes())
        wsl.start()
        assert result_of(wsl, work) == "Just in time."
        assert not any((wsl.paths.state / "unsent").iterdir())


@pytest.mark.parametrize("kind", ["codex", "codex-server"])
def test_a_codex_that_is_resumed_by_hand_takes_an_order_with_nothing_typed(desk, wsl, kind):
    (api,) = join(wsl, desk.agent(kind))
    eventually(lambda: roster(wsl) == {"wsl/api": "idle"})
    api.quit()
    eventually(lambda: roster(wsl) == {"wsl/api": "gone"})
    [written] = (wsl.home / ".codex/sessions").rglob("*.jsonl")
    api.open("resume", written.stem[-36:] if kind == "codex-server" else "--last")
    assert is_answered(wsl, api)
    api.wait_for("relay message")
