"""The daemon as launchd and systemd see it: readiness, the watchdog, bad settings and its log."""

import json
import socket

import pytest

from relay.daemon.logfile import FILE_BYTES, OLD_FILES
from relay.sandbox.machine import eventually
from relay.system.health import ask_health


@pytest.fixture
def heard(macbook, tmp_path_factory):
    """Returns once the daemon has sent a notification with this in it."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
        macbook.env["NOTIFY_SOCKET"] = str(tmp_path_factory.mktemp("n") / "s")
        sock.bind(macbook.env["NOTIFY_SOCKET"])
        sock.settimeout(60)

        def wait(words):
            while words not in (notification := sock.recv(4096).decode()):
                pass
            return notification

        yield wait


def events(machine):
    return [record["event"] for record in machine.rows("service", "logs", "--json")]


def test_it_is_ready_and_feeds_the_watchdog_with_telegram_down(macbook, telegram, heard):
    telegram.go_offline()
    macbook.daemon = macbook.fork("daemon", "--service")
    heard("READY=1")
    assert ask_health(macbook.paths.state).device == "macbook"
    for _ in range(2):
        heard("WATCHDOG=1")
    macbook.daemon.terminate()
    heard("STOPPING=1")
    assert macbook.daemon.wait() == 0
    assert macbook.daemon_output.read_text() == ""


def test_bad_settings_are_waited_out_and_logged_once(macbook, heard):
    macbook.configure("device = ")
    macbook.daemon = macbook.fork("daemon", "--service")
    for _ in range(2):
        waiting = heard("Waiting for a fix")
    assert {"READY=1", "WATCHDOG=1"} < set(waiting.split("\n"))
    assert "relay.toml is not valid TOML" in waiting
    macbook.configure("")
    heard("STATUS=Running")
    assert events(macbook).count("daemon.waiting") == 1
    assert macbook.daemon_output.read_text() == ""


def test_a_waiting_service_stops_with_the_code_that_launchd_leaves_alone(macbook, heard):
    macbook.set(RELAY_DEVICE="")
    macbook.daemon = macbook.fork("daemon", "--service")
    heard("does not know which device")
    assert macbook.stop() == 0


@pytest.mark.parametrize("command", ["daemon", "doctor", "config", "init", "status"])
@pytest.mark.parametrize("toml", [b"\xff\xfe\xfd", b"[http]\nport = 'x'", b"device = 'wls'"])
def test_in_a_terminal_bad_settings_give_a_message(macbook, command, toml):
    macbook.set(RELAY_DEVICE="", RELAY_HTTP__PORT="")
    macbook.paths.toml.write_bytes(toml)
    done = macbook.run(command)
    assert done.returncode == 1
    assert "relay.toml" in done.stdout + done.stderr


def test_a_full_log_is_rotated_and_read_across_its_files(macbook):
    log = macbook.paths.log
    assert "no daemon has written" in macbook.fails("service", "logs")
    log.parent.mkdir(parents=True)
    for number in range(1, OLD_FILES + 1):
        log.with_name(f"relay.log.{number}").write_text(f"old {number}\n")
    log.write_text("x" * FILE_BYTES + "\nthe last before rotating\n")
    macbook.start()
    macbook.stop()
    assert len(list(log.parent.iterdir())) == OLD_FILES + 1
    assert json.loads(log.read_text().splitlines()[0])["event"] == "daemon.started"
    shown = macbook.ok("service", "logs", "-n", len(log.read_text().splitlines()) + 1).splitlines()
    assert shown[0] == "the last before rotating"
    assert " info    daemon.started device=macbook" in shown[1]
    assert macbook.ok("service", "logs", "-n", 999).startswith("old 2\nold 1\nxxx")


def test_following_goes_on_through_a_rotation(macbook):
    log, output = macbook.paths.log, macbook.daemon_output
    log.parent.mkdir(parents=True)
    log.write_text("one\n")
    macbook.daemon = macbook.fork("service", "logs", "--follow")
    eventually(lambda: output.exists() and output.read_text())
    with log.open("a") as file:
        file.write("two\n")
    log.rename(log.with_name("relay.log.1"))
    log.write_text("three\n")
    eventually(lambda: output.read_text() == "one\ntwo\nthree\n")
