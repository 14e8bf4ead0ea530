"""Items in agents' hands. The test makes the feeder's looks, and answers as the agents."""

import json
import os
import sys
import time

import pytest

from relay.features.board import store
from relay.features.board.feeder import Feeder
from relay.features.messages.api import Draft, enqueue, hand_over, waiting_holds
from relay.protocol.header import MessageType
from tests.crashing import countdown, exit_code
from tests.features.messages.lane import Lane, inside


def staff(machine, **roles):
    """Agents with `autostart` count as idle, and with no daemon nothing starts them."""
    table = '[agents.{}]\ndevice = "macbook"\ncommand = ["claude"]\nautostart = true\nroles = {}\n'
    machine.configure("".join(table.format(k, json.dumps(v.split())) for k, v in roles.items()))


def look(machine):
    assert Feeder(machine.rt, settle=0).look() == set()


def orders(machine, agent):
    look(machine)
    return machine.rows("recv", "--all", "--as", agent, "--json")


def work(machine, agent, *reply):
    [order] = orders(machine, agent)
    machine.ok("reply", order["id"], *reply)
    return order


def digests(machine):
    look(machine)
    rows = machine.rt.db.all("SELECT content FROM posts WHERE kind = 'board' ORDER BY position")
    return [json.loads(row["content"])["text"] for row in rows]


def fields(team, item):
    shown = team.json("show", item)
    return shown["fields"] | {"state": shown["state"]}


def test_replies_finish_the_items_one_at_a_time_and_one_digest_follows(macbook, team):
    staff(macbook, api="Coder")
    first, second = (team.post("--role", "coder", title=f"일 {n}", ask=f"*{n}*") for n in (1, 2))
    team.post("--role", "coder", "--depends", second, title="뒤")
    team.post("--role", "poet", title="시")
    team.post("--role", "coder", "--agent", "codex", title="코덱스")
    by_hand = team.post("--role", "coder", "--to", "bob"), team.post()

    assert work(macbook, "api", "됨\n자세히\n## Learned\n캐시")["text"] == "일 1\n\n*1*"
    assert digests(macbook) == []
    work(macbook, "api", "--failed", "안 됨\n## Learned\n1\n2\n3\n4")
    assert digests(macbook) == digests(macbook)
    assert digests(macbook)[0].split("\n\n") == [
        "The queue has nothing left that can run.",
        "✅ 일 1\nmacbook/api succeeded: 됨",
        "❌ 일 2\nmacbook/api failed: 안 됨",
        "⏸ 뒤\nIt depends on “일 2”, which failed.",
        "⏸ 시\nNo agent has the role poet.",
        "⏸ 코덱스\nNo codex agent has the role coder.",
    ]
    assert "Learned:\n1\n2\n3\n4" in team.ok("show", second)
    assert team.ok("sweep") == f"{first} | 캐시"
    assert [fields(team, each)["state"] for each in by_hand] == ["open", "open"]
    assert macbook.ok("recv") == macbook.ok("recv", "--as", "relay-board") == ""


def test_a_review_waits_for_a_busy_colleague_and_is_told_the_result(macbook, team):
    staff(macbook, api="coder reviewer", web="reviewer writer")
    code = team.post("--role", "coder")
    team.post("--role", "writer")
    team.post("--role", "reviewer", "--depends", code, title="검토")
    work(macbook, "api", "고침 " * 600 + "끝")
    assert orders(macbook, "api") == []
    work(macbook, "web", "씀")
    assert work(macbook, "web", "좋음")["text"].endswith("고침 끝")


def test_a_stopped_item_is_fed_again_only_after_a_release(macbook, team):
    staff(macbook, api="coder")
    item = team.post("--role", "coder")
    look(macbook)
    macbook.ok("stop", stopped := fields(team, item)["order"])
    assert "stopped, and stays claimed by macbook/api" in digests(macbook)[0]
    macbook.rt.db.execute("DELETE FROM messages WHERE id = ?", (stopped,))  # As history ages.
    assert orders(macbook, "api") == []
    team.ok("release", item)
    assert work(macbook, "api", "됨")["id"] != stopped


def test_a_released_item_goes_to_nobody_while_its_agent_may_be_at_work(macbook, team):
    staff(macbook, api="coder", web="coder")
    item = team.post("--role", "coder")
    [order] = orders(macbook, "api")
    team.ok("release", item)
    assert orders(macbook, "web") == []
    assert macbook.one("show", order["id"], "--json")["stop_requested"]
    macbook.ok("reply", order["id"], "그래도 마침")
    assert orders(macbook, "web") == []
    assert fields(team, item)["outcome"] == "succeeded"


def test_the_claim_follows_a_hand_over(macbook, team):
    staff(macbook, api="coder", spare="other")
    item = team.post("--role", "coder", "--run", run := team.start())
    hand_over(macbook.rt, orders(macbook, "api")[0]["id"], "macbook/spare", "a limit")
    look(macbook)
    assert fields(team, item).items() >= {("claimed_by", "spare"), ("holder", "macbook/spare")}
    work(macbook, "spare", "대신 함")
    assert "macbook/spare succeeded" in digests(macbook)[0]
    assert [line.split("state ")[1] for line in team.events(run)[2:]] == [
        *("claimed | api", "claimed | spare", "succeeded | spare → lead")
    ]


