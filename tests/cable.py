"""A stretch of network between two loopback ports, which can be slow, frozen or cut."""

import queue
import socket
import socketserver
import threading
import time
from contextlib import suppress
from typing import Self


class Cable:
    """Passes what arrives at `url` on to `port`, half a `round_trip` later in each direction."""

    def __init__(self, port: int, round_trip: float = 0) -> None:
        self.round_trip = round_trip
        self._port = port
        self._is_cut = False
        self._flowing = threading.Event()
        self._flowing.set()
        self._open: set[socket.socket] = set()
        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), self._carry)  # type: ignore[arg-type]
        self._server.daemon_threads = True
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.cut()
        self._server.shutdown()
        self._server.server_close()

    def cut(self) -> None:
        """Close every connection, and each new one at once."""
        self._is_cut = True
        _hang_up(*self._open)
        self._flowing.set()

    def freeze(self) -> None:
        """Pass nothing on and close nothing, like a machine that has gone to sleep."""
        self._flowing.clear()

    def mend(self) -> None:
        self._is_cut = False
        self._flowing.set()

    def _carry(self, near: socket.socket, *_: object) -> None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as far:
            self._open |= {near, far}
            if not self._is_cut:
                back = threading.Thread(target=self._pass_on, args=(far, near), daemon=True)
                back.start()
                self._pass_on(near, far)
                back.join()
            self._open -= {near, far}

    def _pass_on(self, source: socket.socket, sink: socket.socket) -> None:
        chunks: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

        def read() -> None:
            with suppress(OSError):
                while data := source.recv(1 << 16):
                    chunks.put((time.monotonic() + self.round_trip / 2, data))
            chunks.put((0, b""))

        threading.Thread(target=read, daemon=True).start()
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (chunk := chunks.get())[1]:
                time.sleep(max(0, chunk[0] - time.monotonic()))
                self._flowing.wait()
                sink.sendall(chunk[1])
        _hang_up(source, sink)


def _hang_up(*ends: socket.socket) -> None:
    for end in ends:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
