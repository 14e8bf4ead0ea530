"""What launchd and systemd have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from relay.errors import RelayError
from relay.features.setup.tools import ToolOutput
from relay.settings.paths import Paths

BY_HAND = "Meanwhile `relay daemon` runs it in a terminal."


@dataclass(frozen=True)
class ServiceState:
    """`word` is the manager's own, and `pid` is set while a process runs."""

    word: str
    pid: int | None = None


class Manager(ABC):
    """Every step may be repeated: stopping a stopped service is no error."""

    name: str

    def __init__(self, environ: Mapping[str, str]) -> None:
        self.environ, self.paths = environ, Paths.of(environ)

    @property
    @abstractmethod
    def file(self) -> Path:
        """Where the service's file is, once it is installed."""

    @abstractmethod
    def render(self) -> str:
        """Return what that file should hold."""

    @abstractmethod
    def state(self) -> ServiceState:
        """Ask about the service, or raise an error that says why the manager cannot be used."""

    @abstractmethod
    def activate(self) -> None:
        """Run the file as it now is, in place of any older one, and at every login."""

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None: ...

    @abstractmethod
    def remove(self) -> None:
        """Stop the service, and delete its file."""

    @property
    @abstractmethod
    def own_log(self) -> str:
        """Where to read why the daemon could not be started."""

    def _failure(self, verb: str, ran: ToolOutput) -> RelayError:
        return RelayError(
            f"{self.name} could not {verb} the service ({ran.complaint}). "
            f"See {self.own_log}. {BY_HAND}"
        )
