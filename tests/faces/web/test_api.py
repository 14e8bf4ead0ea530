import gzip
import http.client
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from relay.sandbox.machine import eventually
from relay.sandbox.telegram import Fault
from tests.faces.web.serving import CREATE, INGEST, TOKEN, ask
from tests.features.notifications.model_server import ModelServer

MAIL = {"from": "bank@example.com", "uid": "7", "subject": "Your card statement"}


def logged(machine):
    return machine.rt.db.value("SELECT count(*) FROM notifications")


def test_a_create_is_logged_pushed_and_read_back(server, telegram):
    fields = {"title": "백업 <완료>", "body": "a\0b", "metadata": {"n": 2**70}, "source": "cron:b"}
    made = server.ask(CREATE, fields)
    receipt = {"ok": True, "pushed": ["telegram:private"], "failed": [], "queued": []}
    assert (made.status, made.json) == (200, receipt | {"id": made.json["id"]})
    assert telegram.lines("macbook")[0].startswith("[CRON] 백업 <완료>")
    found = server.ask("/api/notifications/recent?search=%EB%B0%B1", token=server.orders_token)
    [read] = found.json["notifications"]
    assert read.items() >= fields.items()


def test_a_bad_request_names_its_field_and_stores_nothing(server, macbook):
    cases = [
        ({}, "title"),
        ({"title": " \u200b"}, "title"),
        ({"title": "x" * 121}, "title"),
        ({"title": "a\nb"}, "title"),
        ({"title": 5}, "title"),
        ({"title": "\ud83d"}, "title"),
        ({"title": "t", "severity": "urgent"}, "severity"),
        ({"title": "t", "body": "가" * 90_000}, "body"),
        ({"title": "t", "metadata": {"x": float("nan")}}, "metadata"),
        ({"title": "t", "metadata": {"x": "\udc00"}}, "metadata"),
        ({"title": "t", "metadata": json.loads("[" * 40 + "1" + "]" * 40)}, "metadata"),
        ({"title": "t", "push_channels": "web:a"}, "push_channels"),
        ({"title": "t", "push_channels": [1]}, "push_channels.0"),
        ({"title": "t", "titel": "t"}, "titel"),
        (b"", "request"),
        (b"[]", "request"),
        (b"title=x", "request"),
        (b"[" * 100_000, "request"),
        ('{"title": "완료"}'.encode("cp949"), "request"),
    ]
    for body, field in cases:
        refused = server.ask(CREATE, body)
        assert (refused.status, refused.json["ok"], refused.json["field"]) == (400, False, field)
        assert field in refused.json["error"]
    for fields, field in [
        ({"uid": 1}, "from"),
        (MAIL | {"from": 0}, "from"),
        (MAIL | {"uid": ""}, "uid"),
    ]:
        assert server.ask(INGEST, fields).json["field"] == field
    for query, field in [("limit=", "limit"), (f"search={'%EA%B0%80' * 1000}", "search")]:
        refused = server.ask(f"/api/notifications/recent?{query}", token=server.orders_token)
        assert refused.json["field"] == field
    assert logged(macbook) == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_from_a_windows_file_is_read(server, macbook, encoding):
    assert server.ask(CREATE, '{"title": "완료"}\r\n'.encode(encoding)).status == 200
    assert macbook.one("notify", "recent", "--json")["title"] == "완료"


def test_over_a_mebibyte_is_413_whether_or_not_the_length_is_given(server):
    exact = b'{"title": "t"}'.ljust(1 << 20)
    assert server.ask(CREATE, exact).status == 200
    for body in (exact + b" ", iter([exact, b" "])):
        refused = server.ask(CREATE, body)
        assert (refused.status, refused.json["ok"]) == (413, False)


def test_unknown_routes_and_methods_are_json_too(server):
    assert server.ask("/nothing").json["ok"] is False
    wrong = server.ask(CREATE)
    assert (wrong.status, wrong.headers["Allow"], wrong.json["ok"]) == (405, "POST", False)


def test_broken_http_gets_json_that_does_not_quote_it(server, macbook):
    with socket.create_connection(("127.0.0.1", macbook.port)) as link:
        link.sendall(f"POST {CREATE} HTTP/1.1\r\nAuthorization Bearer {TOKEN}\r\n\r\n".encode())
        head, _, body = link.makefile("rb").read().partition(b"\r\n\r\n")
    assert (head.split()[1], json.loads(body)["field"]) == (b"400", "request")
    assert TOKEN.encode() not in body


