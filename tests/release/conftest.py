import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.release.released import RELEASE, NoHistory, ReleasedMachine, release_folder


class QuickReleasedMachine(ReleasedMachine):
    def __init__(self, name, home, telegram, commit):
        super().__init__(name, home, telegram, commit)
        self.set(RELAY_MAILBOX__READ_SECONDS=0.1)
        self._forker = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("forker.py")],
            cwd=release_folder(commit),
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def run(self, *arguments, stdin=""):
        (self.home / "stream0").write_text(stdin)
        self._forker.stdin.write(json.dumps(list(map(str, arguments))).encode() + b"\n")
        self._forker.stdin.flush()
        code = int(self._forker.stdout.readline())
        out, err = ((self.home / f"stream{number}").read_text() for number in (1, 2))
        return subprocess.CompletedProcess(arguments, code, out, err)

    def take(self):
        return self.one("recv", "--json", "--wait", 60)

    def close(self):
        self.kill()
        self._forker.communicate(timeout=90)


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
        machine.close()
        if machine.daemon_output.exists():
            print(f"--- the release on {machine.name} ---\n{machine.daemon_output.read_text()}")


@pytest.fixture
def released(release):
    """`wsl`, running the release."""
    return release("wsl")
