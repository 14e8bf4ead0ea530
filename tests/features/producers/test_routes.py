import base64
import hmac
import http.client
import json
from contextlib import closing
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
    for path in ("/t", "/api/webhook/a"):
        assert server.ask(path, b"", Content_Length=str(2 << 20)).status == 413
    assert server.ask(f"/ping/{TOKEN}/other").status == 404
    assert server.ask("/api/send").status == 404
    assert server.logged() == []
    assert server.rt.health.of("refused posts").note == (
        "7 × a wrong or missing token, 2 × over 1 MiB, 1 × an unknown address or check"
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


def test_a_ping_counts_whatever_its_method_slash_or_length(server, macbook):
    log = b"line\n" * 600_000 + b"no space left"
    for method, path, body, state in (
        ("PUT", "/", None, "up"),
        ("POST", "/fail/", log, "down"),
        ("HEAD", "", None, "up"),
        ("PATCH", "/1", iter([log]), "down"),
    ):
        with closing(http.client.HTTPConnection("127.0.0.1", macbook.port)) as connection:
            connection.request(method, PING + path, body)
            assert connection.getresponse().status == 200
        assert macbook.one("checks", "--json")["state"] == state
        assert not body or "no space left" in last(server, "body")[0][:800]


def test_ntfy_s_rarer_options_are_followed_or_named(server):
    def posted(path="/t", body=b"x", **headers):
        assert server.ask(path, body, **headers).status == 200
        return last(server, "title", "body", "severity")

    assert posted("/t?priority=5", Priority="u=1, i")[2] == "critical"
    assert posted(X_Priority="5", Priority="1")[2] == "critical"
    assert posted(body=b"", Message=r"a\nb")[:2] == ("a", "a\nb")
    assert posted(body=rb"C:\new")[1] == r"C:\new"
    assert posted(body=b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")[0] == "A file: attachment"
    assert posted(body="가득 찬 디스크를 비웠습니다".encode()[1:-1] + b" ok" * 9)[1].endswith("ok")
    link = "https://example.com/a.png?v=1"
    assert posted(body=b"", Attach=link)[1] == f"A file: a.png\n\n{link}"
    assert posted(body=b"x" * 900, Attach=link)[1].startswith(link)
    actions = f'view, Open it, {link}, clear=true; action=http, label="Shut; now", url=https://x'
    listed = [
        {"action": "view", "label": "Open it", "url": link},
        {"action": "http", "label": "Shut; now"},
    ]
    shown = f"x\n\nOpen it: {link}\nNot available in relay: the button “Shut; now”."
    assert posted(Actions=actions)[1] == posted(Actions=json.dumps(listed))[1] == shown
    assert posted("/", {"topic": "t", "message": "x", "actions": listed})[1] == shown

    before = server.logged()
    for refused, cause in (
        (server.ask("/t", b"x", In="30min"), "cannot delay"),
        (server.ask("/", {"topic": "t", "delay": "9am"}), "cannot delay"),
        (server.ask("/t?tpl=yes", b"{}"), "templates"),
    ):
        assert (refused.status, cause in refused.json["error"]) == (400, True)
    assert server.logged() == before


def test_uptime_kuma_s_multipart_and_get(server):
    beat = {"heartbeat": {"status": 0, "msg": "시간 초과"}, "monitor": {"name": "nas"}}
    data = json.dumps(beat, ensure_ascii=False)
    form = f'--b\r\nContent-Disposition: form-data; name="data"\r\n\r\n{data}\r\n--b--\r\n'
    query = urlencode({name: json.dumps(value) for name, value in beat.items()} | {"token": TOKEN})
    server.ask("/api/webhook/a/", form.encode(), Content_Type="multipart/form-data; boundary=b")
    server.ask(f"/api/webhook/b?{query}", token=None)
    assert server.ask("/api/webhook/c").status == 405
    assert [(n["title"], n["body"], n["severity"], n["metadata"]) for n in server.logged()] == [
        ("nas is down", "시간 초과", "alert", beat)
    ] * 2


def test_grafana_s_own_title_and_message(server):
    for status in ("firing", "firing", "resolved"):
        alert = {"status": status, "labels": {"alertname": "A", "severity": "critical"}}
        server.ask("/api/webhook/g", {"alerts": [alert], "title": "디스크", "message": "95%"})
    assert pushed(server) == ["디스크", "Resolved: 디스크"]
    assert [(n["body"], n["severity"]) for n in server.logged()[::2]] == [
        *(("95%", "info"), ("95%", "critical")),
    ]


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


FIELDS = [{"title": "Host", "value": "<https://x/1|db &amp; cache>"}]
SECTION = {"fields": [{"text": "Down"}], "accessory": {"text": {"text": "Go"}, "url": "https://x"}}
ADVISORY = {
    "security_advisory": {"summary": "RCE", "severity": "critical"},
    "html_url": "https://x",
}
RULE = {"description": "SQL injection", "severity": "error", "security_severity_level": "high"}


@pytest.mark.parametrize(
    ("github_event", "payload", "said", "severity"),
    [
        (
            None,
            {"text": "Monitor alert", "attachments": [{"color": "danger", "fields": FIELDS}]},
            "Monitor alert\n\nHost: db & cache (https://x/1)",
            "alert",
        ),
        (None, {"attachments": [{"color": "#e01e5a", "blocks": [SECTION]}]}, "Go: https", "alert"),
        (None, {"attachments": [{"color": "#2eb886", "fallback": "Up"}]}, "Up", "info"),
        (
            None,
            {"embeds": [{"color": 0xFF0000, "fields": [{"name": "Error", "value": 502}]}]},
            "Error: 502",
            "alert",
        ),
        (None, {"title": "CPU", "state": "alerting", "message": "99%"}, "CPU\n99%", "alert"),
        ("dependabot_alert", {"action": "created", "alert": ADVISORY}, "created: RCE", "critical"),
        ("dependabot_alert", {"action": "fixed", "alert": ADVISORY}, "See: https://x", "info"),
        ("code_scanning_alert", {"alert": {"rule": RULE}}, "injection\nSeverity: high", "alert"),
        ("secret_scanning_alert", {"alert": {"secret_type": "aws_key"}}, "aws_key", "critical"),
        ("security_advisory", ADVISORY, "security advisory: RCE", "critical"),
    ],
)
def test_a_push_says_what_happened_and_how_grave_it_is(github_event, payload, said, severity):
    [event] = webhooks.events_in(payload, github_event)
    assert said in f"{event.title}\n{event.body}"
    assert event.severity == severity


KEYS = (
    "alerts labels status annotations heartbeat monitor text blocks attachments commits issue "
    "alert fields elements color type"
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner)
    ),
    max_leaves=12,
)


@pytest.mark.parametrize("github_event", [None, "push", "dependabot_alert"])
@settings(max_examples=60)
@given(VALUES)
def test_no_shape_of_json_is_refused(github_event, value):
    payload = payloads.parse(json.dumps(value).encode(), "application/json")
    event = webhooks.summary(webhooks.events_in(payload, github_event))
    assert payload == value
    assert mended(title=event.title, body=event.body, severity=event.severity).title
