"""`relay service`, against scripted managers that start real daemons."""

import pytest

from relay.features.setup.service.files import LABEL
from relay.features.setup.wsl import is_wsl
from relay.sandbox.machine import eventually
from tests.features.setup.checking import diagnose
from tests.features.setup.managers import write_program


@pytest.fixture(params=["launchd", "systemd"])
def manager(request):
    return request.getfixturevalue(request.param)


def test_a_service_from_install_to_uninstall(macbook, manager):
    assert "not installed" in macbook.fails("service", "start")
    assert "answers as macbook" in macbook.ok("service", "install")
    assert macbook.one("service", "status", "--json")["ok"]
    pids = [manager.pid]
    for verb in ("start", "restart", "install"):
        said = macbook.ok("service", verb)
        pids.append(manager.pid)
        assert f"(pid {manager.pid})" in said
    assert pids[0] == pids[1] != pids[2] != pids[3]

    for _ in range(2):
        macbook.ok("service", "stop")
    assert macbook.run("service", "status").returncode == 1
    assert "`relay service start`" in diagnose(macbook)["service"]
    macbook.ok("service", "start")
    assert "daemon.stopped" in macbook.ok("service", "logs")

    assert "Removed" in macbook.ok("service", "uninstall")
    assert (manager.pid, macbook.paths.database.exists()) == (0, True)
    assert "was not installed" in macbook.ok("service", "uninstall")


def test_bad_settings_are_refused_before_anything_is_installed(macbook, systemd):
    macbook.set(TELEGRAM_BOT_TOKEN_MACBOOK="123:short")
    assert "not a whole bot token" in macbook.fails("service", "install")
    assert (systemd.calls, systemd.file.exists()) == ([], False)


def test_bad_settings_stop_no_running_daemon_and_make_a_new_one_wait(macbook, systemd):
    macbook.ok("service", "install")
    pid = systemd.pid
    macbook.configure("lisen = true")
    assert "Did you mean listen?" in macbook.fails("service", "restart")
    assert systemd.pid == pid
    macbook.ok("service", "stop")
    assert systemd.pid == 0

    systemd.systemctl("--user", "start")  # As at the next boot.
    eventually(lambda: "waiting for a fix" in macbook.run("service", "status").stdout)
    assert "Did you mean listen?" in macbook.run("service", "status").stdout


def test_settings_that_only_the_shell_has_are_named(macbook, systemd, telegram):
    macbook.env |= {"RELAY_DEVICE": "macbook", "RELAY_SECRET": "only-here", "RELAY_OTHER": "x"}
    macbook.env["TELEGRAM_BOT_TOKEN_WSL"] = telegram.bots["macmini"].token
    error = macbook.fails("service", "install")
    assert "this shell sets: RELAY_SECRET, TELEGRAM_BOT_TOKEN_WSL." in error


def test_a_daemon_in_a_terminal_is_not_taken_for_the_service(macbook, systemd):
    macbook.start()
    assert f"`kill {macbook.daemon.pid}`" in macbook.fails("service", "install")


def test_install_believes_the_daemon_and_not_the_manager(macbook, manager):
    manager.starts_daemon = False
    assert "does not answer" in macbook.fails("service", "install", "--wait", 0.2)


def test_launchd_is_waited_for_enabled_and_retried(macbook, launchd):
    launchd.loaded, launchd.lingers = {"Label": LABEL}, 3
    launchd.busy, launchd.disabled = 1, True
    macbook.ok("service", "install")
    verbs = [call[0] for call in launchd.calls if call[0] != "print"]
    assert verbs == ["bootout", "enable", "bootstrap", "bootstrap"]


def test_launchd_that_keeps_refusing_is_quoted(macbook, launchd):
    launchd.busy = 99
    assert "Bootstrap failed: 5" in macbook.fails("service", "install")


def test_a_mac_with_nobody_logged_in_is_explained(macbook, launchd):
    launchd.has_desktop = False
    error = macbook.fails("service", "install")
    assert "no desktop session" in error
    assert "`relay daemon`" in error


@pytest.mark.parametrize(("distro", "step"), [("", "enable-linger"), ("Ubuntu", "systemd=true")])
def test_systemd_with_no_bus_is_explained(macbook, systemd, distro, step):
    systemd.has_bus, macbook.env["WSL_DISTRO_NAME"] = False, distro
    error = macbook.fails("service", "install")
    assert "`relay daemon`" in error
    assert step in error or is_wsl({})
    assert not systemd.file.exists()


def test_a_system_with_no_manager_is_offered_the_daemon(macbook):
    assert "`relay daemon --service`" in macbook.fails("service", "install")


def test_what_would_stop_the_service_later_is_pointed_out(macbook, systemd):
    systemd.lingering = False
    macbook.env |= {"WSL_DISTRO_NAME": "Ubuntu", "HTTPS_PROXY": "http://127.0.0.1:9"}
    said = macbook.ok("service", "install")
    assert systemd.enabled
    for fix in ("enable-linger", "instanceIdleTimeout=-1 under [general]", "HTTPS_PROXY"):
        assert fix in said


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp949"])
def test_wslconfig_is_found_and_read_as_windows_saves_it(macbook, systemd, encoding):
    (profile := macbook.home / "c/Users/대종").mkdir(parents=True)
    utf16 = "".join(f"\\{byte:03o}" for byte in "C:\\Users\\대종\r\n".encode("utf-16-le"))
    write_program(macbook, "cmd.exe", f"#!/bin/sh\nprintf '{utf16}'")
    write_program(
        macbook, "wslpath", f"#!/bin/sh\n[ \"$2\" = 'C:\\Users\\대종' ] && echo {profile}"
    )
    macbook.env["WSL_DISTRO_NAME"] = "Ubuntu"
    systemd.file.parent.mkdir(parents=True)
    systemd.file.touch()

    text = "[wsl2] # 설정\r\nvmIdleTimeout = -1\r\ninstanceIdleTimeout=-1\r\n"
    (profile / ".wslconfig").write_bytes(text.encode(encoding))
    assert "Put instanceIdleTimeout=-1 under [general] in" in diagnose(macbook)["WSL"]
    text += "[General]\r\ninstanceIdleTimeout=-1"
    (profile / ".wslconfig").write_bytes(text.encode(encoding))
    assert diagnose(macbook)["WSL"].startswith("ok")


def test_a_folder_that_macos_guards_is_pointed_out(macbook, launchd):
    (macbook.home / "Documents").mkdir()
    macbook.paths.config.rename(macbook.home / "Documents/config")
    macbook.env["RELAY_HOME"] = str(macbook.home / "Documents")
    assert "macOS may keep a service out of" in macbook.ok("service", "install")
