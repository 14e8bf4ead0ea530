"""Where relay keeps things."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from relay.frames import SOCKET_NAME, folder, home_folder


@dataclass(frozen=True)
class Paths:
    """The folders that an environment selects. They do not depend on any settings file."""

    home: Path
    config: Path
    state: Path

    @classmethod
    def of(cls, environ: Mapping[str, str]) -> "Paths":
        return cls(
            Path(home_folder(environ)),
            Path(folder("config", environ)),
            Path(folder("state", environ)),
        )

    @property
    def toml(self) -> Path:
        return self.config / "relay.toml"

    @property
    def env_file(self) -> Path:
        return self.config / ".env"

    @property
    def plugin_env_file(self) -> Path:
        return self.home / ".claude/channels/telegram/.env"

    @property
    def database(self) -> Path:
        return self.state / "relay.db"

    @property
    def socket(self) -> Path:
        return self.state / SOCKET_NAME

    @property
    def files(self) -> Path:
        """The files of messages, sent and received."""
        return self.state / "files"

    @property
    def locks(self) -> Path:
        return self.state / "locks"

    @property
    def daemon_lock(self) -> Path:
        return self.state / "daemon.lock"

    @property
    def log(self) -> Path:
        return self.state / "logs/relay.log"

    def resolve(self, path: Path) -> Path:
        """Read a path from the settings: `~` is the home, and a relative one starts at `config`."""
        if path.parts[:1] in (("~",), ("$HOME",), ("${HOME}",)):
            return self.home.joinpath(*path.parts[1:])
        return self.config / path

    def abbreviate(self, path: Path) -> str:
        """Write a path under the home with `~`."""
        return str("~" / path.relative_to(self.home) if path.is_relative_to(self.home) else path)


def locating_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that another process needs to find the same folders."""
    paths = Paths.of(environ)
    if environ.get("RELAY_HOME"):
        return {"RELAY_HOME": str(paths.state.parent)}
    bases = {"XDG_CONFIG_HOME": paths.config.parent, "XDG_STATE_HOME": paths.state.parent}
    return {name: str(base) for name, base in bases.items() if environ.get(name)}
