import json
import os
import select
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.features.inbox.samples import (
    add_topic,
    age,
    drop,
    envelope,
    folder,
    names,
    note,
    process,
)

COUNT = 'cat >> "$HOME/handled"'


def handled(machine):
    path = machine.home / "handled"
    return path.read_text().count("message_id") if path.exists() else 0


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"{oops", "not JSON"),
        (b"[]", "must be a JSON object"),
        ({"message_id": "x"}, "lacks from, to, topic, schema_version, payload"),
        (envelope(to="budget"), "addressed to budget"),
        (envelope(topic="improvement_reviews"), "Did you mean improvement_review?"),
        (envelope(**{"from": "cody"}), "not cody → cody"),
        (envelope(schema_version=2), "Use 1."),
        (envelope(schema_version=True), "whole number"),
        (envelope(payload={}), "payload.change_type: missing"),
    ],
)
def test_a_bad_file_fails_whole_with_its_reason_and_an_alert(macmini, telegram, content, reason):
    data = drop(macmini, "bad.json", content).read_bytes()
    [result] = process(macmini, code=1)
    assert (result["outcome"], result["owners"]) == ("failed", {})
    assert (folder(macmini, name="failed") / "bad.json").read_bytes() == data
    assert reason in (folder(macmini, name="failed") / "bad.error.txt").read_text()
    [alert] = telegram.lines("macmini")
    assert reason in alert


def test_bad_files_share_one_alert_and_never_stop_the_rest(macmini, telegram):
    add_topic(macmini, COUNT)
    for number in range(20):
        drop(macmini, f"bad{number}.json", b"?", seconds=100)
    odd = folder(macmini)
    os.mkfifo(odd / "pipe.json")
    (odd / "link.json").symlink_to(macmini.paths.env_file)
    drop(macmini, "가" * 83 + ".json", b"?")
    drop(macmini, "good.json", note())
    process(macmini, code=1)
    assert (names(macmini, "incoming"), names(macmini, "processed")) == ([], ["good.json"])
    [alert] = telegram.lines("macmini")
    assert "23 envelopes failed" in alert


def test_dotfiles_temporary_files_and_folders_are_left_alone(macmini):
    drop(macmini, ".DS_Store", b"?")
    drop(macmini, "a.json.tmp", b"?")
    (folder(macmini) / "old").mkdir()
    assert process(macmini) == []
    assert len(os.listdir(folder(macmini))) == 3


def test_a_file_that_may_still_be_being_written_gets_time(macmini, freezer):
    path = drop(macmini, "half.json", b'{"message_id": "ha', seconds=1.9)
    assert [result["outcome"] for result in process(macmini)] == ["pending"]
    age(path, 2.1)
    assert [result["outcome"] for result in process(macmini, code=1)] == ["failed"]


def test_no_move_overwrites_a_file_or_its_reason(macmini):
    for content in (b"first", b"[2]"):
        drop(macmini, "same.json", content)
        process(macmini, code=1)
    failed = folder(macmini, name="failed")
    assert [(failed / name).read_bytes() for name in ("same.json", "same-2.json")] == [
        b"first",
        b"[2]",
    ]
    assert "not JSON" in (failed / "same.error.txt").read_text()
    assert "JSON object" in (failed / "same-2.error.txt").read_text()


def test_a_dry_run_changes_runs_and_sends_nothing(macmini, telegram):
    add_topic(macmini, COUNT)
    for name, content in {"a": note(), "b": note(), "c": b"?"}.items():
        drop(macmini, f"{name}.json", content)
    results = process(macmini, "--dry-run", code=1)
    assert [result["outcome"] for result in results] == ["processed", "duplicate", "failed"]
    assert os.listdir(folder(macmini).parent) == ["incoming"]
    assert names(macmini, "incoming") == ["a.json", "b.json", "c.json"]
    assert (handled(macmini), telegram.count()) == (0, 0)
    assert not (macmini.paths.state / "inbox_state.json").exists()


def test_an_existing_state_file_is_honoured_and_keeps_the_last_thousand(macmini):
    add_topic(macmini, COUNT)
    state = macmini.home / "old.json"
    ids = [f"id{number}" for number in range(1000)]
    state.write_text(json.dumps({"processed": ids, "last_run": "x"}), encoding="utf-8-sig")
    macmini.configure(f'[inbox]\nstate_file = "{state}"')
    drop(macmini, "a.json", note("new"), seconds=90)
    drop(macmini, "b.json", note("id0"))
    assert [result["outcome"] for result in process(macmini)] == ["processed", "duplicate"]
    assert (handled(macmini), names(macmini, "processed")) == (1, ["a.json", "b.json"])
    assert json.loads(state.read_text()) == {"processed": [*ids[1:], "new"], "last_run": "x"}


@pytest.mark.parametrize("text", ["{", "[]", '{"processed": 3}'])
def test_a_damaged_state_file_stops_everything(macmini, text):
    drop(macmini, "a.json", b"?")
    (macmini.paths.state / "inbox_state.json").write_text(text)
    assert "inbox_state.json is not JSON" in macmini.fails("inbox", "process", "cody")
    assert names(macmini, "incoming") == ["a.json"]


def test_runs_at_once_handle_each_envelope_once(macmini):
    add_topic(macmini, COUNT)
    for number in range(12):
        drop(macmini, f"{number}.json", note(f"id{number}"))
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: process(macmini), range(4)))
    assert sum(map(len, runs)) == handled(macmini) == len(names(macmini, "processed")) == 12


def test_a_file_replaced_while_its_handler_runs_is_not_lost(macmini):
    newer = drop(macmini, ".newer", note("newer"))
    add_topic(macmini, f'{COUNT}; mv "{newer}" "{newer.parent}/a.json" || true')
    drop(macmini, "a.json", note("older"))
    assert [process(macmini)[0]["message_id"] for _ in range(2)] == ["older", "newer"]
    assert handled(macmini) == 2


def test_a_misspelt_or_unsafe_agent_is_refused(macmini):
    assert "Did you mean budget?" in macmini.fails("inbox", "process", "budgte")
    assert "cannot be the name" in macmini.fails("inbox", "process", "../x")


def test_a_number_that_breaks_a_check_fails_only_its_own_envelope(macmini):
    add_topic(macmini, "true", schema='{"properties": {"n": {"multipleOf": 0.5}}}')
    drop(macmini, "huge.json", note("huge", n=10**400), seconds=90)
    drop(macmini, "plain.json", note("plain", n=1))
    assert [result["outcome"] for result in process(macmini, code=1)] == ["failed", "processed"]


def test_progress_shows_on_a_terminal_and_nowhere_else(macmini):
    for number in range(3):
        drop(macmini, f"{number}.json", envelope(str(number)))
    assert macmini.run("inbox", "process", "cody").stderr == ""
    screen, terminal = os.openpty()
    with macmini.spawn("inbox", "process", "cody", stderr=terminal) as command:
        assert command.stdout.read().endswith(b"3 pending.\n")
    shown = b""
    while not shown.endswith(b"2 of 3\r\x1b[K"):
        assert select.select([screen], [], [], 30)[0], shown
        shown += os.read(screen, 1000)
    assert b"1 of 3" in shown
    os.close(screen)
    os.close(terminal)
