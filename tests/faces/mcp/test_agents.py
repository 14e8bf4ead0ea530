"""The few tools that a named agent is given."""

import json
from pathlib import Path

from relay.faces.mcp.tools import tools_of
from tests.faces.mcp.agents import agent_on
from tests.features.messages.lane import inside

FEW = "send,reply,update,receive,wait"


def test_a_named_agent_works_with_a_few_tools(wsl):
    (wsl.home / "log.txt").write_text("받은 파일")
    order = wsl.ok("send", "--file", "log.txt", "macbook/lead", "wsl/api", "명령", "살펴봐")
    wsl.ok("send", "macbook", "wsl/web", "명령", "남의 일")
    with inside(wsl, agent="api"), agent_on(wsl, "--tools", FEW) as agent:
        tools = agent.portal.call(agent.client.list_tools).tools
        assert {tool.name for tool in tools} == {*FEW.split(","), "read_more"}
        listed = [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools]
        assert len(json.dumps(listed)) < 7_000  # That leaves room for `agents`.
        assert "no tool 'cancel'" in agent.fails("cancel", id=order)

        [taken] = agent.call("receive", limit=5)["messages"]
        assert agent.call("update", id=order, text="보는 중").keys() == {"id", "warnings"}
        passed = agent.call("send", to="wsl/db", type="명령", text="너도", files=taken["files"])

        with inside(wsl, agent="db"):
            helper = wsl.one("recv", "--json")
            assert (helper["from"], helper["from_agent"]) == ("wsl", "api")
            assert Path(helper["files"][0]).read_text() == "받은 파일"
            wsl.ok("update", helper["id"], "절반")
            question = wsl.ok("send", "--re", helper["id"], "wsl", "wsl", "명령", "지울까?")
        said = agent.fails("wait", id=passed["message"]["id"])
        assert all(words in said for words in ("절반", "wsl/db asks: 지울까?", f"reply {question}"))


def test_tools_are_chosen_by_group_or_name(wsl):
    chosen = tools_of(wsl.rt, ["board", "reply"])
    assert {name.partition("_")[0] for name in chosen} == {"board", "reply"}
    assert "Did you mean messages?" in wsl.shell("mcp", "--tools", "mesages").stderr
