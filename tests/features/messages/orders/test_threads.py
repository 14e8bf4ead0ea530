"""What happens between a 명령 and its 결과: updates, questions, activity and stops."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from relay.features.messages import store
from relay.features.messages.orders import cancellation, events, threads
from relay.features.messages.receiving import readers
from relay.features.messages.receiving.untaken import Selection
from relay.features.messages.sending import replies
from relay.features.messages.sending.sender import order_from_owner
from relay.protocol.addresses import Address
from relay.protocol.ids import new_id
from relay.protocol.states import Activity
from relay.sandbox.machine import eventually
from relay.sync import outbox
from tests.features.messages.lane import Lane, inside, shown

ORDER = ("send", "macbook/lead", "wsl/api", "명령")


@pytest.fixture
def lane(macbook, wsl):
    return Lane(macbook, wsl)


@pytest.fixture
def order(macbook, wsl, lane):
    """An order that its agent has taken."""
    sent = macbook.ok(*ORDER, "빌드")
    lane.carry()
    wsl.ok("recv", "--as", "api")
    lane.carry()
    return sent


def test_updates_show_once_while_waiting_and_close_nothing(macbook, wsl, lane, order):
    wsl.ok("update", order, "절반")
    wsl.ok("send", "--re", order, "wsl", "macbook", "알림", "느림")
    macbook.ok("update", order, "서둘러")
    lane.carry()
    said = macbook.fails("wait", order, "--wait", 0, code=124)
    assert "[상태] lead: 절반\n[🪟→🍎] [알림] lead: 느림\n" in said
    assert "서둘러" not in said
    assert "절반" not in macbook.fails("wait", order, "--wait", 0, code=124)
    assert wsl.one("recv", "--as", "api", "--json")["text"] == "서둘러"
    wsl.ok("reply", order, "끝")
    lane.carry()
    assert macbook.ok("wait", order) == "끝"
    assert sorted(each["text"] for each in shown(macbook, order)["thread"]) == [
        "느림",
        "서둘러",
        "절반",
    ]


def test_a_workers_question_ends_every_wait_until_it_is_answered(macbook, wsl, lane, order):
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(macbook.fails, "wait", order, "--wait", 60, code=124)
        question = wsl.ok("send", "--re", order, "wsl", "macbook", "명령", "어느 브랜치?")
        lane.carry()
    assert f"relay reply {question} TEXT" in waiting.result()
    assert "wsl/api asks: 어느 브랜치?" in macbook.fails("wait", order, code=124)
    macbook.ok("reply", question, "main")
    lane.carry()
    assert wsl.ok("wait", question) == "main"
    assert "is still WAITING taken" in macbook.fails("wait", order, "--wait", 0, code=124)


def test_the_sender_sees_the_activity_until_the_order_closes(macbook, wsl, lane, order):
    assert [each.id for each in store.orders_taken_by(wsl.rt, "api")] == [order]
    for activity, note in (Activity.WORKING, ""), (Activity.BLOCKED, "approval of rm x"):
        events.set_activity(wsl.rt, order, activity, note)
        lane.carry()
        assert shown(macbook, order)["activity"] == activity
    assert "wsl/api is blocked: approval of rm x" in macbook.ok("show", order)
    replies.answer(wsl.rt, store.find(wsl.rt, order), "\n")
    events.set_activity(wsl.rt, order, Activity.STALLED)
    lane.carry()
    assert [shown(machine, order)["activity"] for machine in (macbook, wsl)] == [None, None]
    assert macbook.ok("wait", order) == "(no output)"


def test_a_stop_ends_an_order_only_once_its_work_has_stopped(macbook, wsl, lane, order):
    assert "Asked wsl/api to stop" in macbook.ok("stop", order)
    lane.carry()
    assert [each.id for each in store.stop_requests(wsl.rt)] == [order]
    assert macbook.status_of(order) == wsl.status_of(order) == "WAITING taken"
    assert "asked to stop" in wsl.run("update", order, "거의").stderr
    cancellation.confirm_stop(wsl.rt, order)
    lane.carry()
    assert macbook.status_of(order) == wsl.status_of(order) == "FAILED cancelled"

    macbook.ok("retry", order)
    lane.carry()
    assert wsl.one("recv", "--as", "api", "--json")["stop_requested"] is False


def test_a_stop_cancels_what_nobody_has_or_whose_reader_has_died(macbook, wsl, lane):
    claimed, untouched = macbook.ok(*ORDER, "하나"), macbook.ok(*ORDER, "둘")
    lane.carry()
    with readers.Claimant(wsl.rt, "hook") as hook:
        hook.claim_next(Selection(agent="api"))
        for each in (claimed, untouched):
            macbook.ok("stop", each)
        lane.carry()
        cancellation.confirm_abandoned_stops(wsl.rt)
        assert wsl.status_of(claimed) == "WAITING delivered"
    assert wsl.ok("recv", "--as", "api") == ""
    cancellation.confirm_abandoned_stops(wsl.rt)
    lane.carry()
    assert {macbook.status_of(each) for each in (claimed, untouched)} == {"FAILED cancelled"}


def test_a_sender_that_was_away_gets_only_the_newest_activity(macbook, wsl, lane, order):
    events.set_activity(wsl.rt, order, Activity.BLOCKED, "first")
    late = lane.ends["wsl"].pack("macbook").sealed
    lane.boot(wsl)  # Parcels of two boots have no order.
    for step in range(300):
        events.set_activity(wsl.rt, order, Activity.WORKING, f"step {step}")
    assert outbox.backlog(wsl.rt.db) == {"macbook": 1}
    lane.carry()
    lane.ends["macbook"].accept(late, "mailbox")
    assert shown(macbook, order)["activity_note"] == "step 299"


def test_a_stop_reaches_a_destination_that_has_never_been_heard_from(macbook, wsl):
    lane = Lane(macbook)
    lane.boot(wsl)
    order = macbook.ok(*ORDER, "배포")
    lane.ends["wsl"].accept(lane.ends["macbook"].pack("wsl").sealed, "direct")
    wsl.ok("recv", "--as", "api")
    assert "Asked wsl/api to stop" in macbook.ok("stop", order)
    lane.carry()
    assert store.is_to_stop(wsl.rt, order)


def test_a_stop_passes_down_to_the_orders_that_were_given_for_it(macbook, wsl, macmini):
    lane = Lane(macbook, wsl, macmini)

    def give(machine, agent, handling, to):
        lane.carry()
        machine.ok("recv", "--all", "--as", agent)
        with inside(machine, agent, handling):
            return machine.ok("send", "--again", machine.name, to, "명령", "일")

    first, unrelated = (macbook.ok(*ORDER, text) for text in ("하나", "둘"))
    child, spared = (give(wsl, "api", each, "macmini/db") for each in (first, unrelated))
    grandchild = give(macmini, "db", child, "macbook/web")
    # An order that is given on hearing from a child belongs to the same work.
    sibling = give(wsl, "api", macmini.ok("update", child, "절반"), "wsl/docs")
    macbook.ok("stop", first)
    lane.carry()
    assert [each.id for each in store.stop_requests(macmini.rt)] == [child]
    assert macmini.status_of(grandchild) == wsl.status_of(sibling) == "FAILED cancelled"
    assert macmini.status_of(spared) == "WAITING taken"
    with inside(wsl, "api", first):
        assert "no more orders" in wsl.fails("send", "wsl", "macmini", "명령", "또")


def test_the_chat_shows_one_message_of_updates_and_reactions(macbook, wsl, telegram, linked):
    order = macbook.ok(*ORDER, "빌드")
    wsl.ok("recv", "--as", "api", "--wait", 60)
    eventually(lambda: telegram.find("wsl", "빌드").reaction == "👀")
    wsl.ok("update", order, "절반")
    first = eventually(lambda: telegram.find("macbook", "절반"))
    assert (first.text, first.silent) == ("[🪟→🍎] [상태] ↳ 빌드\n· 절반", True)
    telegram.clock_offset = 600  # Edits are half a minute apart.
    wsl.ok("send", "wsl", "macmini", "알림", "시계 맞추기")
    wsl.ok("update", order, "거의")
    assert eventually(lambda: telegram.find("macbook", "· 절반\n· 거의")).id == first.id
    wsl.ok("reply", "--failed", order, "깨짐")
    eventually(lambda: telegram.find("wsl", "빌드").reaction == "👎")
    assert len(telegram.lines("macbook")) == 2


def test_the_owners_order_for_another_device_is_answered_where_it_was_typed(macbook, wsl, telegram):
    lane, order = Lane(macbook, wsl), new_id()
    for _ in range(2):
        order_from_owner(
            macbook.rt, Address("wsl", "api"), "고쳐", order_id=order, quoted="db-2 꽉 참"
        )
    lane.carry()
    [taken] = wsl.rows("recv", "--all", "--as", "api", "--json")
    assert (taken["from"], taken["quoted"]) == ("owner", "db-2 꽉 참")
    update = wsl.ok("update", order, "보는 중")
    wsl.ok("reply", order, "고침")
    lane.carry()
    assert telegram.count("sendMessage") == 0
    target = threads.follow_up_target(macbook.rt, store.find(macbook.rt, update))
    assert target == (Address("wsl", "api"), order)
    macbook.start()
    eventually(lambda: telegram.find("macbook", "보는 중") and telegram.find("macbook", "고침"))
    assert macbook.status_of(order) == "COMPLETED answered"
