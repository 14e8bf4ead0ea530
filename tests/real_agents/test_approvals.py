"""Permission prompts on the phone, with the real programs."""

import time

import pytest

from relay.sandbox.machine import eventually
from tests.features.agents.standin import roster, wait_for_activity
from tests.features.questions.asking import card, ending
from tests.real_agents.model import Shell, Think, Tool
from tests.real_agents.test_named import every_kind, join, order, reply


def touch(name):
    return Shell(f"touch {name}", risky=True)


def made(agent):
    return sorted(path.name for path in agent.folder.iterdir())


@every_kind
def test_the_phone_allows_one_call_and_denies_the_next_two(desk, wsl, telegram, kind):
    (api,) = join(wsl, desk.agent(kind))
    api.model.script(touch("allowed"), touch("denied"), touch("refused"), thought := Think())
    work = order(wsl, "three calls")
    first = card(telegram, "wsl", "touch allowed")
    assert "touch allowed" in wait_for_activity(wsl, work, "blocked")
    assert made(api) == []
    wsl.kill()
    time.sleep(2)
    wsl.start()
    eventually(lambda: telegram.tap("wsl", first, "Allow") and made(api))
    telegram.tap("wsl", card(telegram, "wsl", "touch denied"), "Deny")
    telegram.say("wsl", "yes, but on Monday", reply_to=card(telegram, "wsl", "touch refused").id)
    assert thought.begun.wait(60)
    wait_for_activity(wsl, work, "working")
    assert made(api) == ["allowed"]
    assert api.model.heard("They say: yes, but on Monday")


@pytest.mark.parametrize("kind", ["claude", "codex-server"])
def test_a_prompt_that_the_phone_leaves_alone_stays_with_the_keyboard(desk, wsl, telegram, kind):
    wsl.set(RELAY_APPROVALS__WAIT="4s")
    (api,) = join(wsl, desk.agent(kind))
    api.model.script(touch("late"), thought := Think())
    work = order(wsl, "one call")
    post = card(telegram, "wsl", "touch late")
    api.wait_for_approval_prompt()
    wait_for_activity(wsl, work, "blocked")
    assert made(api) == []
    eventually(lambda: api.press("Enter") or thought.begun.wait(1))
    ending(telegram, "wsl", post, "Withdrawn" if kind == "claude" else "Expired")
    assert made(api) == ["late"]


@every_kind
def test_a_stop_denies_the_call_that_waits_for_the_phone(desk, wsl, telegram, kind):
    (api,) = join(wsl, desk.agent(kind))
    api.model.script(touch("stopped"))
    work = order(wsl, "one call")
    post = card(telegram, "wsl", "touch stopped")
    wsl.ok("stop", work)
    eventually(lambda: wsl.status_of(work) == "FAILED cancelled")
    ending(telegram, "wsl", post, "Withdrawn")
    assert made(api) == []


def test_claude_asks_late_in_a_typed_turn_and_escape_closes_the_question(desk, wsl, telegram):
    wsl.set(RELAY_APPROVALS__AFTER="2s")
    (api,) = join(wsl, desk.agent("claude"))
    api.type("do it")
    api.model.script(touch("typed"))
    api.press("Enter")
    post = card(telegram, "wsl", "touch typed")
    api.press("Escape")
    eventually(lambda: not telegram.message("wsl", post.id).buttons)
    assert made(api) == []


def test_codex_keeps_a_typed_turns_prompt_and_the_owner_is_told(desk, wsl, telegram):
    wsl.set(RELAY_APPROVALS__AFTER="2s")
    (api,) = join(wsl, desk.agent("codex-server"))
    api.ask("do it", touch("typed"))
    api.wait_for_approval_prompt()
    told = eventually(lambda: telegram.find("wsl", "waits at its keyboard"))
    assert "touch typed" in told.text
    assert wsl.rows("questions", "--json") == []


def test_claudes_own_question_and_relays_tool_are_answered_by_a_tap(desk, wsl, telegram):
    (api,) = join(wsl, desk.agent("claude"))
    options = [{"label": name, "description": f"Use {name}"} for name in ("Postgres", "SQLite")]
    own = {"question": "Which store?", "header": "Store", "options": options, "multiSelect": False}
    heard = []
    api.model.script(
        lambda news: heard.append(news) or Tool("AskUserQuestion", {"questions": [own]}, None),
        Tool("ask", {"text": "Ship it?", "yes_no": True}),
        lambda news: heard.append(news) or reply("shipped")(heard[0]),
    )
    work = order(wsl, "choose")
    telegram.tap("wsl", card(telegram, "wsl", "Which store?"), "SQLite")
    asked = card(telegram, "wsl", "Ship it?")
    assert "wsl/api asks" in asked.text
    assert "SQLite" in api.model.inputs[-1]
    telegram.tap("wsl", asked, "Yes")
    assert wsl.ok("wait", work, "--wait", 60) == "shipped"
    assert "answered" in heard[1]


@every_kind
def test_escape_at_a_prompt_stalls_the_order_and_frees_the_agent(desk, wsl, kind):
    wsl.set(RELAY_APPROVALS__WAIT="1s")
    (api,) = join(wsl, desk.agent(kind))
    api.model.script(touch("refused"))
    work = order(wsl, "one call")
    api.wait_for_approval_prompt()
    eventually(lambda: api.press("Escape") or time.sleep(1) or "1. Yes" not in api.screen())
    assert "interrupted" in wait_for_activity(wsl, work, "stalled")
    eventually(lambda: roster(wsl) == {"wsl/api": "idle"})
    assert not api.model.heard("still waits")
