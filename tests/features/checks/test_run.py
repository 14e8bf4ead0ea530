"""`relay run`, through the real launcher."""

import os
import pty
import signal
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relay import wrapper
from relay.features.checks.commands import run
from relay.protocol.output import PUSHED_CHARACTERS, as_displayed, quoted_ends
from relay.sandbox.machine import eventually


@pytest.fixture
def wsl(wsl):
    wsl.start()
    return wsl


def logged(machine):
    return machine.rows("notify", "recent", "--json")


def test_everything_passes_through_and_the_end_of_each_stream_is_pushed(wsl, telegram):
    token = telegram.bots["wsl"].token
    script = "cat; seq 3000 >&2; echo FA''TAL $1 >&2; seq 50000; printf '1%%\\r__done__'; exit 7"
    done = wsl.shell("run", "--name", "백업", "--", "sh", "-c", script, "-h", token, stdin="in\n")
    numbers = "".join(f"{number}\n" for number in range(1, 50001))
    assert (done.returncode, done.stdout) == (7, f"in\n{numbers}1%\r__done__")
    assert done.stderr.endswith(f"3000\nFATAL {token}\n")
    [alert] = logged(wsl)
    assert (alert["title"], alert["severity"]) == ("백업 failed (exit 7)", "alert")
    assert "Exit 7 on wsl, after " in alert["body"]
    assert "\n49000\n" in alert["body"]
    assert "50000\n__done__\n```" in alert["body"]
    push = eventually(lambda: telegram.find("wsl", "백업 failed")).text
    assert "50000\n__done__" in push
    assert "3000\nFATAL <token>" in push
    assert "```" not in push

    quiet = wsl.shell("run", "--only-failure", "echo", "--help")
    assert (quiet.returncode, len(logged(wsl))) == (0, 1)
    assert wsl.shell("run", "true").stdout == ""
    assert [logged(wsl)[0][key] for key in ("title", "severity")] == ["true succeeded", "info"]

    missing = wsl.shell("run", "--check", "bakup", "--", "no-such-program", os.fsdecode(b"\xff"))
    assert missing.returncode == 127
    assert "has no check 'bakup'" in missing.stderr
    assert "cannot run 'no-such-program'" in logged(wsl)[0]["body"]


def test_signals_pipes_terminals_and_children_are_as_without_it(wsl):
    script = "trap 'echo caught; exit 3' TERM; echo up; while :; do sleep 0.05; done"
    with wsl.spawn("run", "sh", "-c", script) as process:
        assert process.stdout.readline() == b"up\n"
        process.send_signal(signal.SIGTERM)
        assert (process.stdout.read(), process.wait()) == (b"caught\n", 3)

    with wsl.spawn("run", "yes") as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait() == 128 + signal.SIGPIPE

    with wsl.spawn("run", "sh", "-c", "exec 3<&0; (read line <&3; echo $line) &") as process:
        assert process.wait() == 0
        assert process.communicate(b"later\n")[0] == b"later\n"

    screen, terminal = pty.openpty()
    with wsl.spawn("run", "sh", "-c", "test -t 1 && echo tty", stdout=terminal) as process:
        assert (process.wait(), os.read(screen, 100)) == (0, b"tty\r\n")
    os.close(screen)
    os.close(terminal)


def test_a_run_reports_to_a_check_in_place_of_the_log(wsl):
    wsl.configure('[[checks]]\nname = "backup"\nevery = "1d"')
    assert wsl.shell("run", "--check=backup", "true").returncode == 0
    assert (wsl.one("checks", "--json")["state"], logged(wsl)) == ("up", [])
    assert wsl.shell("run", "--check", "backup", "sh", "-c", "seq 9000; exit 2").returncode == 2
    [alert] = logged(wsl)
    assert alert["title"] == "Check backup is down"
    assert "\n9000" in alert["body"][:PUSHED_CHARACTERS]


def test_the_command_runs_and_its_code_stands_when_relay_cannot_log(macbook):
    macbook.configure("not toml")
    done = macbook.shell("run", "--", "sh", "-c", "echo ran; exit 5")
    assert (done.returncode, done.stdout) == (5, "ran\n")
    assert "WARNING: the run was not logged" in done.stderr
    assert "No such option" in macbook.fails("run", "--nme", "x", "--", "touch", "ran", code=2)


def test_the_wrapper_imports_nothing_slow():
    script = "import sys, relay.launcher, relay.wrapper; print(*sys.modules)"
    environ = {"PYTHONPATH": os.path.dirname(os.path.dirname(wrapper.__file__))}
    loaded = subprocess.check_output([sys.executable, "-Sc", script], env=environ, text=True)
    assert not {"re", "enum", "typing", "subprocess"} & set(loaded.split())


OPTIONS = [option for each in run.params if not getattr(each, "hidden", 0) for option in each.opts]


@given(st.lists(st.sampled_from([*OPTIONS, "--", "--name=a", "-x", "a"]), max_size=6))
def test_the_launcher_finds_the_command_that_click_does(words):
    found = [word.decode() for word in wrapper.command_in([word.encode() for word in words])]
    context = run.make_context("run", list(words), resilient_parsing=True)
    assert found == list(context.params["command"] or ())


@given(st.text("ab`\n", max_size=900), st.integers(0, 2000), st.integers(0, 300))
def test_the_end_of_each_output_is_within_a_push(stdout, length, lead):
    stdout, stderr = stdout.replace("`" * 20, "") + "OUT", "e" * length + "ERR"
    quoted = " " * lead + quoted_ends({"out": stdout, "err": stderr}, after=" " * lead)
    assert "OUT" in quoted[:PUSHED_CHARACTERS]
    assert "ERR" in quoted[:PUSHED_CHARACTERS]
    assert as_displayed(stdout) in quoted
