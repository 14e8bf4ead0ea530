import json
import os
import sys

import pytest

from relay.sandbox.machine import eventually
from tests.features.agents.hooking import alerts, hook, lines, script, send, texts, wait_until_taken

GATE = "until [ -e gate ]; do sleep 0.05; done"


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def test_messages_reach_the_program_as_json_in_order_and_are_taken(macbook, wsl):
    wsl.configure(script("cat >> got"))
    wsl.start()
    macbook.start()
    sent = ["$(touch pwned); `touch pwned`", "둘\n\t'줄'", *map(str, range(8))]
    ids = [macbook.ok("send", "macbook", "wsl", "명령", text) for text in sent]
    wait_until_taken(macbook, ids[-1])
    assert texts(wsl, "got") == sent
    assert json.loads(lines(wsl, "got")[0]).keys() == wsl.rows("history", "--json")[0].keys()
    assert wsl.ok("recv") == ""
    assert not (wsl.home / "pwned").exists()


def test_a_hook_answers_the_owner_without_seeing_a_token(telegram, wsl):
    wsl.env["TELEGRAM_BOT_TOKEN_WSL"] = wsl.env["COPY"] = telegram.bots["wsl"].token
    reply = 'env > env; "$0" -m relay reply "$(cut -d\\" -f4)" done'
    wsl.configure(hook(command=["sh", "-c", reply, sys.executable], **{"from": "owner"}))
    wsl.start()
    telegram.say("wsl", "do it")
    eventually(lambda: telegram.lines("wsl") == ["[🪟→👤] [결과] done"])
    assert telegram.bots["wsl"].token not in (wsl.home / "env").read_text()


def test_filters_choose_the_hook_and_a_slow_one_holds_up_no_other(wsl, macmini):
    wsl.configure(
        script(f"{GATE}; cat >> commands", types=["명령"])
        + script("cat >> from_mini", **{"from": ["MINI"]})
    )
    wsl.start()
    macmini.start()
    slow = macmini.ok("send", "macmini", "wsl", "명령", "slow")
    send(wsl, "for nobody", sender="macmini")  # Its origin is wsl.
    wait_until_taken(macmini, macmini.ok("send", "macmini", "wsl", "알림", "quick"))
    (wsl.home / "gate").touch()
    wait_until_taken(wsl, slow)
    assert (texts(wsl, "commands"), texts(wsl, "from_mini")) == (["slow"], ["quick"])
    assert wsl.take()["text"] == "for nobody"


def test_a_failure_is_tried_again_before_any_later_message(wsl):
    wsl.configure(script("cat >> got; [ -e failed ] || { touch failed; exit 1; }"))
    wsl.start()
    send(wsl, "first")
    wait_until_taken(wsl, send(wsl, "second"))
    assert texts(wsl, "got") == ["first", "first", "second"]


def test_a_lasting_failure_is_reported_and_leaves_the_message_for_recv(telegram, wsl):
    wsl.configure(script("cat >> got; echo no disk >&2; exit 7", tries=2))
    wsl.start()
    message = send(wsl, "비밀 내용")
    (alert,) = eventually(lambda: alerts(telegram, wsl))
    assert message in alert
    assert "exited 7: no disk" in alert
    assert "exited 7" in wsl.ok("status")
    wsl.stop()
    wsl.start()
    send(wsl, "later")
    eventually(lambda: "later" in texts(wsl, "got"))
    assert texts(wsl, "got").count("비밀 내용") == 2
    assert wsl.take()["id"] == message
    assert "비밀 내용" not in wsl.paths.log.read_text()


def test_a_hook_that_hangs_or_cannot_start_passes_the_message_to_the_next(telegram, wsl):
    wsl.configure(
        hook(command=["sleep", "600"], timeout=0.2, tries=1)
        + hook(command=["no-such-program"], tries=1)
        + script("cat >> got")
    )
    wsl.start()
    wait_until_taken(wsl, send(wsl, "third time"))
    assert texts(wsl, "got") == ["third time"]
    assert "killed after 0.2 s" in wsl.ok("status")
    assert "could not start" in wsl.ok("status")
    assert alerts(telegram, wsl) == []


