"""Getting the MCP server's work done: by the daemon, or else by a stand-in process.

Each call is one run of `relay mcp --call`, on a connection of its own, in the launcher's frames.
It reads a request as JSON, and prints warnings, notes and the answer, each under that receipt.
If its process dies, the call is made again under the same id, with the notes that it had left.

The daemon gets only the calls that are safe to repeat, so its restart never leaves one in doubt.
An agent's server can outlive an upgrade and then start a newer stand-in, so only add to this wire.
"""

import json
import os
import socket
import sys
import threading
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from relay import frames
from relay.errors import RelayError
from relay.faces.mcp.pages import Json
from relay.protocol.ids import new_id
from relay.store.locks import FileLock

WARNING, NOTE, ANSWER = "warning", "note", "answer"
# How long a call whose daemon has died waits for the next, before it turns to the stand-in.
RESTART_SECONDS = 5.0
# A stand-in that gets no call for this long is told to exit once its calls have ended.
IDLE_SECONDS = 60.0
_TRIES, _TRIES_OF_THE_DAEMON = 5, 3


class Failed(RelayError):
    """The command ended with no answer."""

    def __init__(self, exit_code: int) -> None:
        super().__init__("the call could not be made. The server's standard error says why.")
        self.exit_code = exit_code


class Backend:
    """Connects calls to whoever will run them."""

    def __init__(self, options: list[str]) -> None:
        self.state = frames.folder("state", os.environ)
        self._arguments = ["mcp", "--call", *options]
        self._lock = threading.Lock()
        self._control: socket.socket | None = None
        self._used = 0.0

    def daemon(self, call_id: str) -> "frames.socket | None":
        with suppress(OSError):
            arguments = [os.fsencode(argument) for argument in self._arguments]
            return frames.offer(self.state, arguments, call_id, time.time())
        return None

    def stand_in(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        with self._lock, theirs:
            self._used = time.monotonic()
            if not (self._control and _pass(self._control, theirs)):
                self._control = self._start()
                _pass(self._control, theirs)  # If it fails, the call finds `ours` closed.
        return ours

    def _start(self) -> socket.socket:
        control, theirs = socket.socketpair()
        # Without -P, Python would import from the agent's folder before relay's own.
        command = [sys.executable, "-P", "-m", "relay.daemon.standin", *self._arguments]
        streams = [(os.POSIX_SPAWN_DUP2, theirs.fileno(), 0), (os.POSIX_SPAWN_DUP2, 2, 1)]
        with theirs:
            pid = os.posix_spawn(sys.executable, command, os.environ, file_actions=streams)
        threading.Thread(target=self._retire, args=(control, pid), daemon=True).start()
        return control

    def _retire(self, control: socket.socket, pid: int) -> None:
        while control.fileno() >= 0:
            time.sleep(max(0, self._used + IDLE_SECONDS - time.monotonic()))
            with self._lock:
                if time.monotonic() >= self._used + IDLE_SECONDS:
                    control.close()
        with suppress(ChildProcessError):
            os.waitpid(pid, 0)


def _pass(control: socket.socket, connection: socket.socket) -> bool:
    """Wait for the receipt, since macOS can lose a descriptor that is closed while on its way."""
    with suppress(OSError):
        socket.send_fds(control, [b"."], [connection.fileno()])
        return bool(control.recv(1))
    return False


class Call:
    """One request. `run` blocks its thread, and any other may `cancel`."""

    def __init__(self, backend: Backend, request: Json, *, repeatable: bool = True) -> None:
        self.warnings: list[str] = []
        self.is_cancelled = False
        self._backend, self._request, self._repeatable = backend, request, repeatable
        self._id, self._began = new_id(), time.monotonic()
        self._notes: list[str] = []
        self._connection: frames.socket | None = None

    def run(self) -> Json:
        """Return the result, or raise the RelayError that the call met."""
        with ExitStack() as held:
            for attempt in range(_TRIES if self._repeatable else 1):
                with suppress(OSError), closing(self._connect(attempt, held)) as connection:
                    return self._exchange(connection)
        raise RelayError(
            "relay stopped during this call, which may have taken effect. "
            "Check that before you repeat it."
        )

    def cancel(self) -> None:
        """Hang up, which ends a wait. Work that is under way is finished."""
        self.is_cancelled = True
        if connection := self._connection:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_WR)

    def _connect(self, attempt: int, held: ExitStack) -> "frames.socket":
        give_up = time.monotonic() + (RESTART_SECONDS if attempt else 0)
        while not self.is_cancelled:
            if not self._repeatable or attempt >= _TRIES_OF_THE_DAEMON:
                return self._backend.stand_in()
            if connection := self._backend.daemon(self._id):
                # Held here, the reader's lock makes a claim on a message outlive the daemon.
                lock = FileLock(Path(self._backend.state, "locks", frames.READER_LOCK + self._id))
                with suppress(RelayError):
                    lock.acquire(timeout=0)
                held.callback(lock.release)
                return connection
            if time.monotonic() >= give_up:
                return self._backend.stand_in()
            time.sleep(0.1)
        raise RelayError("the call was cancelled.")

    def _exchange(self, connection: "frames.socket") -> Json:
        so_far = {"id": self._id, "notes": self._notes, "waited": time.monotonic() - self._began}
        request = json.dumps(self._request | so_far, ensure_ascii=False)
        if len(data := request.encode(errors="surrogatepass")) > frames.LARGEST_FRAME:
            raise RelayError(f"the call is over {frames.LARGEST_FRAME >> 20} MiB. Send less.")
        self._connection, answer = None, bytearray()
        frames.write_frame(connection, frames.GO)
        while (frame := frames.read_frame(connection))[0] != frames.EXIT:
            kind, payload = frame
            if kind == frames.READ:
                if self.is_cancelled:
                    raise RelayError("the call was cancelled.")
                frames.write_frame(connection, frames.INPUT, data)
                self._connection = connection
                if self.is_cancelled:
                    self.cancel()
            elif kind == frames.NOTICE:
                receipt, _, said = payload.partition(b"\n")
                if receipt.decode() == ANSWER:
                    answer += said
                else:
                    heard = self._notes if receipt.decode() == NOTE else self.warnings
                    heard += {said.decode()} - {*heard}
            else:
                with suppress(OSError):
                    os.write(2, payload)
        if not answer:
            raise Failed(int(frame[1]))
        outcome: dict[str, Json] = json.loads(answer)
        if "error" in outcome:
            raise RelayError(str(outcome["error"]))
        return outcome["result"]
