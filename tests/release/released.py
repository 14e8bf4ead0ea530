"""The released relay, taken from this repository's history and run on this venv's libraries."""

import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from relay.sandbox.machine import Machine

RELEASE = "7acbbb27fc68c053bc1c03b80a45e98e5273cd28"
# Only its stored data is still promised.
FIRST_RELEASE = "eca31a545fc8ae3a3b43fab6fd3f58db617e15c6"
TOP = Path(__file__).parents[2]
# Python looks in a script's own folder first, so this finds the release and not the checkout.
_SCRIPT = "from relay.launcher import main\n\nmain()\n"


class NoHistory(Exception):
    """This copy of the repository does not hold the release."""


@cache
def release_folder(commit=RELEASE):
    """Return the release's tree, which is unpacked under `.venv` the first time."""
    folder = TOP / ".venv" / f"release-{commit[:7]}"
    if not folder.exists():
        try:
            command = ["git", "-C", TOP, "archive", commit, "relay", "deploy", "config"]
            archive = subprocess.run(command, capture_output=True, check=True).stdout
        except (OSError, subprocess.CalledProcessError):
            raise NoHistory(
                f"git cannot find the release, {commit[:7]}. Run `git fetch --unshallow`."
            ) from None
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (tree := Path(scratch, "tree")).mkdir()
            subprocess.run(["tar", "-xf", "-", "-C", tree], input=archive, check=True)
            (tree / "run.py").write_text(_SCRIPT)
            with suppress(OSError):  # Another test process may have got there first.
                tree.rename(folder)
    return folder


def ask_release(code, env):
    """Run Python code that imports the release, and return what it printed."""
    command = [sys.executable, "-c", code]
    options = {"cwd": release_folder(), "env": env, "text": True}
    return subprocess.check_output(command, **options)


class ReleasedMachine(Machine):
    """A machine whose commands and daemon are the release's."""

    def __init__(self, name, home, telegram, commit=RELEASE):
        self.program = sys.executable, str(release_folder(commit) / "run.py")
        super().__init__(name, home, telegram)
