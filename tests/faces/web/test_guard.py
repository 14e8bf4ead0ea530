import socket
import stat

from relay.faces.web.access import Access
from relay.sandbox.machine import eventually
from relay.system.health import ask_health
from tests.clock import frozen
from tests.faces.web.serving import CREATE, INGEST, ask


def sign_in(server):
    reply = server.ask(server.sign_in_path, token=None)
    assert (reply.status, reply.headers["Location"]) == (303, "/")
    assert "HttpOnly" in reply.headers["Set-Cookie"]
    return reply.headers["Set-Cookie"].partition(";")[0]


def test_only_healthz_answers_without_the_token(server):
    assert server.ask("/healthz", token=None).json == {"ok": True}
    for path in ("/", "/openapi.json", "/page/app.js", "/page/changes", "/api/live", "/x", INGEST):
        for token in (None, "wrong", "\xe9"):
            refused = server.ask(path, token=token)
            assert (refused.status, refused.json["field"]) == (401, "Authorization")


def test_the_cookie_opens_the_page_and_not_the_api(server):
    cookie = sign_in(server)
    page = server.ask("/", token=None, Cookie=cookie)
    assert page.status == 200
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert server.ask(CREATE, {"title": "t"}, token=None, Cookie=cookie).status == 401
    assert server.ask("/", token=cookie.partition("=")[2]).status == 401


def test_a_new_token_signs_every_page_out(server, macbook):
    cookie = sign_in(server)
    macbook.set(RELAY_HTTP__TOKEN="another-token")
    server.restart()
    assert b"relay web" in server.ask("/", token=None, Cookie=cookie, Accept="text/html").data


def test_a_ticket_expires_and_cannot_be_extended():
    access = Access("token", "orders", "page")
    with frozen("2026-01-01") as clock:
        ticket = access.ticket()
        assert access.accepts_ticket(ticket)
        assert not access.accepts_ticket(f"9{ticket}")
        assert not access.accepts_ticket("soon.")
        clock.tick(601)
        assert not access.accepts_ticket(ticket)


def test_a_foreign_host_or_origin_is_refused(server, macbook):
    cookie, fields = sign_in(server), {"topic": "t", "channel_key": "web:a"}
    for headers in ({"Host": "evil.example"}, {"Host": "127.0.0.1.evil.example"}):
        assert server.ask("/", **headers).json["field"] == "Host"
    for origin in ("http://evil.example", "http://127.0.0.1:1", "null"):
        for path, body in (("/page/call/notify.channel_subscribe", fields), ("/api/live", None)):
            refused = server.ask(path, body, token=None, Cookie=cookie, Origin=origin)
            assert (refused.status, refused.json["field"]) == (403, "Origin")
    own = server.ask(
        "/page/call/notify.channel_subscribe", fields, token=None, Cookie=cookie, Origin=macbook.url
    )
    assert own.json["createdTopic"] is True


def test_allowed_hosts_adds_a_name(server, macbook):
    macbook.configure('[http]\nallowed_hosts = ["Mini.example"]')
    server.restart()
    assert server.ask("/openapi.json", Host="mini.example:443").status == 200


def test_on_a_network_the_token_works_under_any_name_and_the_cookie_does_not(server, macbook):
    macbook.set(RELAY_HTTP__HOST="0.0.0.0")
    server.restart()
    name = f"mini.tailnet.example:{macbook.port}"
    assert server.ask(CREATE, {"title": "t"}, Host=name).status == 200
    assert server.ask("/", token=None, Cookie=sign_in(server), Host=name).status == 403


def test_the_token_is_the_first_of_four(macbook):
    def token():
        return macbook.ok("web", "--token")

    generated = token()
    assert len(generated) >= 32
    assert token() == generated
    assert stat.S_IMODE((macbook.paths.state / "http-token").stat().st_mode) == 0o600
    macbook.configure('[http]\ntoken_file = "~/claw.env"')
    assert "does not exist" in macbook.fails("web", "--token")
    (macbook.home / "claw.env").write_text('export CLAW_WEBHOOK_SECRET="file"\r\n', "utf-16")
    assert token() == "file"
    macbook.set(CLAW_WEBHOOK_SECRET="shared")
    assert token() == "shared"
    macbook.set(RELAY_HTTP__TOKEN="own")
    assert token() == "own"


def test_relay_web_opens_a_link_that_signs_in_once_a_taken_port_is_free(macbook):
    assert "relay service start" in macbook.fails("web")
    with socket.create_server(("127.0.0.1", macbook.port)):
        macbook.start()
        eventually(lambda: ask_health(macbook.paths.state).of("http").problem)
        assert f"port {macbook.port} is taken" in macbook.fails("web")
        macbook.ok("send", "macbook", "wsl", "알림", "still works")
    eventually(lambda: macbook.run("web", "--no-open").returncode == 0)

    browser, opened = macbook.home / "browser", macbook.home / "opened"
    browser.write_text(f'#!/bin/sh\nprintf %s "$1" > "{opened}"')
    browser.chmod(0o700)
    macbook.env["BROWSER"] = str(browser)
    link = macbook.ok("web")
    eventually(lambda: opened.exists() and opened.read_text() == link)
    assert macbook.ok("web", "--token") not in link
    assert ask(macbook, link.removeprefix(macbook.url), token=None).status == 303

    for name in ("explorer.exe", "rundll32.exe"):
        (macbook.home / name).write_text(f'#!/bin/sh\nprintf %s "{name} $*" > "{opened}"')
        (macbook.home / name).chmod(0o700)
    macbook.env |= {"BROWSER": "", "WSL_DISTRO_NAME": "Ubuntu", "PATH": str(macbook.home)}
    link = macbook.ok("web")
    eventually(lambda: opened.read_text() == f"rundll32.exe url.dll,FileProtocolHandler {link}")


def test_parcels_pass_without_the_token_and_only_under_their_seal(macbook, wsl, telegram):
    macbook.configure(f'[devices.wsl]\nurl = "{wsl.url}"')
    with telegram.offline():
        macbook.start()
        wsl.start()
        macbook.ok("notify", "create", "--title", "direct", "--push-channel", "device:wsl")
        assert eventually(lambda: wsl.rows("notify", "recent", "--json"))[0]["title"] == "direct"
    refused = ask(wsl, "/parcel", b"not sealed", token=None)
    assert (refused.status, refused.json["ok"]) == (400, False)
