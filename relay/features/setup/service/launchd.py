"""A launchd agent, in the user's `gui` domain."""

import os
import re
import time
from pathlib import Path

from relay.errors import RelayError
from relay.features.setup.service import files
from relay.features.setup.service.manager import BY_HAND, Manager, ServiceState
from relay.features.setup.tools import ToolOutput, run_tool
from relay.store.files import make_private_folder

NOT_LOADED = "not loaded"
UNLOAD_SECONDS = 60
BOOTSTRAP_TRIES = 5
# "Input/output error" and "Operation already in progress", which follow a recent bootout.
_PASSING = (5, 37)


class Launchd(Manager):
    name = "launchd"

    @property
    def file(self) -> Path:
        return self.paths.home / f"Library/LaunchAgents/{files.LABEL}.plist"

    @property
    def own_log(self) -> str:
        return f"{files.startup_errors(self.paths)} and System Settings > General > Login Items"

    def render(self) -> str:
        return files.launchd_agent(self.environ)

    def state(self) -> ServiceState:
        shown = self._launchctl("print", self._target)
        if shown.code == 0:
            word = re.search(r"^\s*state = (.+)$", shown.text, re.MULTILINE)
            pid = re.search(r"^\s*pid = (\d+)$", shown.text, re.MULTILINE)
            return ServiceState(word[1] if word else "loaded", int(pid[1]) if pid else None)
        if (domain := self._launchctl("print", self._domain)).code != 0:
            raise RelayError(
                f"launchd has no desktop session for this user ({domain.complaint}). Log in on "
                f"the Mac's screen or by Screen Sharing, and run this again. {BY_HAND}"
            )
        return ServiceState(NOT_LOADED)

    def activate(self) -> None:
        self.stop()
        self.start()

    def start(self) -> None:
        # launchd makes no folder for a job's output, and does not start a job without it.
        make_private_folder(self.paths.state)
        make_private_folder(self.paths.log.parent)
        if self.state().word != NOT_LOADED:
            ran = self._launchctl("kickstart", self._target)
        else:
            self._launchctl("enable", self._target)
            ran = self._bootstrap()
        if ran.code != 0:
            raise self._failure("start", ran)

    def stop(self) -> None:
        # Its exit code tells little: it fails for a job that is not loaded, and can return early.
        ran = self._launchctl("bootout", self._target)
        give_up = time.monotonic() + UNLOAD_SECONDS
        while self._launchctl("print", self._target).code == 0:
            if time.monotonic() > give_up:
                raise self._failure("stop", ran)
            time.sleep(0.2)

    def remove(self) -> None:
        self.stop()
        self.file.unlink(missing_ok=True)

    def _bootstrap(self) -> ToolOutput:
        for tries in range(BOOTSTRAP_TRIES):
            time.sleep(tries / 2)
            ran = self._launchctl("bootstrap", self._domain, str(self.file))
            if ran.code not in _PASSING:
                break
        return ran

    @property
    def _domain(self) -> str:
        return f"gui/{os.getuid()}"

    @property
    def _target(self) -> str:
        return f"{self._domain}/{files.LABEL}"

    def _launchctl(self, *arguments: str) -> ToolOutput:
        return run_tool(self.environ, "launchctl", *arguments)
