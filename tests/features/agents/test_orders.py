"""An order's way through a named agent, with real daemons and a stand-in for its program."""

import json
import re
import subprocess
import sys

import pytest

from relay.sandbox.machine import eventually
from tests.features.agents.standin import roster, wait_for_activity
from tests.features.questions.asking import card


def order(machine, text, to="wsl/api"):
    return machine.ok("send", "macbook", to, "명령", text)


def id_in(prompt):
    return re.match(r"relay message (\w+)", prompt)[1]


def is_cancelled(machine, message_id):
    return eventually(lambda: machine.status_of(message_id) == "FAILED cancelled")


def test_the_sender_sees_an_order_taken_blocked_and_stalled(join, macbook, wsl, telegram):
    wsl.set(RELAY_APPROVALS__ENABLED="false")
    macbook.set(RELAY_DEVICES__WSL__URL=wsl.url)
    api, web = join("api"), join("web")
    wsl.start()
    macbook.start()
    eventually(lambda: roster(macbook) == {"wsl/api": "idle", "wsl/web": "idle"})
    first, second = order(macbook, "first"), order(macbook, "second")
    prompt = api.offer()
    assert "[🍎→🪟] [명령]\n> first" in prompt
    assert not api.prompt["as_user"]
    assert wsl.status_of(first) == "WAITING delivered"
    assert wsl.one("recv", "--json", "--as", "api", "--peek")["id"] == first
    assert "has taken it" in wsl.fails("cancel", first)
    api.begin(prompt)
    wait_for_activity(macbook, first, "working")

    order(macbook, "meanwhile", "wsl/web")
    assert "meanwhile" in web.begin()

    asking = api.ask("Bash", command="rm x")
    assert asking.result() is None
    assert "rm x" in wait_for_activity(macbook, first, "blocked")
    asking.close()
    api.end("Which branch?")
    assert f"{first}, an order that you were given, still waits" in api.begin()
    api.end("I cannot say.")
    wait_for_activity(macbook, first, "stalled")
    eventually(lambda: "Which branch?" in macbook.ok("show", first))
    eventually(lambda: telegram.find("wsl", "has stalled"))

    assert second in api.begin()
    api.ok("reply", second, "two")
    api.ok("reply", first, "one, late")
    api.end()
    assert macbook.ok("wait", first, "--wait", 60) == "one, late"
    api.kill()
    eventually(lambda: roster(macbook)["wsl/api"] == "gone")


def test_no_order_stays_working_after_its_work_has_ended(join, wsl):
    api = join()
    wsl.start()
    escaped = order(wsl, "escaped")
    api.begin()
    api.end("", "aborted")
    assert "interrupted" in wait_for_activity(wsl, escaped, "stalled")

    refused = order(wsl, "refused")
    api.begin()
    api.end("", "error", error="authentication_failed", last_assistant_message="Run /login")
    assert "Run /login" in wait_for_activity(wsl, refused, "stalled")

    killed = order(wsl, "killed")
    api.begin()
    api.tasks = ["build"]
    api.end()
    assert "waits" in wait_for_activity(wsl, killed, "working")
    api.kill()
    assert "no longer running" in wait_for_activity(wsl, killed, "stalled")
    wsl.ok("stop", killed)
    assert is_cancelled(wsl, killed)


def test_a_result_wakes_the_agent_that_gave_the_order_and_a_stop_reaches_both(join, wsl):
    lead, api = join("lead"), join("api")
    wsl.start()
    outer = order(wsl, "release it", "wsl/lead")
    lead.begin()
    inner = lead.ok("send", "wsl", "wsl/api", "명령", "test it")
    lead.end()
    assert "from wsl/lead" in api.begin()
    api.ok("reply", inner, "all green")
    api.end()
    assert "all green" in lead.begin()
    assert wsl.one("show", outer, "--json")["activity"] == "working"

    later = lead.ok("send", "wsl", "wsl/api", "명령", "deploy it")
    lead.end()
    api.begin()
    wsl.ok("stop", outer)
    assert is_cancelled(wsl, outer)
    assert is_cancelled(wsl, later)


def test_an_order_begins_once_whatever_is_lost_and_a_turn_outlives_the_daemon(join, wsl):
    losses = ["/next", "/event", "/event", "/next"]
    wsl.start()
    api = join(loses=lambda path: path in losses and not losses.remove(path))
    first = order(wsl, "first")
    prompt = api.offer()
    wsl.kill()
    api.begin(prompt)
    api.ok("reply", first, "done")
    api.end()
    assert wsl.status_of(first) == "COMPLETED answered"
    second = order(wsl, "second")
    wsl.start()
    assert id_in(api.begin()) == second
    assert losses == []


def test_a_pause_holds_an_order_and_a_declined_one_is_offered_again(join, wsl):
    api = join()
    wsl.start()
    wsl.ok("pause")
    cancelled, held = order(wsl, "cancelled"), order(wsl, "held")
    assert api.run("resume").returncode == 1
    wsl.ok("cancel", cancelled)
    wsl.ok("resume")
    assert held in api.offer()
    api.decline(why="a hook blocked it")
    queued = api.offer()
    wsl.ok("pause")
    eventually(lambda: api.halts)
    assert api.begin(queued) is None
    wsl.ok("resume")
    assert held in api.offer()
    wsl.ok("stop", held)
    assert is_cancelled(wsl, held)
    assert [each["message_id"] for each in api.halts] == [held, held]


