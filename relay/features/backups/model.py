"""What a backup is: a gzipped tar of `manifest.json`, `state/` and `config/`."""

from pathlib import Path

from pydantic import BaseModel

from relay.frames import LINK_SOCKET_NAME, SOCKET_NAME
from relay.settings.paths import Paths
from relay.settings.tables import Key
from relay.store import copies

FORMAT = 1
MANIFEST = "manifest.json"
# What belongs to a running relay or to this machine. It is neither saved nor replaced.
_LOCAL = (
    *(
        "acp",
        "locks",
        "logs",
        "posting",
        "doorbell",
        SOCKET_NAME,
        LINK_SOCKET_NAME,
        copies.FOLDER,
        copies.REPLACED,
    ),
    *(".*", "*.lock", "*.claim", "*.pid"),
)


class Manifest(BaseModel):
    format: int
    version: str
    device: str | None
    made_at: float
    # Whether it was made with --secrets. Version 0.1.0 did not say.
    secrets: bool | None = None
    # relay's variables, from whichever env file had them.
    variables: dict[str, str] = {}
    # The keys that were taken out of relay.toml for being secret.
    secret_keys: list[Key] = []


def stored_in(paths: Paths) -> list[Path]:
    """Return the entries of the state folder that hold data."""
    return [path for path in sorted(paths.state.glob("*")) if not any(map(path.match, _LOCAL))]


def is_token(entry: Path) -> bool:
    """Whether an entry of the state folder is one of the HTTP server's generated tokens."""
    return entry.name.endswith("-token")
