"""A pretend machine: a scratch home folder, with settings that point at the simulator."""

import json
import os
import random
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from relay.sandbox.telegram import OWNER, Simulator
from relay.settings.paths import Paths
from relay.settings.routing import token_variable
from relay.system.health import ask_health

T = TypeVar("T")
_PORTS, _MOST_CLAIMS = (20_000, 32_000), 50
_claims: list[int] = []


def eventually(condition: Callable[[], T | None], seconds: float = 60) -> T:
    """Return the first true value of `condition`, or raise TimeoutError."""
    deadline, pause = time.monotonic() + seconds, 0.01
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still {value!r} after {seconds:g} s")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return value


def free_port() -> int:
    """Return a port that stays free while its server is stopped.

    It lies below those that the system hands out, and the UDP port of the same number is held as
    a claim on it that other processes can see.
    """
    while True:
        port, claim = random.randrange(*_PORTS), socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            claim.close()
            continue
        _claims.append(claim.detach())
        if len(_claims) > _MOST_CLAIMS:
            os.close(_claims.pop(0))
        return port


class Machine:
    """Runs the real `relay` command, and a real daemon, as one device."""

    program: tuple[str, ...] = (sys.executable, "-m", "relay")

    def __init__(self, name: str, home: Path, telegram: Simulator) -> None:
        self.name, self.home, self.port = name, home, free_port()
        self.daemon: subprocess.Popen[bytes] | None = None
        self.env = {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "RELAY_HOME": str(home),
        }
        self.paths = Paths.of(self.env)
        self.paths.config.mkdir(parents=True)
        self.paths.env_file.touch(0o600)
        self.set(
            **{token_variable(device): bot.token for device, bot in telegram.bots.items()},
            TELEGRAM_CHAT_ID=OWNER,
            RELAY_DEVICE=name,
            RELAY_API_URL=telegram.url,
            RELAY_HTTP__PORT=self.port,
        )

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def daemon_output(self) -> Path:
        return self.home / "daemon.out"

    def set(self, **variables: object) -> None:
        """Add to the env file. A later line wins, and an empty value unsets."""
        with self.paths.env_file.open("a", encoding="utf-8") as file:
            file.write("".join(f"{name}={value}\n" for name, value in variables.items()))

    def configure(self, toml: str) -> None:
        """Replace `relay.toml`."""
        self.paths.toml.write_text(toml, encoding="utf-8")

    def run(self, *arguments: object, stdin: str | bytes = "") -> subprocess.CompletedProcess[str]:
        """Run a command to its end."""
        data = stdin.encode() if isinstance(stdin, str) else stdin
        process = self.spawn(*arguments)
        out, err = process.communicate(data)
        return subprocess.CompletedProcess(
            process.args, process.returncode, out.decode(), err.decode()
        )

    def spawn(self, *arguments: object, **options: Any) -> subprocess.Popen[bytes]:
        """Start a command, by default with all three streams piped."""
        streams: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [*self.program, *map(str, arguments)]
        return subprocess.Popen(command, env=self.env, cwd=self.home, **(streams | options))

    def ok(self, *arguments: object, stdin: str | bytes = "") -> str:
        """Run a command that must succeed, and return what it printed."""
        done = self.run(*arguments, stdin=stdin)
        if done.returncode != 0:
            raise RuntimeError(f"{self.name}: {arguments} exited {done.returncode}: {done.stderr}")
        return done.stdout.removesuffix("\n")

    def rows(self, *arguments: object, stdin: str | bytes = "") -> list[Any]:
        """Run a command that prints JSON Lines."""
        return [json.loads(line) for line in self.ok(*arguments, stdin=stdin).split("\n") if line]

    def one(self, *arguments: object, stdin: str | bytes = "") -> Any:
        """Run a command that prints one JSON value."""
        return json.loads(self.ok(*arguments, stdin=stdin))

    def launch(self) -> None:
        """Start the daemon, without waiting for it."""
        with self.daemon_output.open("ab") as out:
            self.daemon = self.spawn("daemon", stdin=subprocess.DEVNULL, stdout=out, stderr=out)

    def start(self) -> None:
        """Start the daemon if it is not running, and wait until its socket answers."""
        if self.daemon is None:
            self.launch()
        eventually(self._is_up)

    def stop(self) -> int:
        """Stop the daemon with SIGTERM, and return its exit code."""
        assert self.daemon is not None
        self.daemon.terminate()
        code, self.daemon = self.daemon.wait(60), None
        return code

    def kill(self) -> None:
        """Kill the daemon, if it is running, as a crash would."""
        if self.daemon is not None:
            self.daemon.kill()
            self.daemon.wait()
            self.daemon = None

    def _is_up(self) -> bool:
        if self.daemon is None or self.daemon.poll() is not None:
            raise RuntimeError(f"{self.name}'s daemon ended: {self.daemon_output.read_text()}")
        return ask_health(self.paths.state) is not None
