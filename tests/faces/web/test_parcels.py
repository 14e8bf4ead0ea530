"""The direct lane's route, which anyone can reach."""

import socket
from contextlib import ExitStack, suppress

from relay.faces.web import bodies
from relay.sandbox.machine import eventually
from tests.faces.web.serving import ask

SIZE = 8 << 20


def test_unfinished_parcels_are_bounded_in_memory_and_in_time(macbook, server, monkeypatch):
    monkeypatch.setattr(bodies, "BODY_SECONDS", 4)
    head = f"POST /parcel HTTP/1.1\r\nHost: x\r\nContent-Length: {SIZE}\r\n\r\n".encode()
    with ExitStack() as stack:
        senders, read_whole = [], 0
        for _ in range(12):
            sender = stack.enter_context(socket.create_connection(("127.0.0.1", macbook.port)))
            sender.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 16)
            sender.settimeout(0.2)
            with suppress(TimeoutError):
                sender.sendall(head + bytes(SIZE - 1))
                read_whole += 1
            senders.append(sender)
        assert read_whole <= 2 * bodies.LARGE_AT_ONCE
        eventually(lambda: ask(macbook, "/healthz").status == 200)
        for sender in senders:
            sender.settimeout(30)
            assert sender.recv(100).split()[1] == b"408"
