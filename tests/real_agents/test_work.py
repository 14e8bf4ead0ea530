"""Turns as real ones go: plans, background work, subagents, limits and stops."""

import json
import re
import threading
import time

import psutil
import pytest

from relay.sandbox.machine import eventually
from tests.features.agents.standin import roster, wait_for_activity
from tests.features.questions.asking import card
from tests.real_agents.model import Say, Shell, Think, Tool
from tests.real_agents.test_named import every_kind, is_answered, join, order, reply

AS_COLLEAGUE = "plugin sent a message"


def owners_order(wsl, telegram, text, to="wsl/api"):
    telegram.say("wsl", f"{to}: {text}")

    def orders():
        found = wsl.rows("history", "--json", "--search", text)
        return [each["id"] for each in found if each["text"] == text]

    return eventually(orders)[0]


def result_of(wsl, order_id):
    return wsl.ok("wait", order_id, "--wait", 90)


def is_cancelled(wsl, order_id):
    return eventually(lambda: wsl.status_of(order_id) == "FAILED cancelled")


def runs(*command):
    return any(each.info["cmdline"] == [*command] for each in psutil.process_iter(["cmdline"]))


def write_settings(wsl, name, **settings):
    (wsl.home / name).parent.mkdir(exist_ok=True)
    (wsl.home / name).write_text(json.dumps(settings))


def test_a_plan_is_allowed_from_the_phone_and_only_the_owner_speaks_as_the_user(
    desk, wsl, telegram
):
    def write_plan(news):
        path = re.findall(r"/[\w/.-]+/plans/[\w-]+\.md", news)[-1]
        return Tool("Write", {"file_path": path, "content": "# Split the module"}, None)

    (api,) = join(wsl, desk.agent("claude"))
    plan = Tool("EnterPlanMode", {}, None), write_plan, Tool("ExitPlanMode", {}, None)
    api.model.script(*plan, Say("It is split."))
    work = owners_order(wsl, telegram, "plan it first")
    telegram.tap("wsl", card(telegram, "wsl", "Split the module"), "Allow")
    assert result_of(wsl, work) == "It is split."
    assert AS_COLLEAGUE not in next(news for news in api.model.inputs if "plan it first" in news)
    assert is_answered(wsl, api)
    assert AS_COLLEAGUE in next(
        news for news in api.model.inputs if "say " in news and "> say" in news
    )


def test_background_work_keeps_open_only_the_order_that_began_it(desk, wsl, telegram):
    (api,) = join(wsl, desk.agent("claude").set_free())
    build = Shell("until [ -e go ]; do sleep 0.2; done", in_background=True)
    api.model.script(build, Say("It is building."))
    building = owners_order(wsl, telegram, "build it")
    eventually(lambda: telegram.find("wsl", "It is building."))

    api.model.aside = "Look around"
    helper = {"description": "A look", "prompt": api.model.aside, "run_in_background": True}
    steps = (
        Shell("sleep 2"),
        Tool("Write", {"file_path": f"{api.folder}/notes", "content": ""}, None),
    )
    api.model.script(Tool("Agent", helper, None), *steps, Say("On main."))
    asking = owners_order(wsl, telegram, "which branch")
    wsl.set(RELAY_APPROVALS__AFTER="1h")
    telegram.tap("wsl", card(telegram, "wsl", "May it write this file"), "Allow")
    assert result_of(wsl, asking) == "On main."
    assert api.model.heard("task-notification")

    api.model.script(Say("The build has passed."))
    (api.folder / "go").touch()
    assert result_of(wsl, building) == "The build has passed."

    later = {"delaySeconds": 600, "reason": "CI", "prompt": "Look at CI", "noop": False}
    api.model.script(Tool("ScheduleWakeup", later, None), Say("I will look later."))
    watching = order(wsl, "watch CI")
    eventually(
        lambda: wait_for_activity(wsl, watching, "working") == "it waits for work that it began"
    )
    wsl.ok("stop", watching)
    assert is_cancelled(wsl, watching)
    api.ask("what is planned", Tool("CronList", {}, None))
    eventually(lambda: api.model.heard("No scheduled"))
    assert not telegram.find("wsl", "stalled")


@every_kind
def test_the_last_words_are_those_after_the_users_own_stop_hook(desk, wsl, telegram, kind):
    once = "test -e lint && rm lint && echo 'Lint has failed.' >&2 && exit 2; exit 0"
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": once}]}]}
    api = desk.agent(kind)
    write_settings(
        wsl, ".claude/settings.json" if kind == "claude" else ".codex/hooks.json", hooks=hooks
    )
    join(wsl, api)
    eventually(lambda: roster(wsl) == {"wsl/api": "idle"})
    (api.folder / "lint").touch()
    api.model.script(
        Say("All good."), Say(words := "Lint failed, so I undid it. " * 1400 + "Sorry.")
    )
    assert result_of(wsl, owners_order(wsl, telegram, "tidy up")) == words


