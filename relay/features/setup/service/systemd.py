"""A systemd user unit."""

from pathlib import Path

from relay.errors import RelayError
from relay.features.setup import wsl
from relay.features.setup.service import files
from relay.features.setup.service.manager import BY_HAND, Manager, ServiceState
from relay.features.setup.tools import ToolOutput, run_tool


class Systemd(Manager):
    name = "systemd"

    @property
    def file(self) -> Path:
        # XDG_CONFIG_HOME is ignored, since the user's systemd rarely has the shell's variables.
        return self.paths.home / ".config/systemd/user" / files.UNIT

    @property
    def own_log(self) -> str:
        return "`journalctl --user -u relay`"

    def render(self) -> str:
        return files.systemd_unit(self.environ)

    def state(self) -> ServiceState:
        shown = self._systemctl("show", files.UNIT, "--property=ActiveState,MainPID")
        if shown.code != 0:
            step = (
                "Log in as this user, not through su or sudo, or run "
                "`sudo loginctl enable-linger $USER` and set XDG_RUNTIME_DIR=/run/user/$(id -u)."
            )
            raise RelayError(
                f"systemd's user manager cannot be reached ({shown.complaint}). "
                f"{wsl.SWITCH_ON_SYSTEMD if wsl.is_wsl(self.environ) else step} {BY_HAND}"
            )
        facts = dict(line.partition("=")[::2] for line in shown.text.splitlines())
        pid = facts.get("MainPID", "")
        return ServiceState(
            facts.get("ActiveState", "unknown"), (pid.isdigit() and int(pid)) or None
        )

    def activate(self) -> None:
        self._do("load", "daemon-reload")
        # By path, so that a systemd that looks in another folder links to it.
        self._do("enable", "enable", str(self.file))
        self._do("start", "restart", files.UNIT)

    def start(self) -> None:
        self._do("start", "start", files.UNIT)

    def stop(self) -> None:
        self._do("stop", "stop", files.UNIT)

    def remove(self) -> None:
        # With no manager to ask, nothing runs, and the files must go all the same.
        if self._systemctl("disable", "--now", files.UNIT).code != 0:
            (self.file.parent / "default.target.wants" / files.UNIT).unlink(missing_ok=True)
        self.file.unlink(missing_ok=True)
        self._systemctl("daemon-reload")

    def _do(self, verb: str, *arguments: str) -> None:
        if (ran := self._systemctl(*arguments)).code != 0:
            raise self._failure(verb, ran)

    def _systemctl(self, *arguments: str) -> ToolOutput:
        return run_tool(self.environ, "systemctl", "--user", *arguments)
