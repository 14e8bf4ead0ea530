"""Calls that wait, and calls that fail half way."""

from tests.faces.mcp.agents import agent_on, letter


def test_waits_hold_up_no_other_call(wsl):
    with agent_on(wsl) as agent:
        order = agent.call("send", **letter("일", kind="명령"))["message"]["id"]
        waits = [agent.begin("wait", id=order, wait=None) for _ in range(100)]
        assert agent.call("status")["open_count"] == 1
        agent.call("reply", id=order, text="끝")
        texts = {each.result(100).structured_content["result"]["text"] for each in waits}
    assert texts == {"끝"}


def test_what_was_taken_before_a_failure_is_returned(wsl):
    first, second = (wsl.ok("send", "wsl", "wsl", "알림", text) for text in ("하나", "둘"))
    wsl.rt.db.execute("UPDATE messages SET created_at = 1e18 WHERE id = ?", (second,))
    with agent_on(wsl) as agent:
        result = agent.call("receive", limit=2)
    assert [message["id"] for message in result["messages"]] == [first]
    assert "no more could be taken" in result["warnings"][0]
    assert wsl.rt.db.value("SELECT message_id FROM untaken WHERE claimed_by IS NULL") == second


def test_a_file_under_the_home_is_found_and_every_argument_has_a_type(wsl):
    wsl.configure('[mcp]\nallow_folders = ["~"]')
    (wsl.home / "f.txt").write_text("내용")
    with agent_on(wsl) as agent:
        [sent] = agent.call("send", **letter("첨부", files=["~/f.txt"]))["message"]["files"]
        tools = agent.portal.call(agent.client.list_tools).tools
    assert sent.endswith("/f.txt")
    fields = [field for tool in tools for field in tool.input_schema["properties"].values()]
    assert [field for field in fields if not field.keys() & {"type", "anyOf", "$ref"}] == []
