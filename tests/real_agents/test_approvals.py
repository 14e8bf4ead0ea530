"""Permission prompts on the phone, with the real programs."""

import json
import re
import subprocess
import time

import pytest

from relay.features.agents.programs import PROGRAMS
from relay.sandbox.machine import eventually
from tests.features.agents.standin import roster, wait_for_activity
from tests.features.questions.asking import card, ending
from tests.real_agents.model import Say, Shell, Think, Tool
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


@every_kind
def test_a_prompt_that_the_phone_leaves_alone_stays_with_the_keyboard(desk, wsl, telegram, kind):
    wsl.set(RELAY_APPROVALS__WAIT="4s")
    (api,) = join(wsl, desk.agent(kind))
    api.model.script(touch("late"), thought := Think())
    work = order(wsl, "one call")
    post = card(telegram, "wsl", "touch late")
    api.wait_for_approval_prompt()
    wait_for_activity(wsl, work, "blocked")
    telegram.say("wsl", "/screen wsl/api")
    screen = eventually(lambda: telegram.find("wsl", "wsl/api's screen"))
    assert "1. Yes" in screen.text
    assert not screen.buttons
    assert any(
        each.is_permission_prompt(" ".join(screen.text.split())) for each in PROGRAMS.values()
    )
    assert made(api) == []
    eventually(lambda: api.press("Enter") or thought.begun.wait(1))
    ending(telegram, "wsl", post, "Expired" if kind == "codex" else "Withdrawn")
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


@pytest.mark.parametrize("kind", ["claude", "codex-server"])
def test_a_typed_turn_asks_late_and_escape_closes_the_question(desk, wsl, telegram, kind):
    wsl.set(RELAY_APPROVALS__AFTER="2s")
    (api,) = join(wsl, desk.agent(kind))
    api.ask("do it", touch("typed"))
    post = card(telegram, "wsl", "touch typed")
    api.press("Escape")
    eventually(lambda: not telegram.message("wsl", post.id).buttons)
    assert made(api) == []


def test_claudes_rule_covers_its_like_until_the_conversation_is_cleared(desk, wsl, telegram):
    (api,) = join(wsl, desk.agent("claude"))
    file = api.folder / "a.txt"
    write = Tool("Write", {"file_path": str(file), "content": "one\n"}, None)
    edit = Tool("Edit", {"file_path": str(file), "old_string": "one", "new_string": "two"}, None)
    tests = [Shell(f"npm test --version --n={n}") for n in range(3)]
    api.model.script(*tests[:2], write, edit, Say("Both held."))
    telegram.say("wsl", "wsl/api: test and edit")
    post = card(telegram, "wsl", "• Bash(npm test *)")
    telegram.tap("wsl", post, "Allow all like this")
    post = card(telegram, "wsl", "May it write this file")
    assert "• every change to files" in post.text
    telegram.tap("wsl", post, "Allow all like this")
    api.wait_for("Both held.")
    assert file.read_text() == "two\n"
    saved = "".join(each.read_text() for each in wsl.home.rglob("settings*.json"))
    assert "npm test" not in saved
    assert "acceptEdits" not in saved

    def clear_and_order(*moves):
        eventually(lambda: roster(wsl) == {"wsl/api": "idle"})
        api.type("/clear")
        eventually(lambda: api.press("Enter") or "Both held." not in api.screen())
        api.model.script(*moves, Say("Both held."))
        telegram.say("wsl", "wsl/api: once more")

    # The first call is one that only the old rule would allow.
    clear_and_order(tests[2], Tool("Write", {"file_path": f"{file}2", "content": "x"}, None))
    telegram.tap("wsl", card(telegram, "wsl", "--n=2"), "Allow")
    telegram.tap("wsl", card(telegram, "wsl", "a.txt2"), "Allow all like this")
    api.wait_for("Both held.")
    assert "accept edits on" in api.screen()

    # The first call needs no rule, and nobody is asked about it.
    clear_and_order(Tool("Read", {"file_path": str(file)}, None), Shell("ls"))
    api.wait_for("Both held.")
    assert "accept edits on" not in api.screen()


def test_codex_shows_an_edit_as_a_diff_and_its_rule_covers_that_file(desk, wsl, telegram):
    (api,) = join(wsl, desk.agent("codex-server"))
    (file := api.folder / "a.txt").write_text("1\n")

    def patch(lines):
        return Shell(f"apply_patch <<'EOF'\n*** Begin Patch\n{lines}\n*** End Patch\nEOF")

    edits = [patch(f"*** Update File: a.txt\n@@\n-{n}\n+{n + 1}") for n in (1, 2)]
    api.model.script(*edits, patch("*** Add File: b.txt\n+new"))
    order(wsl, "edit")
    post = card(telegram, "wsl", "• every change to a.txt")
    assert "-1\n+2" in post.marked("pre")[0]
    wsl.kill()
    wsl.start()
    telegram.tap("wsl", post, "Allow all like this")
    assert card(telegram, "wsl", "May it write this file").marked("code") == ["b.txt"]
    assert (file.read_text(), made(api)) == ("3\n", ["a.txt"])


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


def choose(telegram, question, answer):
    """Move down a waiting screen's menu to an answer, and press Enter."""
    post = card(telegram, "wsl", question)
    while not re.search(f"[❯›] .*{answer}", post.text):
        telegram.tap("wsl", post, "↓")
        post = eventually(lambda old=post: (new := telegram.message("wsl", old.id)) != old and new)
    telegram.tap("wsl", post, "Enter")
    return post


@pytest.mark.parametrize("kind", ["claude", "codex-server"])
def test_the_phone_answers_what_a_start_stops_at(desk, wsl, telegram, kind):
    api = desk.agent(kind)
    if kind == "claude":
        (wsl.home / ".claude.json").write_text('{"hasCompletedOnboarding": true}')
    else:
        api.configure(f'projects."{api.folder}".trust_level = "trusted"', "")
        subprocess.run(["git", "init", "-q"], cwd=api.folder, env=wsl.env, check=True)
    entry = f'device = "wsl"\nfolder = "~/api"\ncommand = {json.dumps(api.command)}'
    wsl.configure(f"[agents.api]\n{entry}\nautostart = true\n")
    wsl.ok("agent", "install")
    wsl.start()
    typed = telegram.say("wsl", "wsl/api: the first order")
    post = choose(telegram, "waits at its keyboard", "(Yes|Trust)")
    if kind != "claude":
        assert choose(telegram, "Hooks need review", "Trust all").id == post.id
    assert post.reply_to == typed
    eventually(lambda: api.model.heard("the first order"))
    ending(telegram, "wsl", post, "no longer waits")


def test_a_menu_that_holds_an_order_up_is_closed_from_the_phone(desk, wsl, telegram):
    (api,) = join(wsl, desk.agent("claude"))
    api.type("/model")
    eventually(lambda: api.press("Enter") or time.sleep(1) or "Sonnet" in api.screen()[400:])
    telegram.say("wsl", "wsl/api: behind the menu")
    post = card(telegram, "wsl", "waits at its keyboard")
    telegram.tap("wsl", post, "Esc")
    eventually(lambda: api.model.heard("behind the menu"))
