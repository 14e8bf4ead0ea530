"""Completion in real shells, and the shim for the old script's callers."""

import os
import shutil
import subprocess
import sysconfig

import pytest

from relay.features.setup.service.files import deploy_folder

SHIM = deploy_folder() / "agent-msg-notify.sh"
SCRIPTS = sysconfig.get_path("scripts")
# Each asks its shell what Tab would offer after `relay service res`.
TAB = {
    "bash": (
        "(( BASH_VERSINFO > 3 )) || exit 77; . ./script; COMP_WORDS=(relay service res); "
        'COMP_CWORD=2; _relay_completion relay; echo "${COMPREPLY[@]}"'
    ),
    "fish": "source script; complete -C 'relay service res'",
    "zsh": (
        "zmodload zsh/zpty; zpty z zsh -fi; zpty -w z 'PS1=; . ./script; echo rea\"\"dy'; "
        "zpty -r z seen '*ready*'; zpty -wn z $'relay service res\\t\\C-aecho :\\n'; "
        "zpty -r z seen $'*\\n:relay*\\n'; echo ${seen##*:relay}"
    ),
}


def run(machine, *command, path=f"{SCRIPTS}:{os.defpath}"):
    env = machine.env | {"PATH": path, "TERM": "dumb"}
    return subprocess.run(command, env=env, cwd=machine.home, capture_output=True, text=True)


@pytest.mark.parametrize("shell", TAB)
def test_tab_completes_in_the_real_shell(macbook, shell):
    if not (program := shutil.which(shell)):
        pytest.skip(f"needs {shell}")
    (macbook.home / "script").write_text(macbook.ok("completion", shell))
    done = run(macbook, program, "-c", TAB[shell], path=f"{SCRIPTS}:{os.environ['PATH']}")
    if done.returncode == 77:
        pytest.skip("needs a newer bash")
    assert "restart" in done.stdout.split(), done


@pytest.mark.parametrize("text", ["--wait 'a  b' $HOME *", "-"])
def test_the_shim_sends_its_text_as_text(macbook, telegram, text):
    assert run(macbook, SHIM, "본진", "wsl", "명령", text).returncode == 0
    assert telegram.lines("wsl") == [f"[🍎→🪟] [명령] {text}"]


def test_the_shim_finds_relay_off_path_and_passes_its_exit_codes_on(macbook, telegram):
    (macbook.home / ".local").mkdir()
    (macbook.home / ".local/bin").symlink_to(SCRIPTS)
    telegram.go_offline()
    done = run(macbook, SHIM, "mac", "wsl", "명령", "x", path="/nowhere")
    assert (done.returncode, "cannot reach Telegram" in done.stderr) == (1, True)
    assert run(macbook, SHIM, "mac", "wsl", path="/nowhere").returncode == 2


def test_without_relay_the_shim_runs_the_old_script_beside_it(macbook):
    (shared := macbook.home / "common scripts").mkdir()
    shutil.copy(SHIM, shared)
    tools = macbook.home / "bin"
    for tool in ("bash", "dirname", "readlink"):
        (tools / tool).symlink_to(shutil.which(tool))
    (link := tools / "notify").symlink_to("../common scripts/agent-msg-notify.sh")
    command = (link, "mac", "wsl", "명령", "a  b")
    done = run(macbook, *command, path=str(tools))
    assert (done.returncode, "old script is not at" in done.stderr) == (1, True)
    (shared / "agent-msg-notify.old.sh").write_text('printf "%s|" "$@"; exit 7')
    done = run(macbook, *command, path=str(tools))
    assert (done.returncode, done.stdout) == (7, "mac|wsl|명령|a  b|")


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs shellcheck")
def test_shellcheck_has_no_remark_on_the_shim():
    assert subprocess.run(["shellcheck", SHIM]).returncode == 0
