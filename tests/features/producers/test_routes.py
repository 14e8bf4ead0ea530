import base64
import hmac
import json
from urllib.parse import quote, urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relay.features.notifications.model import mended
from relay.features.producers import payloads, webhooks
from tests.faces.web.serving import TOKEN

PING = f"/ping/{TOKEN}/{quote('백업')}"


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def last(server, *keys):
    newest = server.logged()[0]
    return tuple(newest[key] for key in keys)


def test_ntfy_s_options_come_as_headers_parameters_or_json(server):
    headers = {"tItLe": f"=?UTF-8?B?{encoded('디스크')}?=", "X-Priority": "urgent", "Tags": "a,b"}
    answer = server.ask("/backups", b"95% full\n", **headers).json
    assert answer.items() >= {"event": "message", "topic": "backups", "message": "95% full"}.items()
    assert last(server, "id", "title", "severity", "topic") == (
        *(answer["id"], "디스크", "critical", "backups"),
    )
    assert last(server, "metadata")[0]["tags"] == "a,b"

    server.ask("/t", b"first\nsecond", t="원본".encode(), p="4", Click="https://example.com/1")
    assert last(server, "title", "body", "severity") == (
        *("원본", "first\nsecond\n\nhttps://example.com/1", "alert"),
    )
    server.ask(f"/t/publish?m={quote('한 줄')}&priority=nonsense")
    assert last(server, "title", "severity") == ("한 줄", "info")
    server.ask("/t", b"", Title=b"\xff")
    assert last(server, "title", "body") == ("?", "triggered")
    server.ask("/", {"topic": "t", "title": "긴" * 200, "message": 7, "priority": 5})
    assert last(server, "title", "body", "severity") == ("긴" * 119 + "…", "7", "critical")
    assert last(server, "metadata")[0]["title"] == "긴" * 200

    for body in ("한".encode("cp949"), b"x" * 600_000):
        server.ask("/t", body)
        assert base64.b64decode(last(server, "metadata")[0]["base64"]) == body
    assert server.ask("/", {"message": "x"}).json.items() >= {"code": 40001, "http": 400}.items()


def test_the_token_comes_in_any_way_and_a_refusal_stores_nothing_and_is_counted(server):
    body = json.dumps({"zen": "hi", "hook": {"url": f"/api/webhook/gh?token={TOKEN}"}}).encode()

    def statuses(token):
        signature = "sha256=" + hmac.digest(token.encode(), body, "sha256").hex()
        ways = [
            ("/t", {"Authorization": f"Bearer {token}"}),
            ("/t", {"Authorization": f"Basic {encoded(f'me:{token}')}"}),
            (f"/t?auth={encoded(f'Bearer {token}').rstrip('=')}", {}),
            (f"/api/webhook/a?token={token}", {}),
            ("/api/webhook/a", {"X-Gitlab-Token": token}),
            ("/api/webhook/gh", {"X-Hub-Signature-256": signature, "X-GitHub-Event": "ping"}),
            (PING.replace(TOKEN, token) + "/fail", {}),
        ]
        return {server.ask(path, body, token=None, **headers).status for path, headers in ways}

    assert statuses("wrong") == {401}
    for path in ("/t", "/api/webhook/a", PING):
        assert server.ask(path, b"", Content_Length=str(2 << 20)).status == 413
    assert server.ask(f"/ping/{TOKEN}/other").status == 404
    assert server.ask("/api/send").status == 404
    assert server.logged() == []
    assert server.rt.health.of("refused posts").note == (
        "7 × a wrong or missing token, 3 × over 1 MiB, 1 × an unknown address or check"
    )
    assert statuses(TOKEN) == {200}
    assert len(server.logged()) == 7
    assert TOKEN not in json.dumps(server.logged())


