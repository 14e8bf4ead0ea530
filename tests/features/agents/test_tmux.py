import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from relay.sandbox.machine import eventually
from tests.features.agents.hooking import alerts, hook, send, wait_until_taken

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
BEGIN, END = "\x1b[200~", "\x1b[201~"
HARMFUL = "x\ntouch pwned\n$(touch pwned)"


class Terminal:
    """A private tmux server, with a shell in the session `work`."""

    def __init__(self, machine, socket):
        self.machine, self.socket = machine, socket
        self.tmux("-f", "/dev/null", "new-session", "-d", "-s", "work", "-c", machine.home, "sh -i")

    def tmux(self, *arguments):
        command = ["tmux", "-S", self.socket, *arguments]
        done = subprocess.run(command, env=self.machine.env, capture_output=True, check=True)
        return done.stdout.decode().strip()

    def type(self, line):
        self.tmux("send-keys", "-t", "work", line, "Enter")

    def screen(self, pane="work"):
        return self.tmux("capture-pane", "-p", "-t", pane)

    def start_agent(self):
        self.type(shlex.join([sys.executable, str(Path(__file__).with_name("agent.py"))]))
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
    command = send(wsl, f"첫 줄\r\n\t#{{pane_id}}; {END}\x03\x04끝;", "명령")
    notice = send(wsl, "가" * 40_000)
    wait_until_taken(wsl, notice)
    assert terminal.typed(2) == (
        f"{BEGIN}[🍎→🪟] [명령] 첫 줄\n\t#{{pane_id}}; 끝; "
        f"(id: {command} · answer with: relay reply {command} TEXT){END}\r"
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


@pytest.mark.parametrize("target", ["elsewhere", "work:7", "work:0.3"])
def test_a_missing_pane_is_not_replaced_by_another(telegram, terminal, wsl, target):
    terminal.hook_up(terminal.start_agent(), target, tries=1)
    send(wsl, "lost")
    assert "can't find" in eventually(lambda: alerts(telegram, wsl))[0]
    assert terminal.typed(0) == ""


def test_it_waits_while_someone_scrolls_and_reaches_no_synchronised_pane(terminal, wsl):
    program = terminal.start_agent()
    terminal.tmux("split-window", "-d", "-t", "work", "-c", wsl.home, "cat > other")
    terminal.tmux("copy-mode", "-t", "work")
    terminal.hook_up(program)
    message = send(wsl, "hello")
    eventually(lambda: wsl.rt.db.value("SELECT claimed_by FROM untaken"))
    terminal.tmux("copy-mode", "-q", "-t", "work", ";", "set", "-w", "synchronize-panes", "on")
    wait_until_taken(wsl, message)
    assert terminal.typed(1) == f"{BEGIN}[🍎→🪟] [알림] hello (id: {message}){END}\r"
    assert (wsl.home / "other").read_text() == ""
