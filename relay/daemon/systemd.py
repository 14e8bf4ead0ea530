"""Telling systemd that the daemon is ready, and that it is still alive."""

import socket
from collections.abc import Mapping
from contextlib import suppress


def notify(environ: Mapping[str, str], *lines: str) -> None:
    """Send a notification such as `READY=1`. Outside systemd this does nothing."""
    if address := environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
            sock.setblocking(False)
            abstract = "\0" + address[1:] if address.startswith("@") else address
            sock.sendto("\n".join(lines).encode(errors="replace"), abstract)
