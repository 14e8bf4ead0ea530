"""Each adapter reads what its real program said. tests/real_agents/record.py made the recordings.

All three hold one story: an order with a plan and an approval, a reminder that fails, background
work, a usage limit, and Escape at a prompt.
"""

import json
from functools import reduce
from pathlib import Path

import pytest

from relay.features.agents.events import (
    Doing,
    Ended,
    Ending,
    Measured,
    Planned,
    Prompted,
    Spoke,
    Stepped,
    Todo,
)
from relay.features.agents.model import Seat
from relay.features.agents.programs.claude import dialect as claude
from relay.features.agents.programs.claude.permission import Permission
from relay.features.agents.programs.codex import approvals, progress, transcript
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
        params = said["params"]
        match said["method"]:
            case "item/completed":
                news = codex.ItemNews.model_validate(params)
                yield from (*news.item.prompted(news.turn), news.item.progress("~/api"))
            case "turn/plan/updated":
                yield progress.Plan.model_validate(params).planned()
            case "thread/tokenUsage/updated":
                yield progress.TokenUsage.model_validate(params["tokenUsage"]).measured()
            case "account/rateLimits/updated":
                yield progress.Limits.model_validate(params["rateLimits"]).measured()
            case "turn/completed":
                turn = codex.ServerTurn.model_validate(params["turn"])
                yield turn.ended(codex.Terminals(data=[]))


def from_transcript():
    seat = Seat("codex", "~/api", Process(2**22 + 1, 0), "c")
    notes = {}
    for said in recorded("codex"):
        yield from transcript.events_of(json.dumps(said).encode(), seat, notes)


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


@pytest.mark.parametrize("read", [from_claude, from_server, from_transcript])
def test_every_program_tells_of_its_steps_words_plan_and_usage(read):
    events = [*read()]
    steps = [each for each in events if isinstance(each, Stepped)]
    assert steps[:2] == [Stepped(Doing.RUN, "touch x"), Stepped(Doing.RUN, "sleep 1")]
    words = [each.words for each in events if isinstance(each, Spoke)]
    assert words[:2] == ["Touched.", "Waiting."]
    assert Planned((Todo("Touch", "open"),)) in events
    usage = reduce(Measured.after, (each for each in events if isinstance(each, Measured)))
    [window] = usage.windows
    assert (window.name, window.percent, usage.context) == ("5h", 100, 0)
    [limited] = [e for e in events if isinstance(e, Ended) and e.ending is Ending.LIMITED]
    assert limited.continues == (read is from_claude)
    assert read is from_server or limited.resets_at == window.resets_at > 0


@pytest.mark.parametrize(
    ("info", "ending"),
    [
        ("serverOverloaded", "UNAVAILABLE"),
        ("internal_server_error", "UNAVAILABLE"),
        ({"httpConnectionFailed": {"httpStatusCode": None}}, "UNAVAILABLE"),
        ({"http_connection_failed": {"http_status_code": 503}}, "UNAVAILABLE"),
        ({"httpConnectionFailed": {"httpStatusCode": 401}}, "FAILED"),
        ({"somethingNew": 1}, "FAILED"),
        ({}, "FAILED"),
        (None, "FAILED"),
    ],
)
def test_only_codexs_passing_errors_are_tried_again(info, ending):
    assert progress.Failure(message="", codex_error_info=info).ending().name == ending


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
