"""A key from the chat reaches only the screen that the owner saw, in a real tmux."""

import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from relay.sandbox.machine import eventually
from tests.features.agents.standin import StandIn
from tests.features.questions.asking import acquaint, card, tap

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
MENU = shlex.join([sys.executable, str(Path(__file__).with_name("menu.py"))])
DOWN, ENTER = b"\x1b[B ", b"\r "


class Desk:
    """A private tmux server. It is a child of the test, which may so speak for its programs."""

    def __init__(self, machine):
        self.machine, self.home = machine, machine.home
        self.server = subprocess.Popen(["tmux", "-D", "-f", "/dev/null"], env=machine.env)
        eventually(lambda: list(Path(machine.env["TMUX_TMPDIR"]).glob("*/default")))
        self.draw("Pick a model\n> Small\n  Large")

    def tmux(self, *arguments):
        done = subprocess.run(["tmux", "-u", *arguments], env=self.machine.env, capture_output=True)
        return done.stdout.decode()

    def draw(self, picture):
        (self.home / "next").write_text(picture)
        (self.home / "next").replace(self.home / "picture")

    def wait_for(self, text):
        eventually(lambda: text in self.tmux("capture-pane", "-p"))

    def open_agent(self):
        """Start the menu from a shell, as the program of the agent `api`."""
        self.tmux("new-session", "-d", "-x", "40", "-c", str(self.home), "sh -i")
        self.tmux("send-keys", MENU, "Enter")
        self.wait_for("0 keys")
        agent = StandIn(self.machine, "api")
        shell = psutil.Process(int(self.tmux("display", "-p", "#{pane_pid}")))
        # It ends with the server. Until then `kill` would wait for the shell to collect it.
        idle, [menu] = agent.process, shell.children()
        agent.process = SimpleNamespace(pid=menu.pid, kill=idle.kill, wait=idle.wait)
        agent.variables["CLAUDE_PID"] = str(agent.process.pid)
        self.agent = agent
        return agent.join()

    @property
    def keys(self):
        return (self.home / "keys").read_bytes()


@pytest.fixture
def desk(wsl):
    with tempfile.TemporaryDirectory() as short:
        wsl.env["TMUX_TMPDIR"] = short
        desk = Desk(wsl)
        yield desk
        if agent := getattr(desk, "agent", None):
            agent.kill()
        wsl.kill()
        desk.tmux("kill-server")
        desk.server.wait()


def becomes(telegram, bot, post, words):
    return eventually(lambda: words in (now := telegram.message(bot, post.id)).text and now)


def test_a_wait_comes_to_its_order_and_follows_its_keys(desk, macbook, wsl, telegram):
    acquaint(wsl, macbook)
    api = desk.open_agent()
    typed = telegram.say("macbook", "wsl/api: go")
    api.begin()
    api.tell("session.state", status="waiting")
    first = card(telegram, "macbook", "wsl/api waits at its keyboard")
    assert (first.reply_to, first.marked("pre")) == (
        typed,
        ["Pick a model\n> Small\n  Large\n0 keys"],
    )
    assert list(first.buttons) == ["↑", "↓", "←", "→", "Esc", "Enter"]
    wsl.kill()
    wsl.start()
    telegram.tap("macbook", first, "↓")
    becomes(telegram, "macbook", first, "1 keys")
    telegram.tap("macbook", first, data=first.buttons["Enter"])
    now = becomes(telegram, "macbook", first, "No key was sent")
    telegram.tap("macbook", now, "Enter")
    becomes(telegram, "macbook", first, "2 keys")
    assert desk.keys == DOWN + ENTER
    api.tell("session.state", status="busy")
    assert not becomes(telegram, "macbook", first, "no longer waits").buttons
    assert not telegram.find("wsl", "keyboard")


def test_no_key_reaches_another_screen_a_permission_prompt_or_a_shell(desk, wsl, telegram):
    token = telegram.bots["wsl"].token
    desk.draw(f"Log in with {token}")
    wsl.start()
    api = desk.open_agent()
    telegram.say("wsl", "/screen")
    post = card(telegram, "wsl", "wsl/api's screen")
    assert token[-12:] not in post.text.replace("\n", "")
    enter = post.buttons["Enter"]
    for forged in (enter.replace("Enter", "C-c"), enter + " ; kill-server", "key:"):
        assert "nothing was done" in tap(telegram, "wsl", post, data=forged)

    desk.draw("Delete everything?")
    desk.wait_for("Delete")
    telegram.tap("wsl", post, "Enter")
    post = becomes(telegram, "wsl", post, "Delete everything?")
    assert "No key was sent" in post.text

    # The screen is the same, and only the program has said that it asks for permission.
    asking = api.ask("Bash", command="rm -rf ~")
    telegram.tap("wsl", post, "Enter")
    assert not becomes(telegram, "wsl", post, "asks for permission").buttons
    asking.close()
    desk.draw("Do you want to proceed?\n❯ 1. Yes")
    desk.wait_for("proceed")
    telegram.say("wsl", "/screen wsl/api")
    assert not eventually(lambda: telegram.find("wsl", "proceed?")).buttons

    desk.draw("Delete everything?")
    desk.wait_for("Delete")
    psutil.Process(api.process.pid).suspend()
    eventually(lambda: desk.tmux("display", "-p", "#{pane_current_command}").strip() == "sh")
    telegram.tap("wsl", post, data=post.buttons["Enter"])
    becomes(telegram, "wsl", post, "has no screen to show")
    assert desk.keys == b""


def test_a_start_that_stops_at_a_prompt_shows_it_where_it_was_asked_for(
    desk, macbook, wsl, telegram
):
    (wsl.home / "claude").write_text(f"#!/bin/sh\nexec {MENU}\n")
    (wsl.home / "claude").chmod(0o755)
    wsl.configure('[agents.new]\ndevice = "wsl"\ncommand = ["~/claude"]\n')
    wsl.ok("agent", "install", "claude")
    acquaint(macbook, wsl)
    macbook.fails("agent", "start", "wsl/new", "--wait", 1)
    post = card(telegram, "macbook", "wsl/new waits at its keyboard")
    telegram.tap("macbook", becomes(telegram, "macbook", post, "0 keys"), "Enter")
    becomes(telegram, "macbook", post, "1 keys")
    (wsl.home / "quit").touch()
    assert not becomes(telegram, "macbook", post, "no longer waits").buttons
