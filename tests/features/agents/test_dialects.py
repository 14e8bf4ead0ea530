"""Each adapter reads what its real program said. tests/real_agents/record.py made the recordings.

All three hold one story: an order with an approval, a reminder that fails, background work, a usage
limit, and Escape at a prompt.
"""

import json
from pathlib import Path

import pytest

from relay.features.agents.events import Ended, Prompted
from relay.features.agents.model import Seat
from relay.features.agents.programs.claude import dialect as claude
from relay.features.agents.programs.claude.permission import Permission
from relay.features.agents.programs.codex import approvals, transcript
from relay.features.agents.programs.codex import dialect as codex
from relay.system.processes import Process

STORY = [
    *(("RELAY", "0" * 16), ("FINISHED", "Touched.")),
    *(("RELAY", "0" * 16), ("FAILED", "the script says no")),
    *(("KEYBOARD", ""), ("FINISHED", "Waiting.")),
    *(("KEYBOARD", ""), ("LIMITED", "limit")),
    *(("KEYBOARD", ""), ("INTERRUPTED", "")),
]


def recorded(name):
    lines = (Path(__file__).parent / f"recorded/{name}.jsonl").read_text().splitlines()
    return [*map(json.loads, lines)]


def from_claude():
    return [claude.event_of(said["name"], said["data"], "~/api") for said in recorded("claude")]


def from_server():
    for said in recorded("codex-server"):
        if said["method"] == "item/completed":
            news = codex.ItemNews.model_validate(said["params"])
            yield from news.item.prompted(news.turn)
        elif said["method"] == "turn/completed":
            yield codex.ServerTurn.model_validate(said["params"]["turn"]).ended(
                codex.Terminals(data=[])
            )


def from_transcript():
    seat = Seat("codex", "~/api", Process(2**22 + 1, 0), "c")
    for said in recorded("codex"):
        yield from transcript.events_of(json.dumps(said).encode(), seat, {})


@pytest.mark.parametrize("read", [from_claude, from_server, from_transcript])
def test_every_program_tells_the_same_story(read):
    told = [event for event in read() if isinstance(event, Prompted | Ended)]
    turns = [
        (began, ended)
        for began, ended in zip(told[::2], told[1::2], strict=True)
        if began.source.name != "BACKGROUND"
    ]
    for (began, ended), prompt, (ending, words) in zip(turns, STORY[::2], STORY[1::2], strict=True):
        assert (began.turn, began.source.name, "".join(began.subjects)) == (ended.turn, *prompt)
        assert ended.ending.name == ending
        assert words in ended.words


def test_claudes_background_work_is_known_by_one_id_when_it_begins_and_ends():
    events = from_claude()
    [work] = {each.background for each in events if isinstance(each, Ended) and each.background}
    [woken] = [
        each for each in events if isinstance(each, Prompted) and each.source.name == "BACKGROUND"
    ]
    assert set(woken.subjects) == work


def test_both_programs_prompts_name_their_commands_and_claudes_are_all_closed():
    said = recorded("claude")
    asks = [Permission(**each["data"]).ask() for each in said if each["name"] == "permission"]
    assert [ask.subject.actions[0].command for ask in asks] == ["touch x", "touch y"]
    closed = [each["data"]["key"] for each in said if each["name"] == "permission.over"]
    assert closed == [ask.key for ask in asks]
    asked = [each for each in recorded("codex-server") if each["method"] == approvals.COMMAND]
    calls = [approvals.of_command(each["params"], "~/api") for each in asked]
    assert [call.actions[0].command for call in calls] == ["touch x", "touch y"]
    assert (calls[0].fields, calls[0].rule) == ({"reason": "A test asks."}, None)
    odd = asked[0]["params"] | {"command": "./bash -lc ls", "cwd": "/", "newPower": "all"}
    call = approvals.of_command(odd, "~/api")
    assert call.actions[0].command == "./bash -lc ls"
    assert call.fields.keys() == {"reason", "cwd", "newPower"}
