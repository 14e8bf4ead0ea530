"""A real daemon and a real holder, with a stand-in for the program."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from relay.features.agents import store
from relay.features.backups.model import stored_in
from relay.sandbox.machine import eventually
from relay.system.processes import Process
from tests.features.agents.standin import roster, wait_for_activity

PROGRAM = [sys.executable, "-IS", str(Path(__file__).with_name("program.py"))]


class Docs:
    """The agent wsl/docs."""

    def __init__(self, wsl, telegram):
        self.wsl, self.telegram, self.folder = wsl, telegram, wsl.home / "docs"
        self.folder.mkdir()

    def configure(self, brand="Unknown", autostart=True):
        keys = {"command": [*PROGRAM, brand], "protocol": "acp", "autostart": autostart}
        keys |= {"device": "wsl", "folder": "~/docs"}
        self.wsl.configure(
            "[agents.docs]\n" + "".join(f"{k}={json.dumps(v)}\n" for k, v in keys.items())
        )
        self.wsl.start()

    def say(self, text):
        """Write as the owner, and return the order's id."""
        self.telegram.say("wsl", f"wsl/docs: {text}")
        sql = "SELECT id FROM messages WHERE text = ?"
        return eventually(lambda: self.wsl.rt.db.value(sql, (text,)))

    def result(self, text):
        return self.wsl.ok("wait", self.say(text), "--wait", 60)

    def work(self, text, word="work"):
        """Give an order, and return it with the command that it runs."""
        (self.folder / "child").unlink(missing_ok=True)
        return self.say(f"{text} do:{word}"), self.process("child")

    def process(self, name):
        file = self.folder / name
        return Process.find(int(eventually(lambda: file.exists() and file.read_text())))

    def approval(self, text):
        """Wait for the question about a call. The order's card may show that call too."""

        def found():
            posts = self.telegram.messages("wsl")
            return [post for post in posts if "Allow" in post.buttons and text in post.words]

        return eventually(found)[-1]

    def finish(self):
        (self.folder / "go").touch()

    def heard(self, text):
        """Return the conversation of each prompt that had this text."""
        rows = map(json.loads, (self.folder / "heard").read_text().splitlines())
        return [session for session, prompt in rows if text in prompt]

    @property
    def agent(self):
        return store.get(self.wsl.rt, "docs")


@pytest.fixture
def docs(wsl, telegram):
    yield Docs(wsl, telegram)
    wsl.kill()
    wsl.run("agent", "quit", "docs")
    print(wsl.run("agent", "watch", "docs").stdout)


def test_a_turn_and_its_approval_outlive_the_daemon_and_all_ends_with_a_quit(docs, wsl, telegram):
    docs.configure()
    first, _ = docs.work("build", "chatter")
    eventually(lambda: (turn := docs.agent.standing.turn) and turn.trail.count)
    eventually(lambda: (so_far := docs.agent.standing.turn.trail).words and so_far.plan.todos)
    trail = docs.agent.standing.turn.trail
    assert (trail.steps[0].what, trail.words) == ("make", "Let me see.")
    assert trail.plan.todos[0].text == "Build it"
    later = docs.say("and then do:edit")  # A second prompt would cancel the first.
    eventually(lambda: not docs.agent.standing.turn.takes_additions)
    wsl.kill()
    docs.finish()
    wsl.start()
    assert wsl.ok("wait", first, "--wait", 60) == "It is built."
    assert len(docs.heard("build")) == 1
    assert wsl.one("agents", "--json")["usage"]["context"] == 25

    asked = docs.approval("+new")
    assert list(asked.buttons) == ["Allow", "Deny"]  # Its `allow_always` may be saved for good.
    wsl.kill()
    wsl.start()
    eventually(lambda: telegram.tap("wsl", asked, "Allow") and not docs.agent.standing.waits)
    assert wsl.ok("wait", later, "--wait", 60) == "You chose id-of-allow_once."

    cut, child = docs.work("again")
    holder, program = docs.agent.seat.process, docs.process("pid")
    assert psutil.Process(holder.pid).memory_info().rss < 15 << 20
    assert os.getsid(holder.pid) == holder.pid
    (folder,) = (wsl.paths.state / "acp").iterdir()
    assert not any(each.stat().st_mode & 0o077 for each in (folder, *folder.iterdir()))
    assert len(list(folder.glob("*.log"))) == 2
    assert folder.parent not in stored_in(wsl.paths)
    assert "has quit" in wsl.ok("agent", "quit", "docs")
    assert not any(each.is_alive() for each in (holder, program, child))
    assert "it was quit" in wait_for_activity(wsl, cut, "stalled")
    shown = wsl.ok("agent", "watch", "docs")
    for part in ("│ again do:work", "● run make", "It is built.", "? It waits for", "has ended"):
        assert part in shown


