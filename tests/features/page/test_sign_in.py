"""Nothing but the owner's own page can act."""

import hmac
from concurrent.futures import ThreadPoolExecutor

from relay.operations.context import Face
from relay.operations.registry import offered_to
from tests.faces.web.serving import TOKEN

ORDER = "/page/call/page.order", {"to": "macbook", "text": "do it"}


def cookie_of(server):
    return server.ask(server.sign_in_path, token=None).headers["Set-Cookie"].split(";")[0]


def forged(text):
    """What anyone who has the producers' token can sign."""
    return hmac.digest(TOKEN.encode(), text.encode(), "sha256")[:16].hex()


def test_the_producers_token_reads_nothing_and_signs_no_cookie(server, macbook):
    cookie = {"token": None, "Cookie": f"relay{macbook.port}={forged('cookie')}"}
    ticket = f"/sign-in?ticket=9999999999.{forged('ticket 9999999999')}"
    for who in (cookie, {"token": TOKEN}):
        for path in ("/", "/api/live", "/page/changes", "/api/notifications/recent", ticket):
            assert server.ask(path, **who).status == 401
        for each in offered_to(server.rt, Face.PAGE):
            refused = server.ask(f"/page/call/{each.name}", {}, Origin=macbook.url, **who)
            assert refused.status == 401
    reads = [each for each in offered_to(server.rt, Face.HTTP) if each.read_only]
    assert reads
    assert not any(each.http.for_producers for each in reads)
    assert server.ask("/openapi.json").status == 200


def test_the_orders_token_reads_the_log_and_changes_nothing_on_the_page(server, macbook):
    token = macbook.ok("web", "--orders-token")
    assert server.ask("/", token=token).status == 200
    assert server.ask("/page/call/page.notifications", {}, token=token).status == 200
    assert server.ask("/page/file/0/a", token=token).status == 401
    for each in offered_to(server.rt, Face.PAGE):
        if not each.read_only or each.name.startswith(("looking", "finance", "page.mess")):
            refused = server.ask(f"/page/call/{each.name}", {}, Origin=macbook.url, token=token)
            assert (refused.status, "on macbook" in refused.json["error"]) == (401, True)
    entered = server.ask("/sign-in?ticket=1.0", token=token)
    assert (entered.status, entered.headers["Set-Cookie"]) == (303, None)


def test_an_action_needs_the_pages_own_origin(server, macbook):
    owner = {"token": None, "Cookie": cookie_of(server)}
    for origin in (
        {},
        *({"Origin": o} for o in ("null", "http://a.example", "http://127.0.0.1:1")),
    ):
        assert server.ask(*ORDER, **owner, **origin).status == 403
    assert server.ask(ORDER[0], **owner).status != 200
    assert macbook.rows("history", "--json") == []
    assert server.ask("/page/call/web.token", {}, **owner, Origin=macbook.url).status == 404
    assert server.ask(*ORDER, **owner, Origin=macbook.url).status == 200


def test_an_old_link_leads_on_or_names_the_machine(server):
    assert server.ask("/sign-in?ticket=1.0", token=None, Cookie=cookie_of(server)).status == 303
    assert b"<code>relay web</code> on macbook" in server.ask("/sign-in?ticket=1", token=None).data


def test_the_server_does_a_repeated_action_once(server, macbook):
    owner = {"token": None, "Cookie": cookie_of(server), "Origin": macbook.url}
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda _: server.ask(*ORDER, **owner).json, range(4)))
    assert answers == [answers[0]] * 4
    assert len(macbook.rows("history", "--json")) == 1

    item = "/page/call/board.post", {"title": "Once", "ask": "Do it."}
    for call in (item, ("/page/call/messages.pause", {}), item):
        keyed = {"Call-Id": "0123456789abcdef"} if call is item else {}
        assert server.ask(*call, **owner, **keyed).status == 200
    assert len(list(macbook.home.glob("**/open/*.md"))) == 1
