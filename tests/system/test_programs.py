import sys
import threading
from types import SimpleNamespace

import pytest

from relay.errors import RelayError
from relay.sandbox.machine import eventually
from relay.store.locks import is_held
from relay.system.programs import LARGEST_OUTPUT, Overran, Stopped, outside_the_service, run_program


@pytest.fixture
def run(macbook):
    def run(*command, environ=None, timeout=60, **options):
        environ = macbook.env | (environ or {})
        return run_program(macbook.rt.settings, environ, command, timeout=timeout, **options)

    return run


def test_a_program_gets_its_input_and_returns_its_output_and_code(run):
    data = "안녕".encode() * 100_000
    done = run("sh", "-c", "cat; echo broken >&2; exit 3", stdin=data)
    assert (done.code, done.stdout, done.truncated) == (3, data, False)
    assert done.problem() == "exited 3: broken"


def test_a_program_need_not_read_its_input(run):
    assert run("true", stdin=b"x" * 1_000_000).code == 0


def test_output_is_bounded(run):
    done = run("sh", "-c", "head -c 3000000 /dev/zero; head -c 3000000 /dev/zero >&2; echo z >&2")
    assert done.truncated
    assert len(done.stdout) == len(done.stderr) == LARGEST_OUTPUT
    assert done.stderr.endswith(b"z\n")


def test_secrets_stay_out_of_the_environment(run, macbook, telegram):
    macbook.set(WHOOING_API_KEY="__whooing-key")
    environ = {"ANY": telegram.bots["wsl"].token, "WHOOING_API_KEY": "__whooing-key", "A": "b"}
    lines = run("env", environ=environ, extra_env={"C": "d"}).stdout.decode().split()
    assert {"A=b", "C=d"} <= set(lines)
    assert not [line for line in lines if line.startswith(("ANY=", "WHOOING"))]


def test_stopping_kills_the_children_too(run, macbook):
    lock, stop = macbook.home / "held", threading.Event()
    holder = "import fcntl,time; f=open('held','w'); fcntl.flock(f,fcntl.LOCK_EX); time.sleep(99)"
    threading.Thread(target=lambda: (eventually(lambda: is_held(lock)), stop.set())).start()
    with pytest.raises(Stopped):
        run("sh", "-c", '"$0" -c "$1" & wait', sys.executable, holder, stop=stop)
    eventually(lambda: not is_held(lock))


@pytest.fixture
def once_ready(macbook):
    """A stop that comes when the program has made the file `ready`."""
    return SimpleNamespace(is_set=(macbook.home / "ready").exists)


def test_a_stopped_program_may_clean_up_and_its_output_is_kept(run, once_ready):
    trap = "trap 'sleep 0.2; echo tidied >&2; exit' TERM"
    with pytest.raises(Stopped) as raised:
        run("sh", "-c", f"{trap}; echo waiting; sleep 99 & : > ready; wait", stop=once_ready)
    assert raised.value.output == "waiting\ntidied"


def test_a_program_that_ignores_sigterm_is_killed_after_the_grace(run, once_ready):
    with pytest.raises(Stopped):
        run("sh", "-c", "trap '' TERM; : > ready; exec sleep 999", stop=once_ready)


def test_a_slow_program_is_killed(run):
    with pytest.raises(Overran, match=r"killed after 0\.05 s"):
        run("sleep", "999", timeout=0.05)


def test_a_child_that_is_left_behind_holds_nothing_up_and_may_go_on_printing(run, macbook):
    child = "until [ -e over ]; do sleep 0.05; done; seq 99999 && echo x >&2 && touch done"
    done = run("sh", "-c", f"({child}) & echo started")
    (macbook.home / "over").touch()
    assert done.stdout == b"started\n"
    eventually((macbook.home / "done").exists)


def test_output_is_utf8_whatever_else_it_resembles(run):
    assert run("printf", r"a.log\0b.log\0 25\260C\r\n").text == "a.log\0b.log\0 25\ufffdC"


def test_a_missing_program_is_named(run):
    with pytest.raises(RelayError, match=r"no-such-program could not start .*No such file"):
        run("no-such-program")


def test_a_secret_is_masked_before_a_long_complaint_is_cut(run, macbook):
    macbook.set(WHOOING_API_KEY="__whooing-key-0123456789")
    done = run("sh", "-c", "cat >&2; exit 1", stdin=b"x" * 580 + b" __whooing-key-0123456789")
    assert done.problem().endswith("x <secret>")


def test_what_systemd_told_the_daemon_is_not_passed_on(wsl):
    told = {"NOTIFY_SOCKET": "@relay-test", "WATCHDOG_USEC": "1", "INVOCATION_ID": "1"}
    printed = run_program(wsl.rt.settings, wsl.env | told, ["env"]).text
    assert {line.partition("=")[0] for line in printed.splitlines()} == wsl.env.keys()


@pytest.mark.parametrize(("version", "is_set"), [("249 (249.11)", False), ("255 (255.4)", True)])
def test_a_scope_outlasts_a_kill_for_memory_where_systemd_allows_that(wsl, version, is_set):
    (program := wsl.home / "systemd-run").write_text(f"#!/bin/sh\necho 'systemd {version}'\n")
    program.chmod(0o755)
    environ = {"PATH": str(wsl.home)}
    assert outside_the_service(wsl.rt.settings, environ) == []
    words = outside_the_service(wsl.rt.settings, environ | {"INVOCATION_ID": "1"})
    assert ("--scope" in words, "--property=OOMPolicy=continue" in words) == (True, is_set)
