"""The server is thin while a daemon runs, and its calls outlast that daemon."""

import time
from itertools import count

import pytest

from relay.faces.mcp.backend import RESTART_SECONDS
from relay.sandbox.machine import eventually
from tests.crashing import Fuse
from tests.faces.mcp.agents import agent_on, letter, servers
from tests.features.questions.asking import card, open_ids


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_waits_and_questions_go_on_through_the_next_daemon(wsl, telegram, end):
    wsl.start()
    with agent_on(wsl, "--channel") as agent:
        order = agent.call("send", **letter("일", kind="명령"))["message"]["id"]
        eventually(lambda: agent.events)
        waiting = agent.begin("wait", id=order)
        receiving = agent.begin("receive", types=["알림"], wait=90)
        asking = agent.begin("ask", text="Deploy?", yes_no=True)
        post = card(telegram, "wsl", "Deploy?")
        update = wsl.ok("update", order, "절반")
        eventually(lambda: wsl.one("show", update, "--json")["taken_at"])

        ended = time.monotonic()
        getattr(wsl, end)()
        assert len(open_ids(wsl)) == 1
        wsl.start()
        was_prompt = time.monotonic() - ended < RESTART_SECONDS
        telegram.tap("wsl", post, "Yes")
        assert asking.result(60).structured_content["answer"] == "Yes"
        later = wsl.ok("send", "macbook", "wsl", "명령", "다음")
        eventually(lambda: len(agent.events) > 1 and agent.events[-1].meta["message_id"] == later)
        notice = wsl.ok("send", "macbook", "wsl", "알림", "소식")
        assert receiving.result(60).structured_content["messages"][0]["id"] == notice
        wsl.ok("reply", order, "끝")
        outcome = waiting.result(60).structured_content
        assert (outcome["result"]["text"], len(outcome["warnings"])) == ("끝", 1)
        assert "절반" in outcome["warnings"][0]

        assert [event.meta["message_id"] for event in agent.events].count(order) == 1
        assert sum("Deploy?" in line for line in telegram.lines("wsl")) == 1
        server, *stand_ins = servers(wsl)
        assert not (stand_ins and was_prompt)
        assert server.memory_info().rss < 25 << 20


def test_a_crash_at_any_commit_sends_nothing_twice_and_loses_nothing(wsl, telegram):
    fuse = Fuse(wsl)
    wsl.start()

    def through_a_crash(steps, tool, **arguments):
        fuse.light(steps)
        call = agent.begin(tool, **arguments)
        eventually(lambda: call.done() or fuse.has_blown())
        has_blown = fuse.has_blown()
        wsl.kill()
        fuse.light(0)
        wsl.start()
        return call.result(60), has_blown

    with agent_on(wsl) as agent:
        for steps in count(1):
            text = f"{steps}번째"
            sent, was_cut = through_a_crash(steps, "send", **letter(text, "macbook", again=True))
            taken, was_cut_too = through_a_crash(steps, "receive", limit=5)
            texts = [each["text"] for each in taken.structured_content["messages"]]
            assert texts == ([] if sent.is_error else [text])
            assert sum(text in line for line in telegram.lines("wsl")) <= 1
            if steps == 4 or not (was_cut or was_cut_too):
                break
    assert wsl.ok("recv") == ""


def test_a_stand_in_does_what_no_daemon_will_and_is_replaced_if_it_dies(wsl):
    wsl.start()
    with agent_on(wsl, mode="legacy") as agent:
        first = agent.call("board_post", title="일", ask="하기")["fields"]["id"]
        _, stand_in = servers(wsl)
        wsl.stop()
        receiving = agent.begin("receive", wait=90)
        eventually(lambda: list(wsl.paths.locks.glob("reader-*")))
        stand_in.kill()
        notice = wsl.ok("send", "macbook", "wsl", "알림", "소식")
        assert receiving.result(60).structured_content["messages"][0]["id"] == notice
        assert agent.call("board_show", id=first)["fields"]["id"] == first
        running = servers(wsl)
    eventually(lambda: not any(p.is_running() and p.status() != "zombie" for p in running))
