import json
import os
import signal
import subprocess
import sys
from functools import cache, partial
from pathlib import Path

import pytest

from tests.release.released import RELEASE, NoHistory, ReleasedMachine, release_folder


@cache
def _forker(commit):
    """It ends with the test process, which holds its input open."""
    return subprocess.Popen(
        [sys.executable, Path(__file__).with_name("forker.py")],
        cwd=release_folder(commit),
        env={"HOME": os.environ["HOME"], "LANG": "C.UTF-8"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )


class Fork:
    """As much of `subprocess.Popen` as a machine needs."""

    def __init__(self, commit, env, arguments, streams):
        self._commit, self._code = commit, None
        self.pid = self._ask("start", env, [*map(str, arguments)], [*map(str, streams)])
        self.kill = partial(self._signal, signal.SIGKILL)
        self.terminate = partial(self._signal, signal.SIGTERM)

    def poll(self, options=os.WNOHANG):
        if self._code is None:
            self._code = self._ask("wait", self.pid, options)
        return self._code

    def wait(self, timeout=None):
        return self.poll(0)

    def _signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def _ask(self, *request):
        forker = _forker(self._commit)
        try:
            forker.stdin.write(json.dumps(request).encode() + b"\n")
            forker.stdin.flush()
            return json.loads(forker.stdout.readline())
        except BaseException:
            # After a test's time limit, the next test would read the answer that was due.
            forker.kill()
            _forker.cache_clear()
            raise


class QuickReleasedMachine(ReleasedMachine):
    """`run` keeps the variables that the machine was made with."""

    def __init__(self, name, home, telegram, commit):
        super().__init__(name, home, telegram, commit)
        self.set(RELAY_MAILBOX__READ_SECONDS=0.25)
        self._commit, self._first_env = commit, dict(self.env)

    def run(self, *arguments, stdin=""):
        streams = [self.home / f"stream{number}" for number in range(3)]
        for stream, text in zip(streams, (stdin, "", ""), strict=True):
            stream.write_text(text)
        code = Fork(self._commit, self._first_env, arguments, streams).wait()
        out, err = (stream.read_text() for stream in streams[1:])
        return subprocess.CompletedProcess(arguments, code, out, err)

    def launch(self):
        streams = (os.devnull, self.daemon_output, self.daemon_output)
        self.daemon = Fork(self._commit, self.env, ["daemon"], streams)

    def take(self):
        return self.one("recv", "--json", "--wait", 60)


@pytest.fixture
def release(telegram, tmp_path):
    """Makes a machine that runs a released commit."""
    made = []

    def make(name, commit=RELEASE):
        try:
            made.append(QuickReleasedMachine(name, tmp_path / f"old-{name}", telegram, commit))
        except NoHistory as absent:
            pytest.skip(str(absent))
        return made[-1]

    yield make
    for machine in made:
        machine.kill()
        if machine.daemon_output.exists():
            print(f"--- the release on {machine.name} ---\n{machine.daemon_output.read_text()}")


@pytest.fixture
def released(release):
    """`wsl`, running the release."""
    return release("wsl")
