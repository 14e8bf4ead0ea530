"""Running the system's own programs, such as `launchctl` and `wslpath`."""

import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass

from relay.protocol.text import excerpt

# Longer than a service manager gives the daemon to start, or to stop.
COMMAND_SECONDS = 150


@dataclass(frozen=True)
class ToolOutput:
    code: int
    output: bytes
    complaint: str

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace")


def run_tool(
    environ: Mapping[str, str], *command: str, timeout: float = COMMAND_SECONDS
) -> ToolOutput:
    """Run one of the system's programs. One that is missing or hangs fails as in a shell."""
    path = shutil.which(command[0], path=environ.get("PATH", ""))
    if path is None:
        return ToolOutput(127, b"", f"{command[0]} is not on PATH")
    try:
        done = subprocess.run(
            [path, *command[1:]],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environ,
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        return ToolOutput(124, b"", f"no answer in {timeout:g} s")
    except OSError as error:
        return ToolOutput(126, b"", str(error.strerror))
    complaint = excerpt(done.stderr.decode(errors="replace"), 300).strip().rstrip(".")
    return ToolOutput(done.returncode, done.stdout, complaint or f"exit {done.returncode}")
