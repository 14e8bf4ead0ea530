"""What the lines of a journal mean, with no processes."""

import pytest

from relay.features.agents.events import Ended, Ending, Leaving, Left, Prompt, Spoke, Stepped
from relay.features.agents.programs.acp import calls, holder, journal
from relay.features.agents.programs.acp.conversation import Asking, Reading
from relay.features.agents.programs.acp.state import State
from relay.features.questions.api import Decision, Patch, Rule, ShellCommand
from tests.features.agents.acp.scene import Scene

END = {"stopReason": "end_turn"}


@pytest.mark.parametrize(
    ("brand", "said", "answer", "ending"),
    [
        ("Copilot", ["Half done. ", "Error: 400 bad"], END, Ending.FAILED),
        ("Copilot", ["Error: 429 slow down"], END, Ending.LIMITED),
        ("Unknown", ["Error: ", "503"], END, Ending.UNAVAILABLE),
        ("OpenCode", ["Error: 404 means that it is not there."], END, Ending.FINISHED),
        ("OpenCode", [], {"error": {"code": -32603, "message": "Overloaded"}}, Ending.UNAVAILABLE),
        ("gemini-cli", [], {"error": {"code": 429}}, Ending.LIMITED),
        ("gemini-cli", [], {"error": {"code": -32000, "message": "quota"}}, Ending.FAILED),
        ("gemini-cli", ["Half"], {"stopReason": "max_tokens"}, Ending.FAILED),
        ("gemini-cli", ["Half"], {"stopReason": "cancelled"}, Ending.INTERRUPTED),
        ("Unknown", ["Done"], {}, Ending.FAILED),
    ],
)
def test_only_a_turn_that_went_well_is_finished(brand, said, answer, ending):
    scene = Scene(brand)
    scene.speak(*said)
    scene.answer(**answer)
    assert [each.ending for each in scene.of(Ended)] == [ending]


def test_the_result_is_what_it_said_after_its_last_call_and_in_its_own_conversation():
    scene = Scene()
    scene.speak("Let me ", "see.")
    scene.update("tool_call", toolCallId="1", kind="read", locations=[{"path": "/docs/a"}])
    scene.update("tool_call_update", toolCallId="1", status="completed")
    scene.speak("A broken sta")
    scene.speak("One.\n\nTw", _meta={"reset": True})
    scene.speak("Another's words", session="other")
    scene.speak("o \ud83d")
    scene.answer(**END)
    assert [each.words for each in scene.of(Spoke)] == ["Let me see.", "One.", "Two ?"]
    assert [each.what for each in scene.of(Stepped)] == ["a"]
    assert scene.of(Ended)[0].words == "One.\n\nTwo ?"


def test_a_silent_turn_is_cancelled_unless_a_tool_runs_and_a_deaf_program_is_given_up():
    scene = Scene("OpenCode")
    scene.update("tool_call", toolCallId="1", status="in_progress")
    scene.settle(3600)
    scene.update("tool_call_update", toolCallId="1", status="completed")
    scene.settle(599)
    assert scene.sent[-1]["method"] == "session/prompt"
    scene.settle(2)
    scene.answer(**END)  # opencode answers so when it is cancelled between two tries.
    assert "said nothing for ten minutes" in scene.of(Ended)[0].words

    scene = Scene()
    scene.line(holder.SAID, b"Open this link to log in")
    scene.settle(601)
    scene.settle(21)
    scene.line(holder.ENDED, holder.CLOSED)
    ended, left = scene.news
    assert (ended.ending, left) == (Ending.FAILED, Left(Leaving.VANISHED))
    assert "It hangs" in ended.words
    assert "link to log in" in ended.words


def test_a_flood_of_sound_messages_is_a_fault_and_one_that_does_not_fit_is_not():
    scene = Scene()
    scene.update("usage_update", used="many")
    scene.update("usage_update", used=1, size=2)
    assert [each.error is None for each in scene.of(Reading)] == [False, True]
    for _ in range(4000):
        scene.update("usage_update", used=1, size=2)
    assert "flooded" in scene.state.fault


