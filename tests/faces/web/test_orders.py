"""The routes that give orders, and their token."""

import socket

import pytest

from relay.sandbox.machine import eventually
from tests.faces.web.serving import CREATE, TOKEN, Server

ORDER = {"from": "macbook", "to": "macbook", "type": "명령", "text": "make test"}


@pytest.fixture
def ask(server, macbook):
    token = macbook.ok("web", "--orders-token")
    return lambda name, body, **more: server.ask(f"/api/messages/{name}", body, token, **more)


def test_an_order_is_sent_taken_answered_and_waited_for(ask, server, macbook):
    order = ask("send", ORDER, Idempotency_Key="k").json["message"]["id"]
    assert ask("send", ORDER, Idempotency_Key="k").json["by_key"]
    assert ask("wait", {"id": order, "wait": 0}).status == 409
    assert [each["id"] for each in ask("recv", {"wait": 30}).json["messages"]] == [order]
    assert ask("reply", {"id": order, "text": "412 passed"}).status == 200
    assert ask("wait", {"id": order}).json["result"]["text"] == "412 passed"
    assert server.ask(CREATE, {"title": "t"}, macbook.ok("web", "--orders-token")).status == 200


@pytest.mark.parametrize("name", ["send", "recv", "reply", "wait"])
def test_the_producers_token_gives_no_orders(server, macbook, name):
    refusal = server.ask(f"/api/messages/{name}", ORDER, TOKEN)
    assert (refusal.status, "--orders-token" in refusal.json["error"]) == (401, True)
    assert macbook.rows("history", "--json") == []


def test_a_request_can_neither_name_a_file_nor_wait_for_ever(ask, macbook):
    assert ask("send", ORDER | {"files": [str(macbook.paths.env_file)]}).json["field"] == "files"
    assert ask("recv", {"follow": True}).json["field"] == "follow"


def test_a_caller_that_has_left_takes_nothing(ask, macbook):
    body = b'{"wait": 60}'
    head = (
        "POST /api/messages/recv HTTP/1.1\r\nHost: localhost\r\n"
        f"Authorization: Bearer {macbook.ok('web', '--orders-token')}\r\n"
        f"Content-Length: {len(body)}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", macbook.port)) as leaving:
        leaving.sendall(head.encode() + body)
        assert ask("recv", {"wait": 0.2}).json["messages"] == []
    assert ask("recv", {"wait": 0.2}).json["messages"] == []
    order = ask("send", ORDER).json["message"]["id"]
    assert [each["id"] for each in ask("recv", {"wait": 30}).json["messages"]] == [order]


def test_a_token_whose_file_is_changed_or_deleted_stops_working(macbook):
    server = Server(macbook)
    macbook.set(RELAY_HTTP__TOKEN="")
    server.start()

    def status(path, token=None, **headers):
        try:
            return server.ask(path, None, token, **headers).status
        except OSError:  # It is between two tokens.
            return None

    try:
        old, orders = macbook.ok("web", "--token"), macbook.ok("web", "--orders-token")
        cookie = server.ask(server.sign_in_path, token=None).headers["Set-Cookie"].split(";")[0]
        assert status("/page/app.js", Cookie=cookie) == status("/openapi.json", orders) == 200
        (macbook.paths.state / "http-token").write_text("a-new-token")
        (macbook.paths.state / "orders-token").unlink()
        eventually(lambda: status("/openapi.json", orders) == 401)
        eventually(lambda: status("/openapi.json", "a-new-token") == 200)
        assert status("/openapi.json", old) == status("/page/app.js", Cookie=cookie) == 401
    finally:
        server.stop()
