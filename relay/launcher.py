"""The `relay` command. It hands the frequent commands to the daemon, and runs the rest itself.

A send through the daemon should cost little more than starting Python, so this module imports
nothing that Python has not yet loaded, and parses nothing: the one real parser runs in the daemon.
"""

import os
import sys
import time

from relay import frames

_UNKNOWN = (
    b"ERROR: the daemon stopped during this command, which may have taken effect. "
    b"Check that before you repeat it.\n"
)


def main() -> None:
    try:
        code = run([os.fsencode(argument) for argument in sys.argv[1:]])
    except KeyboardInterrupt:
        code = 130
    for stream in (sys.stdout, sys.stderr):
        try:  # noqa: SIM105 (contextlib is too slow to import)
            stream.flush()
        except (AttributeError, OSError, ValueError):
            pass
    # Everything is committed and flushed. Tearing the interpreter down would only add time.
    os._exit(code)


def run(arguments: list[bytes]) -> int:
    """Run one command line, and return its exit code."""
    if arguments[:1] == [b"hook"] and len(arguments) == 3:
        return _report_callback(arguments)
    if arguments[:1] == [b"run"]:
        return _wrap(arguments)
    if arguments[:1] == [b"mcp"] and not {b"-h", b"--help"} & {*arguments}:
        from relay.faces.mcp.server import serve

        return serve([os.fsdecode(argument) for argument in arguments[1:]])
    return _run(_Call(arguments), hot=_daemon_can_run(arguments))


def _report_callback(arguments: list[bytes]) -> int:
    event = sys.stdin.buffer.read() if sys.stdin else b""
    if arguments[2].endswith(b"ToolUse") and not _is_watched(event):
        return 0
    call = _Call([*arguments, b"%d" % os.getppid()], event)
    return _run(call, hot=_daemon_can_run(arguments))


def _wrap(arguments: list[bytes]) -> int:
    """Run the command of `relay run` here. The daemon only hears how it ended."""
    from relay import wrapper

    if not (command := wrapper.command_in(arguments[1:])):
        return _run(_Call(arguments), hot=False)
    ending = wrapper.run(command)
    try:
        _run(_Call([b"run", b"--ended", *arguments[1:]], ending.pack()), hot=True)
    finally:
        return ending.code  # noqa: B012 (no fault or Ctrl-C of relay's may change it)


def _run(call: "_Call", *, hot: bool) -> int:
    try:
        code = call.through_daemon() if hot else None
        if code is not None:
            return code
        # If the daemon died in the middle, the same id makes this run report on that send and not
        # post again, and the receipts keep it from printing anything twice.
        from relay.main import main as run_here

        words = [argument.decode(errors="surrogateescape") for argument in call.arguments]
        return run_here(words, call.stdin, call.receipts, id=call.id, started=call.started)
    finally:
        call.stop_reading()


def _is_watched(event: bytes) -> bool:
    """Whether relay wants to hear of an agent's tool call, which it seldom does."""
    folder = os.path.join(frames.folder("state", os.environ), frames.WATCHED_FOLDER)
    try:
        return any(conversation in event for conversation in os.listdir(os.fsencode(folder)))
    except OSError:
        return False


def _daemon_can_run(arguments: list[bytes]) -> bool:
    name = os.fsdecode(arguments[0]) if arguments else ""
    # Files and folders are the caller's to open, and click prints help by itself.
    options, words = [b"--file", b"--dir", b"--help"], [b"-h"]
    if name == "hook":  # An approval lasts as long as its callback's own process.
        words.append(b"PermissionRequest")
    if name not in frames.MESSAGE_COMMANDS:
        # Such a wait must outlast a restart of the daemon, and some input may not fit in a frame.
        options, words = [*options, b"--wait", b"--trim"], [*words, b"mail"]
    return name in frames.COMMANDS and not any(
        word.startswith(tuple(options)) or word in words for word in arguments
    )


class _Call:
    def __init__(self, arguments: list[bytes], stdin: bytes | None = None) -> None:
        self.arguments = arguments
        self.id = os.urandom(8).hex()  # As `new_id` does, without its two imports.
        self.started = time.time()
        self.stdin = stdin
        self.receipts: list[str] = []
        self._reader_lock: str | None = None

    def through_daemon(self) -> int | None:
        """Return the exit code, or None if no daemon saw the call to its end."""
        state = frames.folder("state", os.environ)
        try:
            connection = frames.offer(state, self.arguments, self.id, self.started)
        except OSError:
            return None
        has_begun = False
        try:
            if self.arguments[0] == b"recv":
                self._start_reading(state)
            frames.write_frame(connection, frames.GO)
            has_begun = True
            while (frame := frames.read_frame(connection))[0] != frames.EXIT:
                if answer := self._serve(*frame):
                    frames.write_frame(connection, *answer)
            return int(frame[1])
        except OSError:
            if not has_begun or os.fsdecode(self.arguments[0]) in frames.REPEATABLE:
                return None
            self._serve(frames.ERROR, _UNKNOWN)
            return 1
        finally:
            connection.close()

    def stop_reading(self) -> None:
        if self._reader_lock and os.path.exists(self._reader_lock):
            os.unlink(self._reader_lock)

    def _start_reading(self, state: str) -> None:
        """Hold the reader's lock here, so that a claim on a message outlives the daemon."""
        import fcntl

        self._reader_lock = os.path.join(state, "locks", frames.READER_LOCK + self.id)
        fcntl.flock(os.open(self._reader_lock, os.O_RDWR | os.O_CREAT, 0o600), fcntl.LOCK_EX)

    def _serve(self, kind: bytes, payload: bytes) -> tuple[bytes, bytes] | None:
        if kind == frames.READ:
            if self.stdin is None:
                self.stdin = sys.stdin.buffer.read(int(payload)) if sys.stdin else b""
            return frames.INPUT, self.stdin[: int(payload)]
        if kind in (frames.OUTPUT, frames.NOTICE):
            receipt, _, data = payload.partition(b"\n")
            if written := sys.stdout and _write(1, data):
                self.receipts = [*self.receipts[-1:], receipt.decode()]
            answer = frames.WRITTEN if written else frames.UNWRITTEN
            return (answer, b"") if kind == frames.OUTPUT else None
        if sys.stderr:
            _write(2, payload)
        return None


def _write(descriptor: int, data: bytes) -> bool:
    try:
        while data:
            data = data[os.write(descriptor, data) :]
    except OSError:
        return False
    return True
