"""A machine of the run: it has its own clock, and its callers can be made to wait."""

import math
import os
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path

import relay
from relay.app import FEATURES
from relay.errors import StoreError
from relay.runtime import Runtime
from relay.sandbox.machine import eventually
from relay.system.health import ask_health
from tests.crashing import Fuse
from tests.faults import clocks, sabotage
from tests.machines import FORKS, Forked, QuickMachine, _become_relay

# Launchers and the fork server must import this very tree, whichever one is installed.
TREE = str(Path(relay.__file__).parent.parent)
TOPIC = "errand"
_TOPIC_FILE = 'from = ["*"]\nto = ["*"]\n[versions.1.schema]\ntype = "object"\n'
_CALL_SECONDS = 150


def agent_on(name):
    return f"clerk_{name}"


class Device(QuickMachine):
    def __init__(self, name, folder, telegram, *, sabotaged):
        super().__init__(name, folder / name, telegram)
        self.env |= {"PYTHONPATH": TREE, clocks.VARIABLE: f"{name}:{folder / 'clocks'}"}
        self.set(
            RELAY_MAILBOX__READ_SECONDS=1,
            RELAY_MAILBOX__CHECK_SECONDS=1,
            RELAY_HISTORY_DAYS=3650,
        )
        homes = "".join(f'{agent_on(other)} = "{other}"\n' for other in clocks.NAMES)
        self.configure(f"[agents]\n{homes}")
        (self.paths.config / "topics").mkdir()
        (self.paths.config / "topics" / f"{TOPIC}.toml").write_text(_TOPIC_FILE)
        self.inbox = self.paths.state / "agents" / agent_on(name) / "inbox"
        self.fuse = Fuse(self)
        # Held while the disk is full, and while the fuse, which needs room, is lit.
        self.disk_lock = threading.Lock()
        self.launched_at = self.full_until = -math.inf
        self._sabotaged = sabotaged
        self._turn = threading.Condition()
        self._paused, self._calls = False, 0

    def launch(self):
        self.launched_at = time.monotonic()
        self.daemon = _Daemon(self._sabotaged, self.env, self.home, self.daemon_output, ["daemon"])

    def call(self, *arguments, stdin="", launcher=False):
        """Run a command as an agent would. Return its outcome, and when it began and ended."""
        with self._turn:
            self._turn.wait_for(lambda: not self._paused)
            self._calls += 1
        try:
            began = clocks.true_time()
            done = (self._launch_call if launcher else self._call_here)(arguments, stdin)
            return done, began, clocks.true_time()
        finally:
            with self._turn:
                self._calls -= 1

    @contextmanager
    def paused(self):
        """Let no new call begin."""
        self._paused = True
        try:
            yield
        finally:
            with self._turn:
                self._paused = False
                self._turn.notify_all()

    def is_idle(self):
        with self._turn:
            return not self._calls

    def query(self, sql, *parameters):
        """Look into the store. The connection is not kept, since it would keep SQLite's log."""
        with closing(Runtime(FEATURES, self.env)) as rt:
            return rt.db.all(sql, parameters)

    def peek(self, sql, *parameters):
        """Return one value from the store, or None if there is none or it cannot be read now."""
        try:
            rows = self.query(sql, *parameters)
        except StoreError:
            return None
        return next(iter(rows[0].values())) if rows else None

    def lane_from(self, peer):
        return self.peek("SELECT lane FROM peers WHERE name = ?", peer)

    def knows_the_time(self):
        offset = self.peek("SELECT value FROM facts WHERE key = 'telegram.clock_offset'")
        return abs(float(offset or 0) + clocks.skew_of(self.name)) < 3

    def is_running(self):
        return self.daemon is not None and self.daemon.poll() is None

    def health(self):
        return ask_health(self.paths.state)

    def signal(self, number):
        os.kill(self.daemon.pid, number)

    def _call_here(self, arguments, stdin):
        with clocks.on_machine(self.name):
            try:
                return self.run(*arguments, stdin=stdin)
            except AssertionError as traceback:
                return subprocess.CompletedProcess(arguments, 1, "", str(traceback))

    def _launch_call(self, arguments, stdin):
        return subprocess.run(
            [sys.executable, "-m", "tests.faults.launcher", *map(str, arguments)],
            input=stdin,
            env=self.env,
            cwd=self.home,
            capture_output=True,
            encoding="utf-8",
            timeout=_CALL_SECONDS,
        )


class _Daemon(Forked):
    # The fork server reports an exit once, so two threads must not both read that report.
    _asking = threading.Lock()

    def __init__(self, *arguments):
        self._process = FORKS.Process(target=_become_daemon, args=arguments, daemon=True)
        with self._asking:
            self._process.start()
        self.pid = self._process.pid
        self.terminate, self.kill = self._process.terminate, self._process.kill

    def poll(self):
        with self._asking:
            return super().poll()

    def wait(self, timeout=60):
        eventually(lambda: self.poll() is not None, timeout)
        return self.poll()


def _become_daemon(sabotaged, env, *rest):
    clocks.join(env)
    if sabotaged:
        sabotage.acknowledge_before_committing()
    _become_relay(env, *rest)
