"""The sockets: a listener on loopback, a thread for each connection, and the link's delay."""

import selectors
import socket
import ssl
import sys
import threading
from contextlib import suppress

from relay.sandbox.telegram.clock import Clock
from relay.sandbox.telegram.gateway import Gateway
from relay.sandbox.telegram.wire import Malformed, Response, read_request

HOST = "127.0.0.1"
BACKLOG = 1024


class Server:
    """Serves a gateway on one port, which it can leave and come back to."""

    def __init__(self, gateway: Gateway, clock: Clock, tls: ssl.SSLContext | None) -> None:
        self.round_trip = 0.0
        self.connections = 0
        self._gateway = gateway
        self._clock = clock
        self._tls = tls
        self._closed = threading.Event()
        self._lock = threading.Lock()
        self._open: dict[socket.socket, threading.Thread] = {}
        self._acceptor: tuple[threading.Thread, socket.socket] | None = None
        self._listener = _bound(0)
        self._port = self._listener.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://{HOST}:{self._port}"

    def listen(self) -> None:
        if self._acceptor or self._closed.is_set():
            return
        if self._listener.fileno() < 0:
            self._listener = _bound(self._port)
        self._listener.listen(BACKLOG)
        self._listener.setblocking(False)
        stop, stopped = socket.socketpair()
        thread = threading.Thread(target=self._accept_until, args=(stopped,), daemon=True)
        self._acceptor = thread, stop
        thread.start()

    def disconnect(self) -> None:
        """Refuse new connections and cut the open ones."""
        if self._acceptor is None:
            return
        thread, stop = self._acceptor
        self._acceptor = None
        # A forked child may hold this socket too, and then closing it would wake nobody.
        _cut(stop)
        thread.join()
        stop.close()
        _cut(self._listener)
        self._listener.close()
        if sys.platform == "linux":
            # This keeps the port from other programs. Elsewhere it would make clients hang.
            self._listener = _bound(self._port)
        with self._lock:
            for connection in self._open:
                _cut(connection)

    def close(self) -> None:
        """Free the port, and wait for the threads to end."""
        self._closed.set()
        self.disconnect()
        self._listener.close()
        self._gateway.close()
        with self._lock:
            threads = list(self._open.values())
        for thread in threads:
            # A call that drew its stall just as the gateway closed needs a second release.
            while thread.is_alive():
                self._gateway.close()
                thread.join(0.05)

    def _accept_until(self, stopped: socket.socket) -> None:
        with stopped, selectors.DefaultSelector() as selector:
            selector.register(self._listener, selectors.EVENT_READ)
            selector.register(stopped, selectors.EVENT_READ)
            while all(key.fileobj is not stopped for key, _ in selector.select()):
                # The client may be gone already.
                with suppress(OSError):
                    self._accept()

    def _accept(self) -> None:
        connection, _ = self._listener.accept()
        self.connections += 1
        connection.setblocking(True)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._tls:
            connection = self._tls.wrap_socket(
                connection, server_side=True, do_handshake_on_connect=False
            )
        thread = threading.Thread(target=self._serve, args=(connection,), daemon=True)
        with self._lock:
            self._open[connection] = thread
        thread.start()

    def _serve(self, connection: socket.socket) -> None:
        try:
            with suppress(OSError, EOFError):
                self._travel(round_trips=1)
                if isinstance(connection, ssl.SSLSocket):
                    self._travel(round_trips=1)
                    connection.do_handshake()
                self._converse(connection)
        finally:
            with self._lock:
                del self._open[connection]
                connection.close()

    def _converse(self, connection: socket.socket) -> None:
        with connection.makefile("rb") as reader:
            keep_alive = True
            while keep_alive:
                response: Response | None
                try:
                    request = read_request(reader, connection)
                except Malformed:
                    response, keep_alive = Response.of_front_proxy(400), False
                else:
                    self._travel(round_trips=0.5)
                    response = self._gateway.handle(request, lambda: _cut(connection))
                    keep_alive = request.keep_alive
                self._travel(round_trips=0.5)
                if response is None:
                    return
                connection.sendall(response.to_bytes(self._clock.now(), keep_alive))

    def _travel(self, round_trips: float) -> None:
        if self.round_trip:
            self._closed.wait(self.round_trip * round_trips)


def _bound(port: int) -> socket.socket:
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind((HOST, port))
    return listener


def _cut(connection: socket.socket) -> None:
    # SSLSocket's own shutdown would take the TLS state away from the thread that is reading.
    with suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)
