"""The real launcher, and the daemon that runs its commands."""

import json
import socket
import subprocess
import sys
from contextlib import closing

import pytest

from relay import frames
from relay.sandbox.machine import eventually
from relay.sandbox.telegram import Fault
from tests.machines import QuickMachine

S = ("send", "macbook", "wsl", "명령")
HEADER = "[🍎→🪟] [명령] "


def imports_of(machine, *arguments):
    machine.env["PYTHONPROFILEIMPORTTIME"] = "1"
    done = machine.shell(*arguments)
    assert done.returncode == 0, done
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_with_a_daemon_the_launcher_loads_next_to_nothing(macbook):
    macbook.start()
    assert not imports_of(macbook, *S, "가볍게") & {"click", "json", "socket", "pydantic", "apsw"}


def test_the_daemon_prints_reports_and_runs_the_board_as_the_command_itself_would(macbook):
    macbook.start()
    message = macbook.ok(*S, "보고")
    item = macbook.shell("board", "post", "--title", "일", stdin="할 일").stdout.strip()
    macbook.shell("notify", "create", "--title", "알림", "--no-push")
    for command in (["show", message], ["history"], ["board", "show", item], ["notify", "recent"]):
        assert macbook.shell(*command).stdout == macbook.ok(*command) + "\n"
        assert "click" not in imports_of(macbook, *command)
    assert "click" not in imports_of(macbook, "status")


def test_a_caller_with_other_settings_runs_its_command_itself(macbook):
    macbook.start()
    usual = macbook.env
    macbook.env = usual | {"RELAY_AGENT": "api", "RELAY_DEVICE": "macbook"}
    assert "click" not in imports_of(macbook, "history")
    macbook.env = usual | {"MEMORYBOX": "elsewhere"}
    assert macbook.shell("board", "path").stdout == f"{macbook.home / 'elsewhere'}\n"
    macbook.env = usual
    macbook.configure("nonsense")
    assert "not valid TOML" in macbook.shell("status").stderr


def test_a_notification_is_not_repeated_when_the_daemon_dies_over_it(macbook, telegram):
    macbook.start()
    telegram.fail(Fault.stall(acted=True), "sendMessage")
    caller = macbook.spawn("notify", "create", "--title", "한 번", "--severity", "alert")
    eventually(lambda: telegram.lines("macbook"))
    macbook.kill()
    assert b"may have taken effect" in caller.communicate()[1]
    assert (caller.returncode, len(macbook.rows("notify", "recent", "--json"))) == (1, 1)


def test_with_no_daemon_a_send_loads_none_of_the_daemons_libraries(macbook):
    loaded = imports_of(macbook, *S, "혼자")
    assert "apsw" in loaded
    assert not loaded & {"aiogram", "aiohttp", "structlog", "rich", "nacl"}


@pytest.mark.parametrize("daemon", [False, True])
def test_text_survives_an_ascii_locale_on_the_way_in_and_out(wsl, telegram, daemon):
    if daemon:
        wsl.start()
    wsl.env |= {"LC_ALL": "C", "PYTHONIOENCODING": "ascii", "PYTHONCOERCECLOCALE": "0"}
    assert wsl.shell(*S, "안녕").returncode == 0
    assert wsl.shell(*S, "-", stdin="표준\t입력\n\n").returncode == 0
    lines = wsl.shell("recv", "--all", "--json").stdout.splitlines()
    assert [json.loads(line)["text"] for line in lines] == ["안녕", "표준\t입력\n"]


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full")
@pytest.mark.parametrize("daemon", [False, True])
def test_a_full_output_fails_no_send_and_loses_no_message(wsl, daemon):
    if daemon:
        wsl.start()
    with open("/dev/full", "wb") as full:
        for arguments, code in (((*S, "남음"), 0), (("recv",), 1)):
            process = wsl.spawn(*arguments, stdout=full)
            process.communicate()
            assert process.returncode == code
    assert wsl.one("recv", "--json")["text"] == "남음"


def test_the_socket_works_in_a_folder_with_a_long_korean_name(telegram, tmp_path):
    with closing(QuickMachine("macbook", tmp_path / ("가" * 35), telegram)) as machine:
        machine.start()
        assert "click" not in imports_of(machine, *S, "긴 이름")


def test_a_caller_that_leaves_does_not_end_its_send(macbook, telegram):
    macbook.start()
    telegram.fail(Fault.flood(2), "sendMessage", times=1)
    with macbook.spawn(*S, "끝까지") as caller:
        eventually(lambda: telegram.count("sendMessage"))
        caller.kill()
    assert eventually(lambda: telegram.lines("wsl")) == [HEADER + "끝까지"]


def test_a_daemon_that_dies_mid_post_leaves_an_honest_failure(macbook, telegram):
    macbook.start()
    telegram.fail(Fault.stall(acted=True), "sendMessage")
    caller = macbook.spawn(*S, "도중에")
    eventually(lambda: telegram.lines("wsl"))
    macbook.kill()
    _, error = caller.communicate()
    assert (caller.returncode, telegram.count("sendMessage")) == (1, 1)
    assert b"FAILED uncertain" in error


def test_a_follower_outlives_the_daemon_and_repeats_nothing(wsl):
    wsl.start()
    with wsl.spawn("recv", "--follow", "--json", stderr=subprocess.DEVNULL) as follower:
        for text in ("하나", "둘"):
            wsl.ok(*S, text)
            assert json.loads(follower.stdout.readline())["text"] == text
            wsl.kill()
        follower.kill()


def test_a_stopped_daemon_does_not_post_what_its_caller_has_sent_itself(macbook, telegram):
    macbook.start()
    with macbook.frozen():
        assert macbook.shell(*S, "한 번").returncode == 0
    assert macbook.shell(*S, "다음").returncode == 0
    assert telegram.lines("wsl") == [HEADER + "한 번", HEADER + "다음"]


def test_an_environment_that_routes_elsewhere_is_refused(macbook, telegram):
    macbook.start()
    macbook.env["TELEGRAM_BOT_TOKEN_WSL"] = telegram.bots["macmini"].token
    done = macbook.shell(*S, "어디로")
    assert (done.returncode, telegram.count("sendMessage")) == (1, 0)
    assert "TELEGRAM_BOT_TOKEN_WSL (from the environment) would route" in done.stderr


@pytest.mark.parametrize(
    "payload", [b"", b"\xff", b"0.0.0\0" + b"a" * 16 + b"\0" + b"1.0\0" + b"000\0" + b"1\0recv"]
)
def test_a_call_from_another_version_or_nonsense_has_no_effect(macbook, payload):
    macbook.start()
    with closing(frames.connect(str(macbook.paths.state), 30)) as connection:
        frames.write_frame(connection, frames.CALL, payload)
        assert frames.read_frame(connection)[0] == frames.RUN_IT_YOURSELF


def test_an_oversized_frame_is_refused_unread():
    left, right = socket.socketpair()
    with left, right:
        left.sendall(b"C\xff\xff\xff\xff")
        with pytest.raises(ConnectionError, match="too large"):
            frames.read_frame(right)
