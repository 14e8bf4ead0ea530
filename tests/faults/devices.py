"""A machine of the run: it has its own clock, and its callers can be made to wait."""

import math
import os
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path

import apsw

import relay
from relay.errors import StoreError
from relay.sandbox.machine import Machine, eventually
from relay.system.health import ask_health
from tests.crashing import Fuse
from tests.faults import clocks, sabotage
from tests.machines import FORKS, Forked, QuickMachine, _become_relay
from tests.release.released import release_folder

# Launchers and the fork server must import this very tree, whichever one is installed.
TREE = str(Path(relay.__file__).parent.parent)
TOPIC = "errand"
_TOPIC_FILE = 'from = ["*"]\nto = ["*"]\n[versions.1.schema]\ntype = "object"\n'
_CALL_SECONDS = 150


def agent_on(name):
    return f"clerk_{name}"


class Device(QuickMachine):
    """While it `is_released`, its commands and its daemon are the release's."""

    program = (sys.executable, "-m", "tests.faults.launcher")

    def __init__(self, name, folder, telegram, *, is_released, sabotaged):
        super().__init__(name, folder / name, telegram)
        self.is_released, self._settings = is_released, None
        self.env |= {
            "PYTHONPATH": os.pathsep.join([str(release_folder())] * is_released + [TREE]),
            # relay tries to start an agent that has died, and must find no real program.
            "PATH": str(folder / "no programs"),
            clocks.VARIABLE: f"{name}:{folder / 'clocks'}",
        }
        self.set(
            RELAY_MAILBOX__READ_SECONDS=1,
            RELAY_MAILBOX__CHECK_SECONDS=1,
            RELAY_HISTORY_DAYS=3650,
        )
        self._write_settings()
        (self.paths.config / "topics").mkdir()
        (self.paths.config / "topics" / f"{TOPIC}.toml").write_text(_TOPIC_FILE)
        self.inbox = self.paths.state / "agents" / agent_on(name) / "inbox"
        self.fuse = Fuse(self)
        # Held while the disk is full, and while the fuse, which needs room, is lit.
        self.disk_lock = threading.Lock()
        self.launched_at = self.full_until = -math.inf
        self._sabotaged = sabotaged
        self._turn = threading.Condition()
        self._paused, self._calls = None, Counter()
        # Held while the store's files are out of place, when a look would make new ones.
        self.store_lock = threading.RLock()

    def launch(self):
        self.launched_at = time.monotonic()
        if self.is_released:
            Machine.launch(self)
        else:
            arguments = self.env, self.home, self.daemon_output, ["daemon"]
            self.daemon = _Daemon(self._sabotaged, *arguments)

    def upgrade(self):
        self.is_released, self.env["PYTHONPATH"] = False, TREE
        self._write_settings()

    def _write_settings(self):
        homes = "".join(f'{agent_on(other)} = "{other}"\n' for other in clocks.NAMES)
        if not self.is_released:
            heirs = [f"{other}/api" for other in clocks.NAMES if other != self.name]
            homes += f'api = {{ device = "{self.name}", fallback = {heirs} }}\n'
        self.configure(f'[agents]\n{homes}[devices.pi]\nemoji = "🥧"\n')

    def call(self, *arguments, stdin="", launcher=False, variables=None):
        """Run a command. Return its outcome, and when it began and ended.

        Those with `variables` are made inside an agent.
        """
        with self.admitted(is_agent=bool(variables)):
            began = clocks.true_time()
            if launcher or self.is_released:
                done = self._launch_call(arguments, stdin)
            else:
                done = self._call_here(arguments, stdin, variables)
            return done, began, clocks.true_time()

    @contextmanager
    def admitted(self, *, is_agent=True):
        """Wait out a pause, and then count as a call that is under way."""
        waits = ("all",) if is_agent else ("all", "callers")
        with self._turn:
            self._turn.wait_for(lambda: self._paused not in waits or self._is_pausing())
            self._calls.update(waits)
        try:
            yield
        finally:
            with self._turn:
                self._calls.subtract(waits)

    @contextmanager
    def paused(self, who="all"):
        """Let no other thread begin a call. With "callers", agents go on."""
        self._paused, self._pauser = who, threading.current_thread()
        try:
            yield
        finally:
            with self._turn:
                self._paused = None
                self._turn.notify_all()

    def _is_pausing(self):
        return self._pauser is threading.current_thread()

    def is_idle(self):
        with self._turn:
            return not self._calls[self._paused or "all"]

    def query(self, sql, *parameters):
        """Look into the store. The connection is not kept, since it would keep SQLite's log."""
        try:
            with self.store_lock, closing(self._connect()) as db:
                rows = db.execute(sql, parameters)
                return [dict(zip(_columns(rows), row, strict=True)) for row in rows]
        except apsw.Error as error:
            raise StoreError(str(error)) from None

    def _connect(self):
        """relay's own way in would migrate the release's database."""
        db = apsw.Connection(str(self.paths.database), apsw.SQLITE_OPEN_READWRITE)
        db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        return db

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

    def _new_runtime(self, variables):
        """The settings never change, and loading them is two thirds of a send's cost."""
        rt = super()._new_runtime(variables)
        self._settings = self._settings or rt.settings
        rt.adopt(self._settings)
        return rt

    def _call_here(self, arguments, stdin, variables):
        with clocks.on_machine(self.name):
            try:
                return self.run(*arguments, stdin=stdin, variables=variables)
            except AssertionError as traceback:
                return subprocess.CompletedProcess(arguments, 1, "", str(traceback))

    def _launch_call(self, arguments, stdin):
        return subprocess.run(
            [*self.program, *map(str, arguments)],
            input=stdin,
            env=self.env,
            cwd=self.home,
            capture_output=True,
            encoding="utf-8",
            timeout=_CALL_SECONDS,
        )


def _columns(cursor):
    return (name for name, _ in cursor.get_description())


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