def test_a_stop_ends_the_turn_then_its_work_and_only_then_the_order(join, wsl):
    api = join()
    wsl.start()
    api.begin("start the server")
    api.tasks = ["server"]
    api.end()
    long = order(wsl, "long")
    api.begin()
    api.tasks.append("deploy")
    api.obeys.clear()
    wsl.ok("stop", long)
    eventually(lambda: wsl.one("show", long, "--json")["activity_note"] == "it is being stopped")
    assert api.ask("Bash", command="rm x").result() is None
    assert wsl.status_of(long) == "WAITING taken"
    api.obeys.set()
    assert is_cancelled(wsl, long)
    assert api.tasks == ["server"]


def test_the_owner_speaks_as_the_user_and_gets_the_last_words_whole(join, wsl, telegram):
    api = join()
    wsl.start()
    telegram.say("wsl", "wsl/api: start the build")
    prompt = api.begin()
    assert api.prompt["as_user"]
    assert "your user wrote:\nstart the build\n" in prompt
    api.tasks = ["build"]
    api.end("It is building.")
    eventually(lambda: telegram.find("wsl", "It is building."))
    assert wsl.status_of(id_in(prompt)) == "WAITING taken"

    api.begin("<task-id>build</task-id>", "task-notification")
    api.tasks = []
    api.end(words := "It passed. " * 3500 + "The end.")
    assert wsl.ok("wait", id_in(prompt), "--wait", 60) == words
    telegram.say("wsl", "/agents")
    eventually(lambda: telegram.find("wsl", "wsl/api is free"))


def test_the_owner_decides_who_may_order_an_agent_that_bypasses_permissions(join, wsl, telegram):
    api = join()
    wsl.start()

    def is_asked_about(text):
        sent = order(wsl, text)
        assert sent in api.offer()
        assert not api.prompt["has_consent"]
        api.decline(needs_consent=True)
        return sent, card(telegram, "wsl", text)

    def is_let_in(text):
        assert text in api.begin()
        api.ok("reply", api.prompt["message_id"], "done")
        api.end()
        return api.prompt["has_consent"]

    refused, post = is_asked_about("wipe it")
    telegram.say("wsl", "wsl/api: mine comes first")
    assert is_let_in("mine comes first")
    telegram.tap("wsl", post, "Refuse")
    assert "has refused" in wait_for_activity(wsl, refused, "stalled")
    telegram.tap("wsl", is_asked_about("just this")[1], "Allow once")
    assert is_let_in("just this")
    telegram.tap("wsl", is_asked_about("from now on")[1], "Always allow")
    assert is_let_in("from now on")
    order(wsl, "and again")
    assert is_let_in("and again")


def test_a_claude_code_with_no_mod_is_told_what_to_do_and_its_orders_wait(join, wsl, telegram):
    wsl.ok("agent", "install", "claude")
    api = join(has_mod=False)
    wsl.start()
    waiting = order(wsl, "later")
    assert "claude update" in eventually(lambda: telegram.find("wsl", "cannot be reached")).text
    assert all("claude update" in wsl.run(*words).stdout for words in (["status"], ["doctor"]))
    assert "claude update" in wsl.ok("show", waiting)
    assert "later" in api.join().begin()
    assert "claude update" not in wsl.ok("status")


def test_what_relay_cannot_read_and_hooks_that_are_off_show_in_status_and_doctor(join, wsl):
    wsl.ok("agent", "install", "claude")
    wsl.start()
    api = join()
    api.begin("typed")
    eventually(lambda: roster(wsl) == {"wsl/api": "working"})
    api.tell("turn.complete", turnId=api.turn, outcome="renamed")
    (api.folder / ".claude").mkdir()
    (api.folder / ".claude/settings.json").write_text(json.dumps({"disableAllHooks": True}))
    for printed in (wsl.ok("status"), " ".join(wsl.run("doctor").stdout.split())):
        assert "cannot read its turn.complete (reason)" in printed
        assert "disableAllHooks" in printed
    api.end()
    assert "cannot read" not in wsl.ok("status")


@pytest.mark.parametrize("engine", ["claude", "codex"])
@pytest.mark.parametrize(
    "said",
    [
        b"",
        b"\xff\xfe",
        b"[]",
        b'{"hook_event_name": "SessionStart", "session_id": "../../x", "cwd": "/"}',
    ],
)
def test_a_callback_ignores_what_it_cannot_read_and_status_says_so(wsl, engine, said):
    done = wsl.run("hook", engine, "SessionStart", 1, stdin=said)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert "relay cannot read its" in wsl.ok("status")


def test_broken_settings_do_not_break_the_agent(join, wsl):
    wsl.configure("not toml")
    said = json.dumps({"session_id": "a", "cwd": "/"})
    assert join(has_mod=False).ok("hook", "claude", "SessionStart", 1, stdin=said) == ""


def test_no_other_process_can_use_an_agents_link(join, wsl):
    wsl.start()
    api = join()
    eventually(lambda: api.begin("typed") and roster(wsl) == {"wsl/api": "working"})
    ending = {"turnId": api.turn, "reason": "answer", "answer": "", "tasks": [], "crons": []}
    event = {"pid": api.process.pid, "link": "x", "number": 1, "name": "turn.complete"}
    body = json.dumps(event | {"data": ending})
    post = f"POST /event HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
    client = f"s = socket(AF_UNIX); s.connect({api.socket!r}); s.send({post}); print(s.recv(99))"
    assert b" 403 " in subprocess.check_output(
        [sys.executable, "-c", f"from socket import *; {client}"]
    )
    assert roster(wsl) == {"wsl/api": "working"}