def test_the_sender_sees_that_a_hook_gave_up(macbook, wsl):
    wsl.configure(hook(command=["sleep", "600"], timeout=0.1, tries=2))
    wsl.start()
    macbook.start()
    eventually(lambda: wsl.one("status", "--json")["peers"][0]["last_seen"])
    order = macbook.ok("send", "macbook", "wsl", "명령", "slow")
    eventually(lambda: "gave up after 2 tries" in macbook.ok("show", order))
    assert "killed after 0.1 s" in macbook.ok("show", order)


def test_messages_from_before_the_first_run_are_left_alone(macbook, wsl):
    macbook.start()
    old = macbook.ok("send", "macbook", "wsl", "명령", "old")
    wsl.configure(script("cat >> got"))
    wsl.start()
    wait_until_taken(macbook, macbook.ok("send", "macbook", "wsl", "명령", "new"))
    assert texts(wsl, "got") == ["new"]
    assert wsl.take()["id"] == old


def test_a_run_survives_new_settings_but_not_the_daemon_and_is_then_repeated(wsl):
    waiting = script(f"echo $$ >> pids; {GATE}; cat >> got", types="알림")
    wsl.configure(waiting)
    wsl.start()
    message = send(wsl, "long")
    pid = int(eventually(lambda: lines(wsl, "pids"))[0])
    assert wsl.ok("recv") == ""

    wsl.configure(script("true", types="상태") + waiting)
    wait_until_taken(wsl, send(wsl, "reloaded", "상태"))
    assert is_alive(pid)
    assert len(lines(wsl, "pids")) == 1

    assert wsl.stop() == 0
    assert not is_alive(pid)
    (wsl.home / "gate").touch()
    wsl.start()
    wait_until_taken(wsl, message)
    assert texts(wsl, "got") == ["long"]


def test_a_run_that_a_killed_daemon_left_is_ended_before_the_next_begins(wsl):
    trap = "trap 'sleep 0.3; echo ended >> runs; exit 1' TERM"
    wsl.configure(script(f"exec 2>&-; {trap}; cat >> got; echo begun >> runs; {GATE}"))
    wsl.start()
    message = send(wsl, "long")
    eventually(lambda: lines(wsl, "runs"))
    wsl.kill()
    wsl.start()
    eventually(lambda: lines(wsl, "runs").count("begun") == 2)
    (wsl.home / "gate").touch()
    wait_until_taken(wsl, message)
    assert lines(wsl, "runs") == ["begun", "ended", "begun"]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"command": "echo $TEXT"}, "no shell reads it"),
        ({}, "either a command or a tmux pane"),
        ({"command": ["x"], "tmux": "a", "program": "b"}, "either a command or a tmux pane"),
        ({"command": ["x"], "program": "b"}, "belong to a tmux hook"),
        ({"tmux": "", "program": "claude"}, "must name a pane"),
        ({"tmux": "agent"}, "must name its program"),
        ({"tmux": "agent", "program": ["claude", "-zsh"]}, "a shell would run"),
        ({"tmux": "agent", "program": "ssh"}, "a shell would run"),
        ({"tmux": "agent", "program": "a},1"}, "bare name"),
        ({"command": ["x"], "types": ["order"]}, "명령, 결과"),
        ({"command": ["x"], "from": "wls"}, "Did you mean wsl?"),
        ({"command": ["x"], "type": "명령"}, "Did you mean types?"),
    ],
)
def test_a_wrong_hook_is_named_with_its_fix(wsl, keys, words):
    wsl.configure(hook(**keys))
    error = wsl.fails("status")
    assert "hooks.1" in error
    assert words in error
