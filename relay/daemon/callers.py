"""The daemon's socket, where launchers have their commands run."""

import math
import select
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from relay import __version__, frames
from relay.cli import app
from relay.cli.console import Console, OutputLost
from relay.cli.session import Session
from relay.daemon.reloading import Reloader
from relay.errors import RelayError
from relay.protocol.ids import is_id
from relay.runtime import Runtime
from relay.settings.model import Settings
from relay.store.files import disk_error

COMMANDS = ("send", "reply", "recv")
_HANDSHAKE_SECONDS = 30.0
_ROUTING = ("TELEGRAM_BOT_TOKEN_", "TELEGRAM_CHAT_ID", "RELAY_API_URL", "RELAY_DEVICE")


@dataclass(frozen=True)
class Call:
    id: str
    started: float
    terminals: str
    arguments: list[str]
    variables: dict[str, str]

    @classmethod
    def parse(cls, payload: bytes) -> Self | None:
        """Return None for a call from another version, or one that is malformed."""
        try:
            fields = payload.decode(errors="surrogateescape").split("\0")
            version, call_id, started, terminals, count, *rest = fields
            arguments, variables = rest[: int(count)], rest[int(count) :]
            pairs = dict(variable.split("=", 1) for variable in variables)
            call = cls(call_id, float(started), terminals, arguments, pairs)
        except ValueError:
            return None
        sound = is_id(call_id) and math.isfinite(call.started) and len(terminals) == 3
        known = bool(arguments) and arguments[0] in COMMANDS
        return call if version == __version__ and sound and known else None

    def routes_like(self, settings: Settings) -> bool:
        """Whether the caller's environment leaves the daemon's routes as they are."""
        for name, value in self.variables.items():
            if name.startswith(_ROUTING) and value and not name.startswith("RELAY_DEVICES"):
                ours = settings.variable(name)
                in_toml = {"RELAY_DEVICE": settings.here, "RELAY_API_URL": settings.api_url}
                if value != (ours.value if ours else in_toml.get(name)):
                    return False
        return True


class LauncherConsole(Console):
    """The launcher's three streams, by way of frames."""

    def __init__(self, connection: socket.socket, terminals: str) -> None:
        self._connection = connection
        self.stdin_is_terminal, self.stdout_is_terminal, self.stderr_is_terminal = (
            flag == "1" for flag in terminals
        )

    def write_out(self, data: bytes, receipt: str = "") -> None:
        answer = self._ask(frames.OUTPUT, receipt.encode() + b"\n" + data)
        if answer is None or answer[0] != frames.WRITTEN:
            raise OutputLost

    def write_notice(self, data: bytes, receipt: str) -> None:
        with suppress(OSError):
            frames.write_frame(self._connection, frames.NOTICE, receipt.encode() + b"\n" + data)

    def write_err(self, data: bytes) -> None:
        with suppress(OSError):
            frames.write_frame(self._connection, frames.ERROR, data)

    def read_in(self, limit: int) -> bytes:
        answer = self._ask(frames.READ, str(limit).encode())
        if answer is None or answer[0] != frames.INPUT:
            raise RelayError("the caller left before its input was read.")
        return answer[1]

    def gone(self) -> bool:
        # A launcher speaks only when asked, so anything to read now is its end.
        poll = select.poll()
        poll.register(self._connection, select.POLLIN)
        return bool(poll.poll(0))

    def _ask(self, kind: bytes, payload: bytes) -> tuple[bytes, bytes] | None:
        try:
            frames.write_frame(self._connection, kind, payload)
            return frames.read_frame(self._connection)
        except OSError:
            return None


class Callers:
    """Serves each caller in a thread of its own, so that none waits for the event loop."""

    def __init__(self, rt: Runtime, reloader: Reloader) -> None:
        self._rt, self._reloader = rt, reloader
        # Going through the root command would parse every call twice.
        root = app.build()
        self._commands = {name: root.load(name) for name in COMMANDS}
        self._closing = False
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)

    def open(self) -> None:
        """Start answering. Only the holder of the daemon's lock may call this."""
        path = self._rt.paths.socket
        try:
            path.unlink(missing_ok=True)
            self._listener.bind(frames.socket_address(str(path.parent)))
            path.chmod(0o600)
        except OSError as error:
            raise disk_error(path, error) from None
        self._listener.listen(256)
        threading.Thread(target=self._accept, name="callers", daemon=True).start()

    def close(self) -> None:
        """Take no new calls. A launcher whose call is cut short finishes it by itself."""
        self._closing = True
        self._rt.paths.socket.unlink(missing_ok=True)

    def _accept(self) -> None:
        while True:
            try:
                connection, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()
            except (OSError, RuntimeError):  # Out of descriptors or threads, for the moment.
                time.sleep(0.1)

    def _serve(self, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            connection.settimeout(_HANDSHAKE_SECONDS)
            kind, payload = frames.read_frame(connection)
            if kind == frames.HEALTH:
                report = self._rt.settings.redact(self._rt.health.snapshot().model_dump_json())
                frames.write_frame(connection, frames.HEALTH, report.encode())
                return
            self._reloader.refresh()
            call = Call.parse(payload) if kind == frames.CALL else None
            if call is None or self._closing or not call.routes_like(self._rt.settings):
                frames.write_frame(connection, frames.RUN_IT_YOURSELF)
                return
            frames.write_frame(connection, frames.ACCEPTED)
            if frames.read_frame(connection)[0] == frames.GO:
                connection.settimeout(None)
                console = LauncherConsole(connection, call.terminals)
                session = Session.begin(self._rt, console, id=call.id, started=call.started)
                name, *arguments = call.arguments
                code = app.run(self._commands[name], arguments, session, f"relay {name}")
                frames.write_frame(connection, frames.EXIT, str(code).encode())
