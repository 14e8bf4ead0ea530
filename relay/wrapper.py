"""The command that `relay run` wraps: its streams and signals pass through, and its last output
is kept.

The launcher imports this, so it imports little that Python has not yet loaded. `subprocess` and
`signal` would each cost more than all the rest of the run.
"""

import _signal as signal  # type: ignore[import-not-found]
import os
import select
import time

KEPT_BYTES = 16 << 10
_CHUNK = 1 << 18
_LAST_READS = 64
_TYPED = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (*_TYPED, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


class Termination:
    """How a command ended. `code` is as a shell gives it: 128 and the number, for a signal."""

    def __init__(self, code: int, seconds: float, stdout: bytes = b"", stderr: bytes = b"") -> None:
        self.code, self.seconds, self.stdout, self.stderr = code, seconds, stdout, stderr

    def pack(self) -> bytes:
        head = f"{self.code} {self.seconds} {len(self.stdout)}\n"
        return head.encode() + self.stdout + self.stderr

    @classmethod
    def unpack(cls, data: bytes) -> "Termination":
        head, _, output = data.partition(b"\n")
        code, seconds, length = head.split()
        return cls(int(code), float(seconds), output[: int(length)], output[int(length) :])


def command_in(arguments: list[bytes]) -> list[bytes]:
    """Return the command after the options of `relay run`, or nothing if click has more to say."""
    words = list(arguments)
    while words and words[0].startswith(b"-"):
        option = words.pop(0)
        if option == b"--":
            break
        if option in (b"--name", b"--check"):
            del words[:1]
        elif option != b"--only-failure" and not option.startswith((b"--name=", b"--check=")):
            return []
    return words


def run(command: list[bytes]) -> Termination:
    """Run a command to its end, in the caller's process group and with the caller's input."""
    started = time.time()
    streams = [_Stream(target) for target in (1, 2) if _is_open(target)]
    woken, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    try:
        child = _spawn(command, streams)
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it has no name"
        said = b"relay run: cannot run '%s': %s\n" % (command[0], str(cause).encode())
        _write(2, said)
        return Termination(127 if isinstance(error, FileNotFoundError) else 126, 0, stderr=said)
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        while woken not in (ready := select.select([woken, *_outlets(streams)], [], [])[0]):
            for stream in streams:
                if stream.outlet in ready:
                    stream.pump()
        os.read(woken, 512)
    for number in _PASSED_ON:  # The child's id may be given to another process.
        signal.signal(number, signal.default_int_handler)
    for stream in streams:
        stream.finish()
    code, kept = os.waitstatus_to_exitcode(ended[1]), {s.target: s.kept for s in streams}
    seconds = max(0, time.time() - started)
    return Termination(
        code if code >= 0 else 128 - code, seconds, kept.get(1, b""), kept.get(2, b"")
    )


def _spawn(command: list[bytes], streams: "list[_Stream]") -> int:
    # A signal that comes before its handler is in place has to wait for it.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON)
    try:
        child = os.posix_spawnp(
            command[0],
            command,
            os.environb,
            file_actions=[(os.POSIX_SPAWN_DUP2, s.inlet, s.target) for s in streams],
            setsigmask=mask,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores these two.
        )

        def pass_on(number: int, _: object) -> None:
            if not (number in _TYPED and _has_the_keyboard()):
                os.kill(child, number)

        for number in _PASSED_ON:
            signal.signal(number, pass_on)
        return child
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for stream in streams:
            os.close(stream.inlet)


def _has_the_keyboard() -> bool:
    """Whether Ctrl-C reaches this process group, and so has already reached the child."""
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


class _Stream:
    """One output of the child, on its way to the same descriptor of this process."""

    def __init__(self, target: int) -> None:
        self.target, self.kept, self.is_open = target, b"", True
        self.outlet, self.inlet = _terminal_like(target) if os.isatty(target) else os.pipe()

    def pump(self) -> None:
        try:
            data = os.read(self.outlet, _CHUNK)
        except OSError:  # How a terminal says that it has ended.
            data = b""
        self.kept = (self.kept + data[-KEPT_BYTES:])[-KEPT_BYTES:]
        # When our reader has left, closing tells the child so, as a pipe of its own would.
        if not data or not _write(self.target, data):
            os.close(self.outlet)
            self.is_open = False

    def finish(self) -> None:
        """Pass on what is left. A process that the child left behind goes on through `cat`."""
        for _ in range(_LAST_READS):
            if self.is_open and select.select([self.outlet], [], [], 0)[0]:
                self.pump()
        if self.is_open:
            moves = [(os.POSIX_SPAWN_DUP2, self.outlet, 0), (os.POSIX_SPAWN_DUP2, self.target, 1)]
            silent = (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)
            os.posix_spawn("/bin/cat", ["cat"], {}, file_actions=[*moves, silent])


def _outlets(streams: list[_Stream]) -> list[int]:
    return [stream.outlet for stream in streams if stream.is_open]


def _terminal_like(real: int) -> tuple[int, int]:
    """Return a pseudo-terminal, so that the child keeps its colours and does not buffer."""
    import termios

    outlet, inlet = os.openpty()
    modes = termios.tcgetattr(inlet)
    modes[1] &= ~termios.OPOST  # The real one translates line ends.
    termios.tcsetattr(inlet, termios.TCSANOW, modes)
    termios.tcsetwinsize(inlet, termios.tcgetwinsize(real))
    return outlet, inlet


def _is_open(descriptor: int) -> bool:
    try:
        return bool(os.fstat(descriptor))
    except OSError:
        return False


def _write(descriptor: int, data: bytes) -> bool:
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
        except OSError as error:
            if descriptor == 1 and not isinstance(error, BrokenPipeError):
                _write(2, f"relay run: cannot pass the output on: {error.strerror}\n".encode())
            return False
    return True
