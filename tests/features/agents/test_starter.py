import shutil
import subprocess
import tempfile

import pytest

from relay.sandbox.machine import eventually
from tests.features.agents.hooking import lines
from tests.features.agents.standin import roster

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
SETTINGS = """
[agents.script]
device = "wsl"
command = ["sh", "-c", "echo $RELAY_AGENT $(basename $PWD) >> ../runs; sleep 99;"]
folder = "~/project"

[agents.stuck]
device = "wsl"
command = ["~/claude"]

[agents.dying]
device = "wsl"
command = ["~/dying/claude"]
autostart = true
"""


@pytest.fixture
def wsl(wsl):
    """It has a tmux server of its own, and a `claude` that never joins."""
    (wsl.home / "project").mkdir()
    (wsl.home / "claude").write_text("#!/bin/sh\necho Do you trust this folder?; sleep 99\n")
    (wsl.home / "claude").chmod(0o755)
    wsl.configure(SETTINGS)
    with tempfile.TemporaryDirectory() as short:
        wsl.env["TMUX_TMPDIR"] = short
        yield wsl
        wsl.kill()
        subprocess.run(["tmux", "kill-server"], env=wsl.env, capture_output=True)


def test_another_device_starts_and_quits_by_name_and_hears_why_not(macbook, wsl):
    wsl.start()
    macbook.start()
    assert "has started" in macbook.ok("agent", "start", "wsl/Script")
    assert eventually(lambda: lines(wsl, "runs")) == ["script project"]
    eventually(lambda: roster(macbook).get("wsl/stuck") == "gone")
    assert "has quit" in macbook.ok("agent", "quit", "wsl/script")
    assert "was not running" in wsl.ok("agent", "quit", "script")

    assert "Did you mean stuck?" in macbook.fails("agent", "start", "wsl/stukc")
    assert "not an agent's name" in macbook.fails("agent", "start", "wsl/a b")
    assert "relay agent install" in wsl.fails("agent", "start", "stuck")
    wsl.ok("agent", "install", "claude")
    eventually(lambda: "Do you trust" in macbook.fails("agent", "start", "wsl/stuck", "--wait", 1))


def test_autostart_tries_once_for_a_message_and_reports_the_screen(wsl, telegram):
    # A program with no adapter would count as started if it took two seconds to die.
    (program := wsl.home / "dying/claude").parent.mkdir()
    # On a busy machine, tmux can miss words that are printed in the very moment of the exit.
    program.write_text("#!/bin/sh\necho Not logged in; sleep 1; echo x >> deaths; exit 1\n")
    program.chmod(0o755)
    wsl.ok("agent", "install", "claude")
    wsl.start()
    first = wsl.run("send", "macbook", "wsl/dying", "명령", "first")
    assert "not running" not in first.stderr
    eventually(lambda: "Not logged in" in wsl.ok("show", first.stdout.strip()))
    eventually(lambda: telegram.find("wsl", "did not start"))
    wsl.stop()
    wsl.start()
    second = wsl.ok("send", "macbook", "wsl/dying", "명령", "second")
    eventually(lambda: "Not logged in" in wsl.ok("show", second))
    assert lines(wsl, "deaths") == ["x", "x"]
