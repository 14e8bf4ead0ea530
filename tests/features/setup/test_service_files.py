import os
import plistlib
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.features.setup.managers import read_unit

AWKWARD = '/mnt/c/Program Files (x86)/R&D <100%>/"it\'s" $HOME\\한글'


def agent(machine):
    return plistlib.loads(machine.ok("service", "install", "--print", "launchd").encode())


def unit(machine):
    return machine.ok("service", "install", "--print", "systemd")


def link_relay(machine, name):
    (folder := machine.home / name).mkdir()
    (folder / "relay").symlink_to(Path(sysconfig.get_path("scripts"), "relay"))
    machine.env["PATH"] = f"{folder}:{AWKWARD}"
    return str(folder / "relay")


def test_the_agent_restarts_only_after_a_crash_and_gets_the_users_path(macbook):
    macbook.env["PATH"] = f"{AWKWARD}:.::/usr/bin:/usr/bin"
    found = agent(macbook)
    assert found["ProgramArguments"][-2:] == ["daemon", "--service"]
    assert found["EnvironmentVariables"]["PATH"] == f"{AWKWARD}:/usr/bin"
    assert found["KeepAlive"] == {"SuccessfulExit": False}
    assert found["ProcessType"] == "Interactive"


def test_what_the_service_starts_has_the_users_umask_and_may_run_out_of_memory(macbook):
    before = os.umask(0o027)
    try:
        assert agent(macbook)["Umask"] == 0o027
        assert {"UMask=0027", "OOMPolicy=continue"} < set(unit(macbook).splitlines())
    finally:
        assert os.umask(before) == 0o027


def test_the_link_on_path_is_used_and_not_the_folder_behind_it(macbook):
    link = link_relay(macbook, "local bin")
    assert agent(macbook)["ProgramArguments"][0] == read_unit(unit(macbook))[0][0] == link


def test_another_program_named_relay_is_not_used(macbook):
    (stranger := macbook.home / "bin/relay").touch(0o755)
    program = agent(macbook)["ProgramArguments"][0]
    assert program != str(stranger)
    assert subprocess.check_output([program, "--version"], text=True).startswith("relay ")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
@pytest.mark.parametrize("folder", ["bin 100% 한글", "o'brien $x"])
def test_systemd_accepts_the_unit_without_a_remark(macbook, folder):
    link = link_relay(macbook, folder)
    (path := macbook.home / "relay.service").write_text(unit(macbook) + "\n")
    done = subprocess.run(["systemd-analyze", "verify", path], capture_output=True, text=True)
    remarks = [line for line in done.stderr.splitlines() if "relay.service" in line]
    assert (done.returncode, remarks) == (0, [])
    assert read_unit(path.read_text())[1]["PATH"] == f"{Path(link).parent}:{AWKWARD}"


def test_no_setting_of_the_shell_reaches_either_file(macbook, telegram):
    token = telegram.bots["wsl"].token
    macbook.env |= {"TELEGRAM_BOT_TOKEN_WSL": token, "RELAY_SECRET": "hush-hush", "RELAY_HOME": "~"}
    macbook.env["CLAUDE_CONFIG_DIR"] = "/opt/claude"
    kept = {"HOME", "PATH", "LANG", "TMUX_TMPDIR", "RELAY_HOME", "TELEGRAM_STATE_DIR"}
    for variables in (agent(macbook)["EnvironmentVariables"], read_unit(unit(macbook))[1]):
        assert variables.keys() == kept
        assert variables["RELAY_HOME"] == str(macbook.home)


def test_a_line_break_in_a_path_cannot_add_a_line_to_the_unit(macbook):
    macbook.env["PATH"] = "/x\nExecStartPre=/bin/false"
    assert "control character" in macbook.fails("service", "install", "--print", "systemd")


def test_print_defaults_to_this_system(macbook):
    native = "launchd" if sys.platform == "darwin" else "systemd"
    printed = macbook.ok("service", "install", "--print")
    assert printed == macbook.ok("service", "install", "--print", native)
