"""Asking from MCP and Python, and who may answer."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import relay
from relay.features.questions import operations
from relay.operations.context import Context, Face
from relay.operations.dispatch import call
from relay.sandbox.machine import eventually
from tests.faces.mcp.agents import agent_on
from tests.features.questions.asking import card, ending, open_ids


def test_python_asks(wsl, telegram):
    wsl.start()
    with relay.Client(wsl.env) as client, ThreadPoolExecutor() as pool:
        replies = []
        for label in ("Yes", "No"):
            asking = pool.submit(client.ask, f"Say {label}", yes_no=True, wait=60)
            telegram.tap("wsl", card(telegram, "wsl", f"Say {label}"), label)
            replies.append(asking.result())
        assert [(reply.answer, bool(reply)) for reply in replies] == [("Yes", True), ("No", False)]
        with pytest.raises(relay.TimedOut):
            client.ask("Anyone?", wait=0.1)


def test_an_mcp_call_that_runs_out_of_patience_can_be_taken_up_again(wsl, telegram):
    wsl.start()
    with agent_on(wsl) as agent:
        asking = agent.begin("ask", text="Deploy?", yes_no=True)
        post = card(telegram, "wsl", "Deploy?")
        telegram.clock_offset = 120
        telegram.say("wsl", "/help")  # The daemon learns the time from Telegram's answers.
        first = asking.result(60).structured_content
        assert first["state"] == "open"
        telegram.tap("wsl", post, "Yes")
        ending(telegram, "wsl", post, "Answered: Yes")
        assert "another question" in agent.fails("ask", text="Delete it?", id=first["id"])
        assert agent.call("ask", text="Deploy?", id=first["id"])["answer"] == "Yes"

        cancelled = agent.begin("ask", text="Never mind?", choices=["a", "b"])
        post = card(telegram, "wsl", "Never mind?")
        cancelled.cancel()
        ending(telegram, "wsl", post, "its asker has left")


def test_of_the_faces_only_the_page_answers(wsl, ask):
    asker = ask(wsl, "--yes-no", "Deploy?")
    [question] = eventually(lambda: open_ids(wsl))
    fields = {"id": question, "text": "Yes"}
    for face in (Face.MCP, Face.HTTP, Face.PEER):
        with pytest.raises(relay.RelayError, match="cannot"):
            call(operations.answer, Context(wsl.rt, face=face), fields)
    assert open_ids(wsl) == [question]
    call(operations.answer, Context(wsl.rt, face=Face.PAGE), fields)
    assert asker.result() == (0, "Yes")
    with pytest.raises(relay.RelayError, match="too late"):
        call(operations.answer, Context(wsl.rt, face=Face.PAGE), fields | {"text": "No"})