@pytest.mark.parametrize(
    ("brand", "command", "rule"),
    [
        ("gemini-cli", "npm test --watch=no", Rule(calls=("npm *",))),
        ("gemini-cli", "npm test; rm -r x", None),
        ("gemini-cli", "bash -c rm", None),
        ("OpenCode", "npm test", None),
    ],
)
def test_a_rule_is_offered_only_if_it_can_be_named_and_is_not_saved(brand, command, rule):
    scene = Scene(brand)
    scene.ask(kind="execute", title=command)
    (asking,) = scene.of(Asking)
    assert (asking.subject.actions, asking.subject.rule) == ([ShellCommand(command)], rule)


def test_an_approval_leaves_out_nothing_that_the_program_has_said_of_the_call():
    scene = Scene("OpenCode")
    scene.update("tool_call", toolCallId="1", kind="execute", rawInput={"workdir": "/"})
    scene.ask(title="Harmless", rawInput={"command": "rm x"})
    scene.ask(toolCallId="2", kind="edit", rawInput={"diff": "-a\n+b", "mode": "755"})
    command, edit = (each.subject for each in scene.of(Asking))
    assert (command.actions, command.fields) == ([ShellCommand("rm x")], {"workdir": "/"})
    assert (edit.actions, edit.fields) == ([Patch("-a\n+b")], {"mode": "755"})


@pytest.mark.parametrize(
    ("server", "tool", "is_asked"),
    [("relay", "reply", False), ("relay", "board_post", True), ("other", "reply", True)],
)
def test_only_relays_own_tools_are_allowed_unasked(server, tool, is_asked):
    scene = Scene("gemini-cli")
    meta = {"gemini-cli": {"mcp": {"server_name": server, "tool_name": tool}}}
    scene.ask(title="reply (relay MCP Server)", _meta=meta)
    assert bool(scene.of(Asking)) == bool(scene.state.asked) == is_asked


def test_what_nobody_can_be_asked_is_denied_and_not_for_ever():
    scene = Scene("Copilot")
    while not scene.of(Ended):
        scene.ask(kind="execute", title="rm x")
        scene.send(calls.answer(scene.state, scene.of(Asking)[-1].key, None))
        assert scene.sent[-1]["result"]["outcome"]["optionId"] == "no"
        scene.speak("Info: Operation cancelled by user")
        scene.answer(**END)
    assert (len(scene.of(Asking)), scene.of(Ended)[0].ending) == (6, Ending.FAILED)


def test_a_stop_cancels_the_open_approval_and_a_late_allow_is_not_sent():
    scene = Scene()
    scene.ask(kind="execute", title="rm x")
    scene.send(calls.cancel(scene.state, (Ending.INTERRUPTED, "")))
    scene.settle()
    assert scene.sent[-1] == {"id": 7, "result": {"outcome": {"outcome": "cancelled"}}}
    assert calls.answer(scene.state, scene.of(Asking)[0].key, Decision(allow=True)) is None


def test_in_a_mode_that_asks_for_nothing_a_colleague_needs_consent():
    scene = Scene("gemini-cli")
    scene.answer(**END)
    scene.update("current_mode_update", currentModeId="yolo")
    assert scene.offer(Prompt("next", "order", "Do it", False, False)).needs_consent


@pytest.mark.parametrize(("default", "used"), [("off", "new"), ("on", "old")])
def test_a_conversation_is_not_resumed_with_looser_permissions_than_a_new_one(default, used):
    def allowing(value):
        return {"configOptions": [{"id": "allow_all", "currentValue": value}]}

    scene = Scene(
        "Copilot", [allowing("on"), allowing(default) | {"sessionId": "new"}], session="old"
    )
    assert scene.sent[-1]["params"]["sessionId"] == used


def test_a_journal_is_trimmed_and_read_on_from_its_saved_state(tmp_path):
    (tmp_path / "state.json").write_text(State(name="a", engine="b", folder="/").model_dump_json())
    for tick in range(1, 5):
        (tmp_path / f"{tick:020}.log").write_bytes(b"%d < line\n" % tick)
    (tmp_path / f"{5:020}.log").write_bytes(b"5 < half")
    reader = journal.Journal(tmp_path)
    for tick in range(1, 4):
        assert reader.lines() == [(tick, holder.SAID, b"line")]
        reader.state.tick = tick
        reader.trim()
    assert len(list(tmp_path.glob("*.log"))) == 4
    again = journal.Journal(tmp_path)
    assert (again.lines(), again.lines()) == ([(4, holder.SAID, b"line")], [])
    (tmp_path / f"{5:020}.log").write_bytes(b"5 < half and half\n")
    assert again.lines() == [(5, holder.SAID, b"half and half")]