def test_healthchecks_addresses(server, macbook):
    def after(path, body=None):
        assert server.ask(PING + path, body, token=None).data == b"OK"
        return macbook.one("checks", "--json")

    assert after("/log", b"note")["state"] == "new"
    up = after("")
    assert up["state"] == "up"
    assert after("/start")["due"] < up["due"]
    assert after("/3", b"__no_disk__")["state"] == "down"
    assert last(server, "body")[0].endswith("Exit 3.\n\noutput:\n```\n__no_disk__\n```")
    assert [after(path)["state"] for path in ("/0", "/fail")] == ["up", "down"]
    assert len(server.logged()) == 3


def pushed(server):
    """Return the titles that wait for the chat. This server has no courier to take them."""
    sql = "SELECT title FROM posts JOIN notifications n ON n.position = subject ORDER BY n.position"
    return [row["title"] for row in server.rt.db.all(sql)]


def test_an_alert_is_pushed_when_it_begins_and_when_it_ends(server):
    def alert(host, status="firing", start="t1"):
        labels = {"alertname": "Disk", "instance": host, "severity": "sev-2"}
        return {"status": status, "labels": labels, "fingerprint": host, "startsAt": start}

    posts = [
        [alert("a"), alert("b")],
        [alert("a"), alert("b")],
        [alert("a", "resolved"), alert("b"), alert("c")],
        [alert("a", "resolved")],
        [alert("c", "resolved")],
        [alert("c", start="t2")],
    ]
    for alerts in posts:
        assert server.ask("/api/webhook/am?topic=ops", {"alerts": alerts}).status == 200
    assert last(server, "severity", "source", "topic") == ("alert", "am", "ops")
    for status in (0, 0, 1):
        beat = {
            "heartbeat": {"status": status, "msg": "timeout"},
            "monitor": {"id": 1, "name": "nas"},
        }
        server.ask("/api/webhook/kuma", beat)
    assert pushed(server) == [
        *("Disk: a (and 1 more)", "Resolved: Disk: a", "Disk: c", "Resolved: Disk: c", "Disk: c"),
        *("nas is down", "nas is up"),
    ]
    assert len(server.logged()) == 10


RUN = {"name": "CI", "conclusion": "failure", "html_url": "https://example.com/run"}
GITHUB = {"action": "completed", "workflow_run": RUN, "repository": {"full_name": "me/app"}}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def test_any_body_is_understood_or_at_least_kept(server):
    deep = "[" * 100 + "]" * 100
    cases = [
        (GITHUB, {"X-GitHub-Event": "workflow_run"}, "me/app workflow run failure: CI", "alert"),
        ({"attachments": [{"title": "배포", "text": "done"}]}, {}, "배포", "info"),
        ({"blocks": [{"text": {"text": "In a block"}}]}, {}, "In a block", "info"),
        ({"title": "a" * 200, "level": "FATAL"}, {}, "a" * 119 + "…", "critical"),
        ({"temperature": 21}, {}, "A webhook from s", "info"),
        (urlencode({"payload": '{"text": "양식"}'}).encode(), FORM, "양식", "info"),
        (b"subject=Hi+there&severity=odd", FORM, "Hi there", "alert"),
        (b"plain \xff words", FORM, "plain \ufffd words", "info"),
        (b'{"text": NaN}', {}, '{"text": NaN}', "info"),
        (b'{"text": "\\ud83d"}', {}, '{"text": "\\ud83d"}', "info"),
        (deep.encode(), {}, deep[:119] + "…", "info"),
    ]
    for body, headers, title, severity in cases:
        assert server.ask("/api/webhook/s", body, **headers).status == 200
        assert last(server, "title", "severity") == (title, severity)
        assert not isinstance(body, dict) or last(server, "metadata") == (body,)


KEYS = "alerts labels status annotations heartbeat monitor text blocks attachments commits issue"
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner)
    ),
    max_leaves=12,
)


@pytest.mark.parametrize("github_event", [None, "push"])
@settings(max_examples=60)
@given(VALUES)
def test_no_shape_of_json_is_refused(github_event, value):
    payload = payloads.parse(json.dumps(value).encode(), "application/json")
    event = webhooks.summary(webhooks.events_in(payload, github_event))
    assert payload == value
    assert mended(title=event.title, body=event.body, severity=event.severity).title
