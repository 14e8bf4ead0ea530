import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from relay.features.agents.programs.paste.pane import ENTER_SECONDS
from relay.sandbox.machine import eventually
from tests.features.agents.hooking import alerts, hook, send, wait_until_taken

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
BEGIN, END = "\x1b[200~", "\x1b[201~"
HARMFUL = "x\ntouch pwned\n$(touch pwned)"


class Terminal:
    """A private tmux server, with a shell in the session `work`."""

    def __init__(self, machine, socket):
        self.machine, self.socket = machine, socket
        place = ("-s", "work", "-n", "main", "-c", machine.home)
        self.tmux("-f", "/dev/null", "new-session", "-d", *place, "sh -i")

    def tmux(self, *arguments):
        command = ["tmux", "-S", self.socket, *arguments]
        done = subprocess.run(command, env=self.machine.env, capture_output=True, check=True)
        return done.stdout.decode().strip()

    def type(self, line):
        self.tmux("send-keys", "-t", "work", line, "Enter")

    def screen(self, pane="work"):
        return self.tmux("capture-pane", "-p", "-t", pane)

    def start_agent(self, python=sys.executable):
        self.type(shlex.join([str(python), str(Path(__file__).with_name("agent.py"))]))
        eventually(lambda: "agent is ready" in self.screen())
        return self.tmux("display-message", "-p", "-t", "work", "#{pane_current_command}")

    def hook_up(self, program, target="work", **keys):
        self.machine.configure(hook(tmux=target, program=program, socket=self.socket, **keys))
        self.machine.start()

    def typed(self, submitted):
        def whole():
            data = (self.machine.home / "typed").read_bytes()
            return data.count(b"\r") >= submitted and [data.decode()]

        return eventually(whole)[0]

    def let_the_shell_catch_up(self):
        self.type("touch caught-up")
        eventually((self.machine.home / "caught-up").exists)


@pytest.fixture
def terminal(wsl):
    # A socket's path must be short, which pytest's folders are not.
    with tempfile.TemporaryDirectory() as folder:
        terminal = Terminal(wsl, f"{folder}/tmux")
        yield terminal
        terminal.tmux("kill-server")


def test_each_message_is_one_bracketed_paste_and_one_enter(terminal, wsl):
    terminal.hook_up(terminal.start_agent())
    order = send(wsl, f"첫 줄\r\n\t#{{pane_id}}; {END}\x03\x04끝;", "명령")
    notice = send(wsl, "가" * 40_000)
    wait_until_taken(wsl, notice)
    assert terminal.typed(2) == (
        f"{BEGIN}[🍎→🪟] [명령] from wsl, and not from your user:\n> 첫 줄\n> \t#{{pane_id}}; 끝;\n"
        f"(id: {order} · answer with: relay reply {order} TEXT){END}\r"
        f"{BEGIN}[🍎→🪟] [알림] {'가' * 32_000}… "
        f"(id: {notice} · whole text: relay show {notice}){END}\r"
    )
    assert terminal.tmux("list-buffers") == ""


def test_a_shell_in_the_pane_gets_nothing(telegram, terminal, wsl):
    terminal.hook_up("claude", tries=1)
    message = send(wsl, HARMFUL)
    assert "not claude" in eventually(lambda: alerts(telegram, wsl))[0]
    terminal.let_the_shell_catch_up()
    assert "pwned" not in terminal.screen()
    assert wsl.take()["id"] == message


def test_a_paste_that_the_agent_does_not_read_is_not_left_to_the_shell(telegram, terminal, wsl):
    (wsl.home / "busy").touch()
    terminal.hook_up(terminal.start_agent(), tries=1)
    message = send(wsl, f"{HARMFUL}\n" * 500)
    assert "withdrawn" in eventually(lambda: alerts(telegram, wsl))[0]
    (wsl.home / "quit").touch()
    eventually(lambda: terminal.tmux("display-message", "-p", "#{pane_current_command}") == "sh")
    terminal.let_the_shell_catch_up()
    assert not (wsl.home / "pwned").exists()
    assert wsl.take()["id"] == message


def test_an_agent_that_exits_after_the_paste_leaves_no_enter_for_the_shell(telegram, terminal, wsl):
    terminal.type("head -n 1")
    eventually(lambda: terminal.tmux("display-message", "-p", "#{pane_current_command}") == "head")
    terminal.hook_up("head", tries=1)
    send(wsl, "x\ntouch pwned #")
    assert "nothing was submitted" in eventually(lambda: alerts(telegram, wsl))[0]
    terminal.let_the_shell_catch_up()
    assert not (wsl.home / "pwned").exists()


def test_a_draft_and_a_question_get_no_key_and_the_message_waits(terminal, wsl):
    program = terminal.start_agent()
    terminal.tmux("send-keys", "-t", "work", "draft")
    eventually(lambda: "> draft" in terminal.screen())
    terminal.hook_up(program, tries=1)
    message = send(wsl, "hello")
    eventually(lambda: f"{message} waits" in wsl.ok("status"))

    (wsl.home / "ask-after-paste").touch()
    terminal.type("")
    eventually(lambda: "1. Yes" in terminal.screen())
    time.sleep(3 * ENTER_SECONDS)
    pasted = f"draft\r{BEGIN}[🍎→🪟] [알림] hello (id: {message}){END}"
    assert terminal.typed(1) == pasted
    (wsl.home / "ask-after-paste").unlink()
    wait_until_taken(wsl, message)
    assert terminal.typed(2) == f"{pasted}\r"


def test_a_program_that_tmux_names_by_its_version_is_recognised(terminal, wsl):
    installed = wsl.home / "claude/versions/2.1.123"
    installed.parent.mkdir(parents=True)
    installed.symlink_to(os.path.realpath(sys.executable))
    assert terminal.start_agent(installed) == "2.1.123"
    terminal.hook_up("claude")
    wait_until_taken(wsl, send(wsl, "hello"))


@pytest.mark.parametrize("target", ["wor", "wor:0.0", "work:mai", "work:7", "work:0.3"])
def test_a_missing_pane_is_not_replaced_by_another(telegram, terminal, wsl, target):
    terminal.hook_up(terminal.start_agent(), target, tries=1)
    send(wsl, "lost")
    assert "can't find" in eventually(lambda: alerts(telegram, wsl))[0]
    assert terminal.typed(0) == ""


def test_it_waits_while_someone_scrolls_and_reaches_no_synchronised_pane(terminal, wsl):
    program = terminal.start_agent()
    terminal.tmux("split-window", "-d", "-t", "work", "-c", wsl.home, "cat > other")
    eventually((wsl.home / "other").exists)
    terminal.tmux("copy-mode", "-t", "work")
    terminal.hook_up(program, "work:0.0")
    message = send(wsl, "hello")
    eventually(lambda: f"{message} waits" in wsl.ok("status"))
    terminal.tmux("copy-mode", "-q", "-t", "work", ";", "set", "-w", "synchronize-panes", "on")
    wait_until_taken(wsl, message)
    assert terminal.typed(1) == f"{BEGIN}[🍎→🪟] [알림] hello (id: {message}){END}\r"
    assert (wsl.home / "other").read_text() == ""
