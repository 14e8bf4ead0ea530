"""The daemon's socket: where it is, and the frames that cross it.

The launcher imports this, so it must import nothing that Python has not yet loaded. Even `socket`
and `typing` would add half again to the time of a send.

A frame is a kind (one byte), a length (four bytes, big-endian) and that many bytes.
"""

import os
from _socket import AF_UNIX, SOCK_STREAM
from _socket import socket as socket

from relay import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

SOCKET_NAME = "relay.sock"
# The socket for agent programs. Its name is no longer than the daemon's, so it fits too.
LINK_SOCKET_NAME = "link.sock"
READER_LOCK = "reader-"
# In the state folder: one empty file for each conversation whose tool calls relay must hear of.
WATCHED_FOLDER = "watched"
LARGEST_FRAME = 16 << 20
LONGEST_SOCKET_PATH = 103  # bytes, on macOS
HANDSHAKE_SECONDS = 5.0
_VARIABLES = (b"TELEGRAM_", b"RELAY_", b"MEMORYBOX", b"TZ", b"HOME", b"XDG_CONFIG_HOME")

# The commands that a daemon runs for the launcher. If it dies during a repeatable one, the
# launcher runs that itself: a message's id makes a repeat safe, and a report changes nothing.
MESSAGE_COMMANDS = ("send", "reply", "recv", "hook")
_REPORTS = ("status", "show", "history", "agents", "checks")
REPEATABLE = (*MESSAGE_COMMANDS, *_REPORTS, "run", "ping", "mcp")
COMMANDS = (*REPEATABLE, "board", "notify")

# From the caller.
CALL = b"C"  # fields: version, id, start time, terminals, number of arguments, arguments, variables
GO = b"G"  # still here, so run it
INPUT = b"I"  # standard input, when asked
WRITTEN = b"W"  # the last OUTPUT reached standard output
UNWRITTEN = b"U"  # it did not
HEALTH = b"H"  # asks for the daemon's health; the answer is a HEALTH frame holding JSON

# From the daemon.
ACCEPTED = b"A"  # nothing has happened yet; waiting for GO
RUN_IT_YOURSELF = b"Y"  # nothing has happened, and nothing will
READ = b"R"  # send at most this many bytes of standard input
OUTPUT = b"O"  # a receipt, a newline, and the bytes for standard output
NOTICE = b"N"  # the same, when no answer is wanted
ERROR = b"E"
EXIT = b"X"


def home_folder(environ: "Mapping[str, str]") -> str:
    return environ.get("HOME") or os.path.expanduser("~")


def folder(which: str, environ: "Mapping[str, str]") -> str:
    """Return the absolute path of the `config` or the `state` folder."""
    home = home_folder(environ)
    if root := environ.get("RELAY_HOME"):
        root = home + root[1:] if root.partition("/")[0] == "~" else root
        return os.path.abspath(os.path.join(root, which))
    base = environ.get(f"XDG_{which.upper()}_HOME", "")
    if not os.path.isabs(base):
        base = os.path.join(home, ".config" if which == "config" else ".local/state")
    return os.path.join(base, "relay")


def socket_address(state: str) -> str:
    """Return the socket's path, or one through a short link if the kernel would refuse its length.

    The link lives in a private folder under /tmp, and whoever needs it makes it.
    """
    path = os.path.join(state, SOCKET_NAME)
    if len(os.fsencode(path)) <= LONGEST_SOCKET_PATH:
        return path
    links = f"/tmp/relay-{os.getuid()}"
    os.makedirs(links, 0o700, exist_ok=True)
    owned = os.lstat(links)
    if owned.st_uid != os.getuid() or owned.st_mode & 0o077:
        raise PermissionError(f"{links} is not private to this user")
    from _blake2 import blake2s

    link = os.path.join(links, blake2s(os.fsencode(state), digest_size=12).hexdigest())
    if not os.path.islink(link):
        try:  # noqa: SIM105 (contextlib is too slow to import)
            os.symlink(state, link)
        except FileExistsError:
            pass
    return os.path.join(link, SOCKET_NAME)


def connect(state: str, timeout: float) -> socket:
    """Connect to the daemon of a state folder, or raise OSError."""
    os.stat(os.path.join(state, SOCKET_NAME))
    connection = socket(AF_UNIX, SOCK_STREAM)
    try:
        connection.settimeout(timeout)
        connection.connect(socket_address(state))
    except OSError:
        connection.close()
        raise
    return connection


def offer(state: str, arguments: list[bytes], call_id: str, started: float) -> socket:
    """Return a connection on which the daemon waits for GO to run a command, or raise OSError."""
    connection = connect(state, HANDSHAKE_SECONDS)
    try:
        write_frame(connection, CALL, _describe(arguments, call_id, started))
        if read_frame(connection)[0] != ACCEPTED:
            raise ConnectionRefusedError("the daemon leaves this command to its caller")
    except OSError:
        connection.close()
        raise
    # A stalled daemon acts only on GO, so giving up before this point is always safe.
    connection.settimeout(None)
    return connection


def _describe(arguments: list[bytes], call_id: str, started: float) -> bytes:
    terminals = "".join(str(int(os.isatty(descriptor))) for descriptor in (0, 1, 2))
    head = (__version__, call_id, repr(started), terminals, str(len(arguments)))
    variables = [
        name + b"=" + value for name, value in os.environb.items() if name.startswith(_VARIABLES)
    ]
    if os.fsdecode(arguments[0]) not in MESSAGE_COMMANDS:
        variables.append(b"PWD=" + os.getcwdb())
    if os.isatty(1):
        columns = os.environ.get("COLUMNS") or os.get_terminal_size(1).columns
        variables.append(os.fsencode(f"COLUMNS={columns}"))
    return b"\0".join([*(field.encode() for field in head), *arguments, *variables])


def write_frame(connection: socket, kind: bytes, payload: bytes = b"") -> None:
    connection.sendall(kind + len(payload).to_bytes(4, "big") + payload)


def read_frame(connection: socket) -> tuple[bytes, bytes]:
    """Return the next frame's kind and payload, or raise OSError if there is no whole one."""
    head = _read_exactly(connection, 5)
    length = int.from_bytes(head[1:], "big")
    if length > LARGEST_FRAME:
        raise ConnectionError("the frame is too large")
    return head[:1], _read_exactly(connection, length)


def _read_exactly(connection: socket, length: int) -> bytes:
    data = bytearray()
    while len(data) < length:
        chunk = connection.recv(min(length - len(data), 1 << 16))
        if not chunk:
            raise ConnectionError("the other side has gone")
        data += chunk
    return bytes(data)
