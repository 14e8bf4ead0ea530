"""The daemon's socket, where launchers have their commands run."""

import asyncio
import select
import socket
import time
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from pathlib import Path

from relay import frames
from relay.daemon.call import LauncherCall
from relay.daemon.reloader import Reloader
from relay.errors import RelayError
from relay.faces.cli import root
from relay.faces.cli.console import Console, OutputLost
from relay.faces.cli.session import Session
from relay.operations.steps import Pause, Steps, attend
from relay.runtime import Runtime
from relay.store.files import disk_error
from relay.system import build, runner
from relay.system.processes import peer_pid

_GO_SECONDS = 30.0
# How long a stop waits for the commands that a launcher could not repeat.
_FINISH_SECONDS = 3.0
# Threads for slow commands, kept apart so that they cannot starve `send` and `recv`.
_OTHERS = runner.Share("commands", 64)


class LauncherConsole(Console):
    """The launcher's three streams, by way of frames."""

    def __init__(self, connection: socket.socket, call: LauncherCall) -> None:
        self._connection = connection
        self.stdin_is_terminal, self.stdout_is_terminal, self.stderr_is_terminal = (
            flag == "1" for flag in call.terminals
        )
        with suppress(KeyError, ValueError):
            self.width = int(call.variables["COLUMNS"]) or self.width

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
        # A launcher writes only when asked, so a readable socket has been closed.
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
        self._root = root.build(rt.features)
        self._closing = False
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        self._unrepeatable: set[asyncio.Future[None]] = set()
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

    async def finish(self) -> None:
        if self._unrepeatable:
            await asyncio.wait(self._unrepeatable, timeout=_FINISH_SECONDS)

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
                steps = run_call(self._rt, self._root, call, connection, peer_pid(connection))
                name = call.arguments[0]
                share = runner.WRITES if name in frames.MESSAGE_COMMANDS else _OTHERS
                if name not in frames.REPEATABLE and (task := asyncio.current_task()):
                    self._unrepeatable.add(task)
                    task.add_done_callback(self._unrepeatable.discard)
                await attend(steps, share, partial(unless_it_leaves, connection))

    def _greet(self, connection: socket.socket) -> LauncherCall | None:
        """Read the launcher's call. Return it only if the daemon is to run it."""
        connection.settimeout(frames.HANDSHAKE_SECONDS)
        kind, payload = frames.read_frame(connection)
        if kind == frames.HEALTH:
            report = self._rt.settings.redact(self._rt.health.snapshot().model_dump_json())
            frames.write_frame(connection, frames.HEALTH, report.encode())
            return None
        self._reloader.refresh()
        call = LauncherCall.parse(payload) if kind == frames.CALL else None
        if call is None or self._closing or not self._can_stand_in(call):
            frames.write_frame(connection, frames.RUN_IT_YOURSELF)
            return None
        frames.write_frame(connection, frames.ACCEPTED)
        return call

    def _can_stand_in(self, call: LauncherCall) -> bool:
        rt, name = self._rt, call.arguments[0]
        if name in frames.MESSAGE_COMMANDS:
            return call.routes_like(rt.settings)
        time.tzset()  # The machine may have changed its zone since the daemon started.
        # The caller must learn of broken settings, and of a daemon that an upgrade left behind.
        is_current = self._reloader.is_sound and build.installed() == build.commit()
        return is_current and call.is_set_up_like(rt)


def run_call(
    rt: Runtime, commands: root.Root, call: LauncherCall, connection: socket.socket, pid: int | None
) -> Steps[None]:
    """Run an accepted call, once its caller says GO."""
    connection.settimeout(_GO_SECONDS)
    if frames.read_frame(connection)[0] != frames.GO:
        return
    connection.settimeout(None)
    console = LauncherConsole(connection, call)
    context = {"id": call.id, "started": call.started, "variables": call.variables}
    cwd = Path(call.variables.get("PWD", "/"))
    session = Session.begin(rt, console, cwd=cwd, pid=pid, **context)
    name, *arguments = call.arguments
    # Going through the root command would parse every call twice.
    steps = root.steps(commands.load(name), arguments, session, f"relay {name}")
    code = yield from steps
    frames.write_frame(connection, frames.EXIT, str(code).encode())


async def unless_it_leaves(connection: socket.socket, pause: Pause) -> object:
    """Pause, and notice if the launcher hangs up meanwhile."""
    loop, waiting = asyncio.get_running_loop(), asyncio.ensure_future(pause.attend())
    loop.add_reader(connection.fileno(), waiting.cancel)
    try:
        return await waiting
    finally:
        loop.remove_reader(connection.fileno())
        connection.setblocking(True)  # Watching it has made it non-blocking.