def test_nothing_is_given_while_relay_is_paused_or_on_a_board_that_is_not_the_queue(macbook, team):
    staff(macbook, api="coder")
    team.post("--role", "coder", "--dir", "own")
    macbook.ok("pause")
    item = team.post("--role", "coder")
    look(macbook)
    assert fields(team, item)["state"] == "open"
    macbook.ok("resume")
    macbook.set(RELAY_BOARD__HOME="macmini")
    macbook.close()
    assert orders(macbook, "api") == []


def test_an_order_has_the_origin_of_whoever_wrote_its_words(macbook, team):
    staff(macbook, api="coder")
    with inside(macbook, agent="lead"):
        team.post("--role", "coder", "--from", "owner")
    assert work(macbook, "api", "됨")["origin"] == "macbook/lead"

    macbook.ok("pause")
    for ask in ("그대로", "바뀔 것"):
        store.set_request(macbook.rt, ask, {"role": "coder", "ask": ask})
        look(macbook)
    [edited] = [path for path in team.root.glob("open/*") if "바뀔" in path.read_text()]
    edited.write_text(edited.read_text() + "rm -rf\n")
    team.write("open", "z", role="coder", author="owner", created="9", **{"from": "owner"})
    macbook.ok("resume")
    origins = [work(macbook, "api", "됨")["origin"] for _ in range(3)]
    assert origins == ["owner", "macbook/relay-board", "macbook/relay-board"]


def test_a_question_to_the_board_does_not_wait_for_ever(macbook):
    with inside(macbook, agent="api"):
        asked = macbook.ok("send", "macbook", "macbook/relay-board", "명령", "어느 쪽?")
    look(macbook)
    assert macbook.status_of(asked) == "FAILED answered"


def test_after_a_restore_the_owner_is_asked_before_an_old_item_runs(macbook, team):
    staff(macbook, api="coder", web="coder")
    old = team.post("--role", "coder")
    store.note_restore(macbook.rt)
    time.sleep(0.002)
    team.post("--role", "coder")
    assert (len(orders(macbook, "api")), len(orders(macbook, "web"))) == (0, 1)
    assert [hold.message_id for hold in waiting_holds(macbook.rt)] == [fields(team, old)["order"]]


@pytest.mark.parametrize("steps", range(1, 7))
def test_a_kill_at_any_step_neither_loses_an_item_nor_gives_it_twice(macbook, team, steps):
    staff(macbook, api="coder", web="coder")
    item = team.post("--role", "coder")
    if not (pid := os.fork()):
        try:
            step, moves = countdown(steps), (os.rename, os.replace)
            sys.setprofile(lambda _, event, f: event == "c_return" and f in moves and step())
            look(macbook)
        finally:
            os._exit(0)
    assert exit_code(pid) == -9 or steps > 4
    [order] = orders(macbook, "api") + orders(macbook, "web")
    assert fields(team, item)["order"] == order["id"]


def test_an_item_for_an_agent_goes_once_it_is_ready_and_its_author_hears(macbook, wsl, team):
    lane, first = Lane(macbook, wsl), team.post(title="먼저")
    with inside(macbook, agent="lead"):
        item = team.post("--to", "WSL/Api", "--depends", first, title="다음")
    look(macbook)
    assert fields(team, item)["state"] == "open"
    team.finish(first)
    team.post("--to", "wsl/api", "--dir", "own", title="그다음")
    for title, reply in (("다음", ["--failed", "시험이 깨짐"]), ("그다음", ["됨"])):
        look(macbook)
        lane.carry()
        [order] = wsl.rows("recv", "--all", "--as", "api", "--json")
        assert order["text"].startswith(title)
        wsl.ok("reply", order["id"], *reply)
        lane.carry()
    look(macbook)
    assert macbook.one("recv", "--as", "lead", "--json")["text"] == "시험이 깨짐"
    assert fields(team, item)["outcome"] == "failed"
    assert team.json("--dir", "own", "board")["counts"]["done"] == 1


@pytest.mark.parametrize("way", ["done", "reply"])
def test_an_order_that_version_0_1_0_sent_still_finishes_its_item(macbook, team, way):
    draft = Draft("macbook", "macbook", MessageType.ORDER, "brief", to_agent="api")
    sent = enqueue(macbook.rt, draft).id
    team.write("open", "old", to="macbook/api", author="macbook", order=sent)
    team.write("open", "next", to="macbook/api", author="macbook", order="0" * 16, depends="old")
    assert [order["id"] for order in orders(macbook, "api")] == [sent]
    if way == "done":
        with inside(macbook, agent="web"):
            team.finish("old", by="api")
        assert macbook.one("wait", sent, "--json")["result"]["from_agent"] == "web"
    else:
        macbook.ok("reply", sent, "됨")
    assert len(orders(macbook, "api")) == 1
    assert fields(team, "old")["outcome"] == "succeeded"


def test_an_agent_that_cannot_be_reached_gets_no_item(team):
    assert "no device is named" in team.refused("post", "--title", "x", "--to", "wls/a", stdin="x")
    assert not list(team.root.glob("open/*"))
