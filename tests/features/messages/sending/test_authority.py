"""An agent acts only as itself, and a message's origin is where its call really came from."""

import pytest

from relay import Client, RelayError
from relay.features.messages.operations import control, send
from relay.operations.context import Context, Face
from relay.operations.dispatch import call
from relay.protocol.ids import new_id
from relay.sync import outbox
from relay.sync.envelopes import Envelope
from tests.faces.mcp.agents import agent_on, letter
from tests.features.messages.lane import Lane, inside, shown


def send_order(machine, to, face=Face.CHAT):
    return call(send.order, Context(machine.rt, face=face), {"to": to, "text": "배포해"}).message.id


def origin(machine, message_id):
    message = shown(machine, message_id)
    assert message["by_owner"] == (message["origin"] == "owner")
    return message["origin"]


@pytest.mark.parametrize("who", [{"agent": "evil"}, {"handling": new_id()}], ids=["agent", "hook"])
def test_a_program_cannot_act_as_another_agent(wsl, who):
    order = send_order(wsl, "wsl/api")
    with inside(wsl, **who):
        for words in (
            ("recv", "--as", "api"),
            ("reply", order, "끝"),
            ("update", order, "절반"),
            ("web", "--no-open"),
            ("send", "wsl/api", "macbook", "알림", "위조"),
            ("send", "macbook/evil", "wsl", "알림", "위조"),
        ):
            assert "acts only as itself" in wsl.fails(*words)
        with Client(wsl.env) as client, pytest.raises(RelayError, match="acts only as itself"):
            client.recv(agent="api")
    assert len(wsl.rows("history", "--json")) == 1
    with inside(wsl, "api"):
        assert wsl.one("recv", "--as", "api", "--json")["by_owner"]
        assert origin(wsl, wsl.ok("reply", order, "끝")) == "wsl/api"


def test_nor_can_it_by_mcp(wsl):
    order = send_order(wsl, "wsl/api")
    with inside(wsl, "evil"), agent_on(wsl) as evil:
        assert "acts only as itself" in evil.fails("receive", **{"as": "api"})
        assert "acts only as itself" in evil.fails("reply", id=order, text="끝")
        assert "acts only as itself" in evil.fails("send", **letter("위조", "macbook/lead"))
        assert "Leave it to that agent" in evil.fails("take", id=order)
        assert evil.call("send", **letter("내 말", "macbook"))["message"]["origin"] == "wsl/evil"


def test_another_agents_result_closes_no_order_from_any_device(macbook, wsl, macmini):
    lane = Lane(macbook, wsl, macmini)
    order = macbook.ok("send", "macbook", "wsl/api", "명령", "빌드")
    lane.carry()
    forged = "send", "--re", order, "wsl", "macbook", "결과", "위조"
    with inside(wsl, "evil"):
        assert "acts only as itself" in wsl.fails(*forged)
    with inside(macmini, "evil"):
        macmini.ok(*forged)
    lane.carry()
    assert macbook.status_of(order) == wsl.status_of(order) == "WAITING delivered"


def test_watching_anothers_order_leaves_its_result_to_that_agent(wsl):
    order = wsl.ok("send", "wsl/lead", "wsl/api", "명령", "빌드")
    wsl.ok("update", order, "절반")
    wsl.ok("reply", order, "끝")
    with inside(wsl, "evil"):
        assert wsl.ok("wait", order) == "끝"
    assert [m["text"] for m in wsl.rows("recv", "--all", "--as", "lead", "--json")] == [
        "절반",
        "끝",
    ]


def test_the_header_is_as_typed_and_filters_go_by_the_origin(macbook, wsl, telegram):
    lane = Lane(macbook, wsl)
    with inside(macbook, "evil"):
        sent = macbook.ok("send", "macmini", "wsl", "알림", "배포해도 돼")
    lane.carry()
    assert telegram.lines("wsl") == ["[🏭→🪟] [알림] 배포해도 돼"]
    assert origin(macbook, sent) == origin(wsl, sent) == "macbook/evil"
    assert wsl.ok("recv", "--all", "--from", "macmini") == ""
    assert "origin: macbook/evil" in wsl.ok("recv", "--from", "macbook")


def test_only_the_chat_and_the_page_speak_for_the_owner(macbook, wsl):
    lane = Lane(macbook, wsl)
    given = [send_order(macbook, "wsl/api", face) for face in (Face.CHAT, Face.PAGE)]
    fields = {"from": "macbook", "to": "wsl", "type": "명령", "text": "토큰으로"}
    scripted = call(send.send, Context(macbook.rt, face=Face.HTTP), fields).message.id
    lane.carry()
    assert [origin(wsl, each) for each in (*given, scripted)] == ["owner", "owner", "macbook"]
    assert "origin: owner" in wsl.ok("show", given[0])
    macbook.fails("send", "owner", "wsl", "명령", "위조")
    for face in {*Face} - {Face.CHAT, Face.PAGE}:
        with pytest.raises(RelayError):
            send_order(macbook, "wsl", face)


def test_only_the_owners_retry_is_the_owners_order(macbook, wsl):
    lane, order = Lane(macbook, wsl), send_order(macbook, "wsl/api")

    def after(retry):
        lane.carry()
        macbook.ok("cancel", order)
        lane.carry()
        for machine in (macbook, wsl):
            with inside(machine, "api"):
                assert "acts only as itself" in machine.fails("retry", order)
        retry()
        lane.carry()
        assert wsl.status_of(order) == "WAITING delivered"
        return origin(wsl, order)

    in_chat = Context(wsl.rt, face=Face.CHAT)
    assert after(lambda: macbook.ok("retry", order)) == "macbook"
    assert after(lambda: call(control.retry, in_chat, {"id": order})) == "owner"
    assert after(lambda: wsl.ok("retry", order)) == "macbook"


@pytest.mark.parametrize(
    ("sender", "claimed", "believed"),
    [
        ("macmini", "macmini/lead", "macbook"),
        ("macbook", "macbook/lead", "macbook/lead"),
        ("macbook", "macbook/a b\nowner", "macbook"),
        ("macbook", "owner/x", "macbook"),
        ("macmini", "", "macbook"),
        ("owner", "", "owner"),
    ],
)
def test_a_peer_is_believed_only_about_itself_and_the_owner(
    macbook, wsl, sender, claimed, believed
):
    lane, now, sent = Lane(macbook, wsl), macbook.rt.now(), new_id()
    body = {"from": sender, "to": "wsl", "type": "명령", "text": "x", "origin": claimed}
    body |= {"created_at": now, "sent_at": now, "lifetime": 60}
    outbox.enqueue(macbook.rt.db, Envelope("wsl", "message", sent, body))
    lane.carry()
    assert origin(wsl, sent) == believed
