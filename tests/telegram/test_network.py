"""Reaching Telegram over TLS and through a proxy, with both clients."""

import base64
import select
import socket
import socketserver
import ssl
import threading

import pytest
import trustme

from relay.sandbox.telegram import Simulator
from relay.settings.routing import bot_of

SEND = ("send", "macbook", "wsl", "알림")
AUTHORITY = trustme.CA()


@pytest.fixture
def telegram():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    AUTHORITY.issue_cert("127.0.0.1").configure_cert(context)
    with Simulator(flood_limits=False, tls=context) as simulator:
        yield simulator


@pytest.fixture
def ca_file(tmp_path):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
    return tmp_path / "ca.pem"


class Tunnel(socketserver.StreamRequestHandler):
    def handle(self):
        head = b"".join(iter(self.rfile.readline, b"\r\n"))
        if base64.b64encode(b"me:open sesame") not in head:
            self.wfile.write(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
            return
        port = int(head.split()[1].rpartition(b":")[2])
        with socket.create_connection(("127.0.0.1", port)) as far:
            self.server.tunnels += 1
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)


@pytest.fixture
def proxy():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads, server.tunnels = True, 0
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def test_an_unknown_certificate_is_refused_with_the_setting_to_use(macbook, telegram, ca_file):
    assert "RELAY_CA_FILE" in macbook.fails(*SEND, "하나")
    assert telegram.lines("wsl") == []
    macbook.set(RELAY_CA_FILE=ca_file)
    macbook.ok(*SEND, "하나")
    assert telegram.lines("wsl") == ["[🍎→🪟] [알림] 하나"]


def test_lines_and_parcels_all_go_through_the_proxy(macbook, wsl, telegram, ca_file, proxy):
    for machine in (macbook, wsl):
        url = f"http://me:open%20sesame@127.0.0.1:{proxy.server_address[1]}"
        machine.set(RELAY_CA_FILE=ca_file, HTTPS_PROXY=url)
        machine.start()
    macbook.ok(*SEND, "터널")
    assert wsl.take()["text"] == "터널"
    assert telegram.connections <= proxy.tunnels


def test_a_wrong_proxy_password_is_not_shown(macbook, ca_file, proxy):
    url = f"http://me:wrong-word@127.0.0.1:{proxy.server_address[1]}"
    macbook.set(RELAY_CA_FILE=ca_file, RELAY_PROXY=url)
    error = macbook.fails(*SEND, "막힘")
    assert "through the proxy" in error
    assert "wrong-word" not in error + macbook.ok("history", "--json")


def test_a_connection_is_reused_until_the_other_end_closes_it(macbook, telegram, ca_file):
    macbook.set(RELAY_CA_FILE=ca_file)
    macbook.rt.poster.call(bot := bot_of("macbook", macbook.rt.settings), "getMe")
    macbook.rt.poster.call(bot, "getMe")
    assert telegram.connections == 1
    with telegram.offline():
        pass
    macbook.rt.poster.call(bot, "getMe")
    assert telegram.connections == 2
