"""The daemon's socket, where launchers have their commands run."""

import asyncio
import math
import select
import socket
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Self

from relay import __version__, frames
from relay.daemon.reloader import Reloader
from relay.errors import RelayError
from relay.faces.cli import root
from relay.faces.cli.console import Console, OutputLost
from relay.faces.cli.session import Session
from relay.operations.steps import Pause, Steps, attend
from relay.protocol.ids import is_id
from relay.runtime import Runtime
from relay.settings.model import Settings
from relay.store.files import disk_error
from relay.system import runner

COMMANDS = ("send", "reply", "recv")
_HANDSHAKE_SECONDS, _GO_SECONDS = 5.0, 30.0
_ROUTING = (
    "TELEGRAM_BOT_TOKEN_",
    "TELEGRAM_CHAT_ID",
    "RELAY_API_URL",
    "RELAY_DEVICE",
    "RELAY_ENV_FILE",
)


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
    """Accepts on the event loop, and uses the runner for commands. A wait holds no thread."""

    def __init__(self, rt: Runtime, reloader: Reloader) -> None:
        self._rt, self._reloader = rt, reloader
        # Going through the root command would parse every call twice.
        commands = root.build(rt.features)
        self._commands = {name: commands.load(name) for name in COMMANDS}
        self._closing = False
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        self._tasks: set[asyncio.Task[None]] = set()

    def open(self) -> None:
        """Start answering. Only the holder of the daemon's lock may call this."""
        path = self._rt.paths.socket
        try:
            path.unlink(missing_ok=True)
            self._listener.bind(frames.socket_address(str(path.parent)))
            path.chmod(0o600)
            self._inode = path.stat().st_ino
        except OSError as error:
            raise disk_error(path, error) from None
        self._listener.listen(256)
        self._listener.setblocking(False)
        self._begin(self._accept())

    def close(self) -> None:
        """Take no new calls. A launcher whose call is cut short finishes it by itself."""
        self._closing = True
        with suppress(OSError):
            # After the state folder has been replaced, the socket there may be another daemon's.
            if self._rt.paths.socket.stat().st_ino == self._inode:
                self._rt.paths.socket.unlink()

    def _begin(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _accept(self) -> None:
        while True:
            try:
                connection, _ = await asyncio.get_running_loop().sock_accept(self._listener)
            except OSError:  # Out of descriptors, for the moment.
                await asyncio.sleep(0.1)
            else:
                self._begin(self._serve(connection))

    async def _serve(self, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            if call := await runner.READS.run(self._greet, connection):
                steps = self._run(call, connection)
                await attend(steps, runner.WRITES, partial(_unless_it_leaves, connection))

    def _greet(self, connection: socket.socket) -> Call | None:
        """Return the call, if there is one that the launcher has been told to leave to us."""
        connection.settimeout(_HANDSHAKE_SECONDS)
        kind, payload = frames.read_frame(connection)
        if kind == frames.HEALTH:
            report = self._rt.settings.redact(self._rt.health.snapshot().model_dump_json())
            frames.write_frame(connection, frames.HEALTH, report.encode())
            return None
        self._reloader.refresh()
        call = Call.parse(payload) if kind == frames.CALL else None
        if call is None or self._closing or not call.routes_like(self._rt.settings):
            frames.write_frame(connection, frames.RUN_IT_YOURSELF)
            return None
        frames.write_frame(connection, frames.ACCEPTED)
        return call

    def _run(self, call: Call, connection: socket.socket) -> Steps[None]:
        connection.settimeout(_GO_SECONDS)
        if frames.read_frame(connection)[0] != frames.GO:
            return
        connection.settimeout(None)
        console = LauncherConsole(connection, call.terminals)
        session = Session.begin(
            self._rt, console, id=call.id, started=call.started, variables=call.variables
        )
        name, *arguments = call.arguments
        steps = root.steps(self._commands[name], arguments, session, f"relay {name}")
        code = yield from steps
        frames.write_frame(connection, frames.EXIT, str(code).encode())


async def _unless_it_leaves(connection: socket.socket, pause: Pause) -> object:
    """A launcher speaks only when asked, so anything to read during a pause is its end."""
    loop, waiting = asyncio.get_running_loop(), asyncio.ensure_future(pause.attend())
    loop.add_reader(connection.fileno(), waiting.cancel)
    try:
        return await waiting
    finally:
        loop.remove_reader(connection.fileno())
        connection.setblocking(True)  # Watching it has made it non-blocking.