def test_additions_stops_denials_and_commands(docs, wsl, telegram):
    docs.configure("OpenCode")
    order, _ = docs.work("build")
    docs.say("but mind the cat")
    eventually(lambda: (turn := docs.agent.standing.turn) and turn.additions)
    docs.finish()
    assert wsl.ok("wait", order, "--wait", 60) == "It is built."
    assert len(docs.heard("mind the cat")) == 1

    docs.result("start it do:serve")
    earlier = docs.process("server")
    order, child = docs.work("endless", "serve")
    server, orphan, helper = map(docs.process, ("server", "orphan", "helper"))
    wsl.ok("stop", order)
    eventually(lambda: not store.live_runs(wsl.rt))
    assert not any(each.is_alive() for each in (child, server, orphan))
    assert all(each.is_alive() for each in (earlier, helper))
    assert "has been stopped" in docs.result("what now?")

    order = docs.say("change it do:edit")
    telegram.say("wsl", "not on Mondays", reply_to=docs.approval("+new").id)
    assert "They say: not on Mondays" in wsl.ok("wait", order, "--wait", 60)

    assert "big" in docs.result("/model big")
    assert docs.result("/review main") == "I read 1 lines: /review main"
    assert "cleared" in docs.result("/clear")
    assert "no /nonesuch" in wsl.run("wait", docs.say("/nonesuch"), "--wait", 60).stdout
    docs.result("afresh")
    assert docs.heard("afresh") == [docs.agent.seat.conversation] != docs.heard("build")
    assert not docs.heard("/nonesuch") + docs.heard("/model") + docs.heard("/clear")


def test_a_killed_program_or_holder_leaves_nothing_and_the_order_goes_on(docs, wsl):
    docs.configure()
    for victim in ("program", "holder"):
        order, child = docs.work(victim)
        program, (conversation,) = docs.process("pid"), docs.heard(victim)
        os.kill((program if victim == "program" else docs.agent.seat.process).pid, signal.SIGKILL)
        eventually(lambda: len(docs.heard(victim)) == 2)  # noqa: B023
        assert not (child.is_alive())
        assert not (program.is_alive())
        docs.finish()
        assert wsl.ok("wait", order, "--wait", 60) == "It is built."
        assert docs.heard(victim) == [conversation] * 2
        assert "an old step" not in str(store.last_run(wsl.rt, order).trail)


def test_each_fault_gets_a_clear_error_and_loses_no_order(docs, wsl):
    (docs.folder / "logged-out").touch()
    docs.configure(autostart=False)
    waiting = wsl.ok("send", "macbook", "wsl/docs", "명령", "try do:pretend")
    assert "Authentication required. Run" in wsl.fails("agent", "start", "docs")
    (docs.folder / "logged-out").unlink()
    assert "relay agent watch docs" in wsl.ok("agent", "start", "docs")
    assert "the request is bad" in wait_for_activity(wsl, waiting, "stalled")

    for word, error in [("garble", "not valid JSON"), ("flood", "flooded"), ("spam", "flooded")]:
        assert error in wait_for_activity(wsl, docs.say(f"do:{word}"), "stalled")
        eventually(lambda: roster(wsl) == {"wsl/docs": "gone"})
        (docs.folder / f".{docs.agent.seat.conversation}").unlink()
        wsl.ok("agent", "start", "docs", "--resume")
    assert "Slow down" in wait_for_activity(wsl, docs.say("do:limit"), "limited")


def test_a_known_program_needs_no_entry_and_joins_once_a_daemon_runs(docs, wsl):
    (programs := wsl.home / "bin").mkdir()
    scripts = {
        "opencode": f"echo $* $OPENCODE_SERVER_PASSWORD $SCOPE >given; exec {' '.join(PROGRAM)} x",
        "systemd-run": '[ "$1" = --version ] || { export SCOPE=$2; shift 3; exec "$@"; }',
    }
    for name, script in scripts.items():
        (programs / name).write_text(f"#!/bin/sh\n{script}")
        (programs / name).chmod(0o755)
    wsl.env |= {"PATH": f"{programs}:/usr/bin:/bin", "INVOCATION_ID": "1"}
    wsl.configure('projects = ["~"]')
    late = wsl.fails("agent", "start", "docs", "--program", "opencode", "--wait", 0.3)
    assert "once relay's daemon runs" in late
    wsl.start()
    eventually(lambda: roster(wsl) == {"wsl/docs": "idle"})
    assert wsl.one("agents", "--json")["engine"] == "opencode"
    argument, password, scope = (docs.folder / "given").read_text().split()
    assert (argument, len(password), scope) == ("acp", 43, "--scope")
    assert "run this on macbook" in wsl.fails("agent", "watch", "macbook/docs")
    assert "Did you mean docs?" in wsl.fails("agent", "watch", "dosc")


@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
def test_an_agent_with_a_terminal_is_watched_in_tmux(wsl):
    wsl.configure('[agents.plain]\ndevice = "wsl"\ncommand = ["sleep", "99"]')

    def tmux(*words):
        return subprocess.run(["tmux", *words], env=wsl.env, capture_output=True).stdout

    with tempfile.TemporaryDirectory() as short:
        wsl.env |= {"TMUX_TMPDIR": short, "TERM": "xterm"}
        tmux("new-session", "-d", "-s", "relay-plain", "sleep", "99")
        ours, its = os.openpty()
        watcher = wsl.spawn("agent", "watch", "wsl/plain", stdin=its, stdout=its, stderr=its)
        try:
            eventually(lambda: b"relay-plain" in tmux("list-clients"))
        finally:
            tmux("kill-server")
            watcher.wait()
            os.close(ours)
            os.close(its)