@pytest.mark.parametrize(("length", "first"), [(14, b"100"), (2 << 20, b"413")])
def test_a_client_that_asks_before_sending_its_body_is_told(server, macbook, length, first):
    headers = f"Host: localhost\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: {length}"
    with socket.create_connection(("127.0.0.1", macbook.port)) as link:
        link.sendall(
            f"POST {CREATE} HTTP/1.1\r\n{headers}\r\nExpect: 100-Continue\r\n\r\n".encode()
        )
        answer = link.makefile("rb")
        assert answer.readline().split()[1] == first
        if first == b"100":
            link.sendall(b'{"title": "t"}')
            assert [answer.readline(), answer.readline()] == [b"\r\n", b"HTTP/1.1 200 OK\r\n"]


def test_a_compressed_body_is_measured_once_it_is_unpacked(server):
    for size, status in ((1 << 20, 200), (200 << 20, 413)):
        body = gzip.compress(b'{"title": "t"}'.ljust(size), 1)
        assert server.ask(CREATE, body, Content_Encoding="gzip").status == status
    assert server.ask(CREATE, b"not gzip", Content_Encoding="gzip").json["field"] == "request"


def test_creates_that_share_a_commit_each_get_their_own_answer(server, macbook):
    server.ask(CREATE, {"title": "first"}, Idempotency_Key="taken")

    def post(number):
        key = [{}, {"Idempotency_Key": str(number)}, {"Idempotency_Key": "taken"}][number % 3]
        return server.ask(CREATE, {"title": str(number), "push_channels": [f"web:{number}"]}, **key)

    with ThreadPoolExecutor(12) as pool:
        answers = [each.json for each in pool.map(post, range(120))]
    rows = macbook.rt.db.all("SELECT * FROM notifications JOIN web_entries USING (position)")
    stored = {row["id"]: (row["title"], [row["channel"]]) for row in rows}
    assert [each["ok"] for each in answers] == [True, True, False] * 40
    told = {each["id"]: (str(n), each["pushed"]) for n, each in enumerate(answers) if each["ok"]}
    assert (stored, logged(macbook)) == (told, 81)


def test_one_idempotency_key_makes_one_notification(server, macbook, telegram):
    def post(_):
        return server.ask(CREATE, {"title": "once"}, Idempotency_Key="k\xe9y").json

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(post, range(6)))
    server.restart()
    assert {answer["id"] for answer in answers} == {post(0)["id"]}
    assert (logged(macbook), len(telegram.lines("macbook"))) == (1, 1)
    reused = server.ask(CREATE, {"title": "other"}, Idempotency_Key="k\xe9y")
    assert (reused.status, reused.json["field"]) == (400, "Idempotency-Key")


def test_a_mail_is_known_again_by_its_content_or_by_its_key(server, macbook):
    first = server.ask(INGEST, MAIL | {"uid": 7, "mailbox": "INBOX"}, Idempotency_Key="m").json
    assert server.ask(INGEST, MAIL).json == first
    assert (
        server.ask(INGEST, MAIL | {"preview": "fetched later"}, Idempotency_Key="m").json == first
    )
    assert logged(macbook) == 1


def test_creates_go_on_while_the_classifier_and_telegram_hang(server, macbook, telegram):
    macbook.ok("notify", "subscribe", "card", "--channel", "web:a")
    telegram.fail(Fault.stall(), method="sendMessage")
    with ModelServer() as model, ThreadPoolExecutor(21) as pool:
        model.answering.clear()
        macbook.set(RELAY_CLASSIFIER__URL=model.url, RELAY_CLASSIFIER__TIMEOUT=120)
        server.restart()
        waiting = [pool.submit(server.ask, INGEST, MAIL | {"uid": uid}) for uid in range(20)]
        waiting.append(pool.submit(server.ask, CREATE, {"title": "stalls"}))
        eventually(lambda: len(model.requests) >= 16 and telegram.count("sendMessage"))
        assert server.ask(CREATE, {"title": "t"}).json["queued"] == ["telegram:private"]
        assert not any(each.done() for each in waiting[:20])
        model.answering.set()
        telegram.heal()
        assert {each.result().status for each in waiting} == {200}


def test_what_was_answered_ok_survives_a_kill(macbook):
    macbook.set(RELAY_HTTP__TOKEN=TOKEN)
    macbook.start()
    answered = []

    def produce():
        while macbook.daemon:
            try:
                answered.append(ask(macbook, CREATE, {"title": "t"}).json["id"])
            except (OSError, http.client.HTTPException):
                continue

    with ThreadPoolExecutor(4) as pool:
        producers = [pool.submit(produce) for _ in range(4)]
        try:
            eventually(lambda: len(answered) > 200)
        finally:
            macbook.kill()
    assert [each.exception() for each in producers] == [None] * 4
    stored = {row["id"] for row in macbook.rt.db.all("SELECT id FROM notifications")}
    assert stored >= set(answered)