def test_bypassed_permissions_let_the_owner_in_and_others_by_the_owners_word(desk, wsl, telegram):
    api = desk.agent("claude")
    api.command = ["env", "IS_SANDBOX=1", *api.command[:-1], "bypassPermissions"]
    write_settings(wsl, ".claude/settings.json", skipDangerousModePermissionPrompt=True)
    join(wsl, api)
    order(wsl, "from a script")
    post = card(telegram, "wsl", "bypasses permissions")
    api.model.script(Say("I hear you."))
    assert result_of(wsl, owners_order(wsl, telegram, "anyone there")) == "I hear you."
    assert not api.model.heard("from a script")
    api.model.script(reply("done"))
    telegram.tap("wsl", post, "Always allow")
    eventually(lambda: wsl.one("status", "--json")["open_count"] == 0)
    eventually(lambda: roster(wsl) == {"wsl/api": "idle"})
    assert is_answered(wsl, api)

    settings = wsl.home / ".claude/settings.json"
    accepting = json.loads(settings.read_text()) | {"crossSessionInbound": "accept"}
    write_settings(wsl, ".claude/settings.json", **accepting)
    api.kill()
    api.start()
    wsl.run("send", "wsl", "wsl/api", "알림", "from an agent", variables={"RELAY_AGENT": "lead"})
    eventually(lambda: api.model.heard("from an agent"))


@pytest.mark.parametrize("kind", ["codex", "codex-server"])
def test_codexs_question_in_plan_mode_reaches_the_phone(desk, wsl, telegram, kind):
    wsl.set(RELAY_APPROVALS__AFTER="1s")
    (api,) = join(wsl, desk.agent(kind))
    eventually(lambda: "Plan mode" in api.screen() or api.press("BTab") or time.sleep(1))
    options = [{"label": name, "description": f"Use {name}"} for name in ("Postgres", "SQLite")]
    question = {"id": "store", "header": "Store", "question": "Which store?", "options": options}
    api.model.script(Tool("request_user_input", {"questions": [question]}, None), Say("Chosen."))
    work = owners_order(wsl, telegram, "choose")
    wait_for_activity(wsl, work, "blocked")
    if kind == "codex":
        eventually(lambda: telegram.find("wsl", "waits at its keyboard"))
        return
    post = card(telegram, "wsl", "Which store?")
    wsl.kill()
    wsl.start()
    eventually(lambda: telegram.tap("wsl", post, "SQLite") and "SQLite" in api.model.inputs[-1])
    assert result_of(wsl, work) == "Chosen."


@pytest.mark.parametrize("kind", ["codex", "codex-server"])
def test_what_codexs_reviewer_decides_does_not_go_to_the_phone(desk, wsl, telegram, kind):
    api = desk.agent(kind).configure(
        "approval_policy", 'approvals_reviewer = "auto_review"\napproval_policy'
    )
    join(wsl, api)
    api.model.script(Shell("touch reviewed", risky=True))
    result_of(wsl, owners_order(wsl, telegram, "one call"))
    assert not any("Allow" in post.buttons for post in telegram.messages("wsl"))


def test_a_profile_named_review_joins(desk, wsl):
    api = desk.agent("codex")
    (wsl.home / ".codex/review.config.toml").touch()
    api.command += ["--profile", "review"]
    join(wsl, api)
    eventually(lambda: "wsl/api" in roster(wsl))


@every_kind
def test_a_stop_ends_the_running_command_and_leaves_an_earlier_turns_server(desk, wsl, kind):
    (api,) = join(wsl, desk.agent(kind).set_free())
    server, deploy = (("sleep", str(wsl.port + number)) for number in (100_000, 200_000))
    api.ask("serve", Shell(" ".join(server), in_background=True), Say("Serving."))
    api.wait_for("Serving.")
    api.model.script(Shell(f"{' '.join(deploy)}; touch deployed"), Shell("touch afterwards"))
    work = order(wsl, "deploy")
    eventually(lambda: runs(*deploy))
    wsl.ok("stop", work)
    assert is_cancelled(wsl, work)
    eventually(lambda: not runs(*deploy))
    assert is_answered(wsl, api)
    assert runs(*server)
    assert kind != "claude" or api.model.heard(f"{work} has been stopped")
    assert list(api.folder.iterdir()) == []


@every_kind
def test_a_turn_that_ends_with_no_daemon_and_past_its_deadline_is_answered(desk, wsl, kind):
    (api,) = join(wsl, desk.agent(kind))
    heard = []
    api.model.script(
        lambda news: heard.append(news) or Tool("agents"),
        thought := Think(),
        lambda _: reply("late")(heard[0]),
    )
    work = wsl.ok("send", "--deadline", "20s", "wsl", "wsl/api", "명령", "slow")
    assert thought.begun.wait(60)
    eventually(lambda: wsl.status_of(work) == "FAILED expired")
    wsl.kill()
    thought.done.set()
    eventually(lambda: wsl.status_of(work) == "COMPLETED answered")
    wsl.start()
    eventually(lambda: roster(wsl) == {"wsl/api": "idle"})
    assert is_answered(wsl, api)
    assert api.model.heard("> slow") == 1


def test_a_stopped_subagent_does_not_wake_the_model(desk, wsl):
    (api,) = join(wsl, desk.agent("claude"))
    api.model.aside, api.model.aside_may_end = "Look around", threading.Event()
    helper = {"description": "A look", "prompt": api.model.aside, "run_in_background": True}
    api.model.script(Tool("Agent", helper, None), Say("It is looking."))
    work = order(wsl, "look")
    eventually(lambda: wait_for_activity(wsl, work, "working") == "it waits for work that it began")
    wsl.ok("stop", work)
    assert is_cancelled(wsl, work)
    api.wait_for("has been stopped")
    assert is_answered(wsl, api)
    assert not api.model.heard("task-notification")


def test_claude_with_hooks_switched_off_does_not_join_and_status_says_why(desk, wsl):
    write_settings(wsl, ".claude/settings.json", disableAllHooks=True)
    join(wsl, desk.agent("claude"))
    assert roster(wsl) == {}
    assert "disableAllHooks" in wsl.ok("status")
