"""The process that keeps a program's pipes while the daemon comes and goes.

    python -I -S holder.py FOLDER SOCKET PROGRAM [ARGUMENT...]

It prints its pid, and goes into the background. There is one for each agent, so it imports little,
and nothing of relay. It parses nothing: each line goes to the journal as `TICK KIND TEXT`. A tick
is the monotonic clock in microseconds, and no two are the same.

Its socket takes one client at a time, and sends it a byte whenever the journal grows. The first
byte shows that all which the last client sent is in the journal. A client sends `MEMO<tab>MESSAGE`
in a line, of which the program gets the message.
"""

import os
import select
import signal
import sys
import time
from _socket import AF_UNIX, SOCK_STREAM, socket

# The kinds of line. The text of ENDED is one of the causes below, or the program's exit code.
SAID, SENT, COMPLAINED, ENDED = b"<", b">", b"2", b"!"
QUIT, CLOSED, TOO_LONG = b"quit", b"closed", b"too-long"
SUFFIX = ".log"
LONGEST_LINE = 16 << 20
_SEGMENT_BYTES = 1 << 20
# With this many unread, the program's output waits in its pipe.
_MOST_SEGMENTS = 128
_CHUNK = 1 << 16
_KEPT_ERRORS = 2000  # bytes
_GRACE_SECONDS = 3
_CAUSES = {signal.SIGINT: QUIT, signal.SIGTERM: CLOSED, signal.SIGHUP: CLOSED}


def tick() -> int:
    return time.monotonic_ns() // 1000


class Holder:
    def __init__(self, folder: str, server: socket) -> None:
        self._folder, self._server = folder, server
        self._client: socket | None = None
        self._tick, self._segment, self._size = 0, -1, _SEGMENT_BYTES
        self._said, self._heard, self._unsent = bytearray(), bytearray(), bytearray()
        self._errors = self._cause = b""
        self._pid, self._code = 0, 127

    def run(self, command: list[str]) -> None:
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake)
        for number in _CAUSES:
            signal.signal(number, self._note_signal)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        try:
            self._hold(woken, *self._spawn(command))
        except OSError as error:
            self._errors += f"\n{error}".encode(errors="replace")
        finally:
            self._end_program()
        self._write(COMPLAINED, self._errors.splitlines())
        self._write(ENDED, [self._cause or b"%d" % self._code])

    def _note_signal(self, number: int, _: object) -> None:
        self._cause = self._cause or _CAUSES[signal.Signals(number)]

    def _spawn(self, command: list[str]) -> tuple[int, int, int]:
        (reads, stdin), (stdout, writes), (stderr, complains) = os.pipe(), os.pipe(), os.pipe()
        its_ends = (reads, writes, complains)
        self._pid = os.posix_spawnp(
            command[0],
            command,
            os.environ,
            file_actions=[(os.POSIX_SPAWN_DUP2, end, n) for n, end in enumerate(its_ends)],
            setpgroup=0,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
        )
        for end in its_ends:
            os.close(end)
        os.set_blocking(stdin, False)
        return stdin, stdout, stderr

    def _hold(self, woken: int, stdin: int, stdout: int, stderr: int) -> None:
        outputs, has_exited = {stdout, stderr}, False
        while not self._cause and stdout in outputs:
            is_full = len(os.listdir(self._folder)) > _MOST_SEGMENTS and not has_exited
            door = (self._client or self._server).fileno()
            readable, writable, _ = select.select(
                [woken, door, *(outputs - {stdout} if is_full else outputs)],
                [stdin] if self._unsent else [],
                [],
                0 if has_exited else 1 if is_full else None,
            )
            if has_exited and not outputs.intersection(readable):
                return  # A child of its may keep the pipes open.
            if woken in readable:
                os.read(woken, _CHUNK)
                has_exited = has_exited or self._reap()
            if door in readable:
                self._serve()
            if writable:
                try:
                    del self._unsent[: os.write(stdin, self._unsent[:_CHUNK])]
                except BrokenPipeError:
                    self._unsent.clear()
            for pipe in outputs.intersection(readable):
                if not (data := os.read(pipe, _CHUNK)):
                    outputs.remove(pipe)
                elif pipe == stderr:
                    self._errors = (self._errors + data)[-_KEPT_ERRORS:]
                else:
                    self._write(SAID, _whole_lines(self._said, data))
                    if len(self._said) > LONGEST_LINE:
                        self._cause = TOO_LONG

    def _serve(self) -> None:
        if self._client is None:
            self._client = socket(fileno=self._server._accept()[0])  # type: ignore[attr-defined]
            self._client.setblocking(False)
            self._ring()
            return
        try:
            data = self._client.recv(_CHUNK)
        except ConnectionError:
            data = b""
        if not data:
            self._client.close()
            self._client, self._heard = None, bytearray()
        for line in _whole_lines(self._heard, data):
            self._write(SENT, [line])
            if message := line.partition(b"\t")[2]:
                self._unsent += message + b"\n"

    def _write(self, kind: bytes, lines: list[bytes]) -> None:
        if not lines:
            return
        first = max(self._tick + 1, tick())
        self._tick = first + len(lines) - 1
        if self._size >= _SEGMENT_BYTES:
            if self._segment >= 0:
                os.close(self._segment)
            path = os.path.join(self._folder, f"{first:020}{SUFFIX}")
            self._segment, self._size = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), 0
        data = b"".join(b"%d %s %s\n" % (n, kind, line) for n, line in enumerate(lines, first))
        self._size += len(data)
        while data:
            data = data[os.write(self._segment, data) :]
        self._ring()

    def _ring(self) -> None:
        try:
            if self._client:
                self._client.send(b".")
        except OSError:  # It has yet to read the earlier ones, or has gone.
            pass

    def _reap(self) -> bool:
        try:
            pid, status = os.waitpid(self._pid, os.WNOHANG)
        except ChildProcessError:
            return True
        if pid:
            self._code = os.waitstatus_to_exitcode(status)
        return bool(pid)

    def _end_program(self) -> None:
        """One that has closed its output gets a moment to exit with a code of its own."""
        steps = [(0, 0 if self._cause else 1), (signal.SIGTERM, _GRACE_SECONDS)]
        for number, seconds in [*steps, (signal.SIGKILL, 0)] if self._pid else ():
            try:
                os.killpg(self._pid, number)
            except OSError:  # Nothing of it is left.
                seconds = 0
            give_up = time.monotonic() + seconds
            while not self._reap() and time.monotonic() < give_up:
                time.sleep(0.02)


def _whole_lines(buffer: bytearray, data: bytes) -> list[bytes]:
    """Add to a buffer, and take out the lines that are then complete."""
    buffer += data
    if b"\n" not in data:
        return []
    *lines, rest = bytes(buffer).split(b"\n")
    buffer[:] = rest
    return lines


def main(folder: str, address: str, *command: str) -> None:
    server = socket(AF_UNIX, SOCK_STREAM)
    server.bind(address)
    os.chmod(address, 0o600)
    server.listen()
    if pid := os.fork():
        os.write(1, b"%d" % pid)
        return
    os.setsid()  # launchd ends the daemon's process group with it.
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    Holder(folder, server).run(list(command))


if __name__ == "__main__":
    main(*sys.argv[1:])
