"""Warm connections on the standard library, and how a request can fail before it leaves."""

import http.client
import os
import select
import socket
import ssl
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from relay.errors import RelayError
from relay.settings.model import Settings
from relay.settings.network import address_family, proxy_url, tls_context

CONNECT_SECONDS = 5.0
# Routers forget a quiet connection without a word, and a request written to it is then uncertain.
IDLE_SECONDS = 50.0
_KEPT = 4


class RequestFailed(RelayError):
    """A call that did not succeed. No text of one ever holds a token or a URL."""


class Unreachable(RequestFailed):
    """The request never left, so nothing happened."""


def unreachable(error: BaseException, service: str, *, through_proxy: bool) -> Unreachable:
    """Describe a failure to connect, without quoting it: it may hold a proxy's password."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return Unreachable(
            f"{service}'s certificate could not be verified ({error.verify_message}). If a proxy "
            "inspects TLS here, set RELAY_CA_FILE to its certificate. Check the clock, too."
        )
    cause = "it timed out" if isinstance(error, TimeoutError) else type(error).__name__
    if isinstance(error, socket.gaierror):
        cause = "its name did not resolve"
    elif isinstance(error, OSError) and error.errno and not isinstance(error, ssl.SSLError):
        cause = os.strerror(error.errno).lower()
    if through_proxy:
        return Unreachable(
            f"cannot reach {service} through the proxy ({cause}). "
            "Check RELAY_PROXY or HTTPS_PROXY, and its password."
        )
    return Unreachable(f"cannot reach {service} ({cause}). Check the network.")


@dataclass(frozen=True)
class _Way:
    """The two ends of a connection."""

    family: socket.AddressFamily
    local: str
    remote: Any

    @classmethod
    def of(cls, sock: socket.socket) -> "_Way | None":
        try:
            return cls(sock.family, sock.getsockname()[0], sock.getpeername())
        except OSError:
            return None

    def is_current(self) -> bool:
        """Whether a new connection would leave from the same address. Asking sends no packet."""
        try:
            with socket.socket(self.family, socket.SOCK_DGRAM) as probe:
                probe.connect(self.remote)
                return bool(probe.getsockname()[0] == self.local)
        except OSError:
            return False


@dataclass
class _Idle:
    connection: http.client.HTTPConnection
    since: float
    since_by_wall: float

    def is_usable(self) -> bool:
        idle = time.monotonic() - self.since
        # The monotonic clock stops while the machine sleeps, and the wall clock does not.
        slept = abs(time.time() - self.since_by_wall - idle) > 2
        if idle > IDLE_SECONDS or slept:
            return False
        hung_up = select.poll()
        hung_up.register(self.connection.sock, select.POLLIN)
        way = _Way.of(self.connection.sock)
        return not hung_up.poll(0) and way is not None and way.is_current()


class Connections:
    """A small pool. Failing to get a connection proves that no request has left."""

    def __init__(self, settings: Settings, url: str, service: str = "Telegram") -> None:
        self._settings, self._service = settings, service
        self._api = urlsplit(url)
        self._idle: list[_Idle] = []
        self._lock = threading.Lock()
        self._last_way: _Way | None = None

    def take(self) -> http.client.HTTPConnection:
        """Return a connection that is open, or raise Unreachable."""
        while idle := self._pop():
            if idle.is_usable():
                return idle.connection
            idle.connection.close()
        secure = self._api.scheme == "https"
        host, port = self._api.hostname or "", self._api.port or (443 if secure else 80)
        connection = http.client.HTTPConnection(host, port)
        connection.default_port = 443 if secure else 80
        connection.auto_open = 0
        connection.sock = self._connect(host, port, secure=secure)
        self._last_way = _Way.of(connection.sock)
        return connection

    def network_has_changed(self) -> bool:
        """Whether the machine has left the network of the last connection. It says so once."""
        way = self._last_way
        if way is None or way.is_current():
            return False
        self._last_way = None
        return True

    def give_back(self, connection: http.client.HTTPConnection) -> None:
        with self._lock:
            if connection.sock is not None and len(self._idle) < _KEPT:
                self._idle.append(_Idle(connection, time.monotonic(), time.time()))
                return
        connection.close()

    def close(self) -> None:
        while idle := self._pop():
            idle.connection.close()

    def _pop(self) -> _Idle | None:
        with self._lock:
            return self._idle.pop() if self._idle else None

    def _connect(self, host: str, port: int, *, secure: bool) -> socket.socket:
        proxy = proxy_url(self._settings, self._api.geturl())
        context = tls_context(self._settings) if secure else None
        deadline = time.monotonic() + CONNECT_SECONDS
        failure: Exception = TimeoutError()
        try:
            ways = [proxy] if proxy else _resolve(host, port, address_family(self._settings))
        except (OSError, UnicodeError) as error:
            ways, failure = [], error
        for number, way in enumerate(ways):
            # Each address gets its share of the time, so one that stalls leaves some to the next.
            seconds = max(0.5, (deadline - time.monotonic()) / min(2, len(ways) - number))
            try:
                sock = _dial(way, host, port, seconds)
                return context.wrap_socket(sock, server_hostname=host) if context else sock
            except Exception as error:  # The proxy library has errors of its own.
                failure = error
            if time.monotonic() > deadline:
                break
        raise unreachable(failure, self._service, through_proxy=proxy is not None)


def _dial(way: Any, host: str, port: int, seconds: float) -> socket.socket:
    """Connect through a proxy's URL, or to one resolved address."""
    if isinstance(way, str):
        from python_socks.sync import Proxy

        sock: socket.socket = Proxy.from_url(way, rdns=True).connect(host, port, timeout=seconds)
    else:
        sock = socket.create_connection(way[:2], seconds)
    sock.settimeout(seconds)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return sock


def _resolve(host: str, port: int, family: socket.AddressFamily) -> list[Any]:
    """Return the host's addresses, IPv4 first: a broken IPv6 route often connects, then stalls."""
    answer: Future[list[Any]] = Future()

    def look_up() -> None:
        try:
            answer.set_result(socket.getaddrinfo(host, port, family, socket.SOCK_STREAM))
        except (OSError, UnicodeError) as error:
            answer.set_exception(error)

    # A lookup has no timeout of its own, and can hang for half a minute on a dead network.
    threading.Thread(target=look_up, daemon=True).start()
    found = answer.result(CONNECT_SECONDS)
    return [entry[4] for entry in sorted(found, key=lambda entry: entry[0] != socket.AF_INET)]
