"""Machines for tests: the real command line and real daemons, without the wait for imports."""

import io
import multiprocessing
import os
import subprocess
import sys
from contextlib import contextmanager, suppress

import apsw
import psutil

from relay.app import FEATURES
from relay.faces.cli import root
from relay.faces.cli.console import StreamConsole
from relay.faces.cli.session import Session
from relay.main import ROOT
from relay.runtime import Runtime
from relay.sandbox.machine import Machine, eventually
from tests.crashing import watch_fuse
from tests.migrated import fill_if_new

# Importing aiogram takes seconds, so daemons are forked from a process that has done it once.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["tests.preload"])


class QuickMachine(Machine):
    """`run` works inside the test's process. `shell` starts the real launcher."""

    def __init__(self, name, home, telegram):
        super().__init__(name, home, telegram)
        self.set(RELAY_MAILBOX__READ_SECONDS=0.25)
        self.env["TMUX_TMPDIR"] = str(home)  # No test may reach the tmux server of its user.
        self._rt = None

    shell = Machine.run

    def run(self, *arguments, stdin="", variables=None, **context):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        out, err = io.BytesIO(), io.BytesIO()
        rt = self._new_runtime(variables or {})
        console = StreamConsole(io.BytesIO(data), out, err)
        session = Session.begin(rt, console, cwd=self.home, variables=rt.environ, **context)
        try:
            code = root.run(ROOT, [str(argument) for argument in arguments], session)
        finally:
            rt.close()
        done = subprocess.CompletedProcess(
            arguments, code, out.getvalue().decode(), err.getvalue().decode()
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def _new_runtime(self, variables):
        return Runtime(FEATURES, self.env | variables)

    def fails(self, *arguments, stdin="", code=1):
        """Run a command that must fail, and return its error."""
        done = self.run(*arguments, stdin=stdin)
        assert done.returncode == code, done
        return done.stderr

    def take(self):
        """Wait for the next message, and take it."""
        return self.one("recv", "--json", "--wait", 60)

    def status_of(self, message_id):
        shown = self.one("show", message_id, "--json")
        return f"{shown['state']} {shown['detail']}"

    @property
    def rt(self):
        """A runtime on this machine's files. Its settings are read when first used."""
        if self._rt is None:
            self._rt = Runtime(FEATURES, self.env)
        return self._rt

    def launch(self):
        self.daemon = self.fork("daemon")

    @contextmanager
    def frozen(self):
        """Stop the daemon between two of its writes, so that others can still write."""
        daemon = psutil.Process(self.daemon.pid)
        with self.rt.db.transaction():
            daemon.suspend()
            eventually(lambda: daemon.status() == psutil.STATUS_STOPPED)
        yield
        with suppress(psutil.NoSuchProcess):
            daemon.resume()

    def fork(self, *arguments):
        """Start a command as a process of its own. It prints into `daemon_output`."""
        return Forked(self.env, self.home, self.daemon_output, [str(word) for word in arguments])

    def close(self):
        self.kill()
        if self._rt is not None:
            self._rt.close()
            self._rt = None


class Forked:
    """As much of `subprocess.Popen` as tests need."""

    def __init__(self, *arguments):
        arguments = (*arguments, fill_if_new in apsw.connection_hooks)
        self._process = FORKS.Process(target=_become_relay, args=arguments, daemon=True)
        self._process.start()
        self.pid = self._process.pid
        self.terminate, self.kill = self._process.terminate, self._process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=60):
        self._process.join(timeout)
        assert self.poll() is not None, "the process did not end"
        return self.poll()


def _become_relay(env, home, output, arguments, uses_template=False):
    from relay.launcher import main

    os.environ.clear()
    os.environ.update(env)
    os.chdir(home)
    descriptor = os.open(output, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    sys.argv = ["relay", *arguments]
    if uses_template:
        apsw.connection_hooks.append(fill_if_new)
    watch_fuse()
    main()
