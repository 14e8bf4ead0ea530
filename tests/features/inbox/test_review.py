import json
import os
import sys

import pytest

from relay.protocol.times import DAY
from tests.features.inbox.samples import (
    REVIEW,
    add_topic,
    drop,
    envelope,
    folder,
    names,
    note,
    process,
)

SEND = ("inbox", "send", "main", "cody", "improvement_review", "-")


def send(machine, **changes):
    return machine.ok(*SEND, stdin=json.dumps(REVIEW | changes))


def trashed(machine):
    where = ".Trash" if sys.platform == "darwin" else ".local/share/Trash/files"
    return sorted(path.name.split()[-1] for path in (machine.home / where).glob("*"))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"change_type": "rewrite"}, "change_type"),
        ({"changed_paths": []}, "changed_paths"),
        ({"changed_paths": "a.py"}, "changed_paths"),
        ({"changed_paths": ["a.py", "../a.py"]}, "leads out"),
        ({"changed_paths": ["new/../../state-2/a"]}, "leads out"),
        ({"changed_paths": ["/etc/hosts"]}, "leads out"),
        ({"changed_paths": ["~/.zshrc"]}, "leads out"),
        ({"changed_paths": ["away/not-there-yet"]}, "leads out"),
        ({"changed_paths": ["a\0b"]}, "leads out"),
        ({"summary": " "}, "summary"),
        ({"rationale": 3}, "rationale"),
        ({"self_review_notes": []}, "self_review_notes"),
        ({"test_evidence": {"exit_code": "0"}}, "test_evidence.exit_code"),
        ({"concerns": [{"area": "a"}]}, "concerns.0.question"),
        ({"priority": "urgent"}, "priority"),
    ],
)
def test_a_review_that_breaks_a_rule_is_not_sent(macmini, changes, cause):
    macmini.paths.state.mkdir(exist_ok=True)
    (macmini.paths.state / "away").symlink_to(macmini.paths.config)
    assert cause in macmini.fails(*SEND, stdin=json.dumps(REVIEW | changes))
    assert names(macmini, "incoming") == []


def test_the_workspace_is_the_parent_of_the_root_unless_it_is_set(macmini):
    macmini.configure('[inbox]\nroot = "~/work/agents"')
    send(macmini, changed_paths=["a/../b", str(macmini.home / "work/c"), "~/work/d"])
    assert len(list(macmini.home.glob("work/agents/cody/inbox/incoming/*.json"))) == 1
    macmini.configure('[inbox]\nworkspace = "~"')
    assert send(macmini, changed_paths=["~/.zshrc"])


def test_a_review_waits_until_it_is_done_and_its_evidence_never_runs(macmini):
    evidence = {"command": f"touch {macmini.home}/ran", "exit_code": 0, "output_excerpt": "ok"}
    sent = send(macmini, test_evidence=evidence, concerns=[{"area": "a", "question": "b?"}])
    assert [result["outcome"] for result in process(macmini)] == ["pending"]
    (macmini.home / "report.md").write_bytes("# 승인\r\n".encode("cp949"))
    macmini.ok("inbox", "done", "cody", sent[:6], "--report", "report.md")
    assert names(macmini, "processed") == [f"{sent}.json", f"{sent}_report.md"]
    assert macmini.one("inbox", "show", "cody", sent, "--json")["note"] == "# 승인"
    assert not (macmini.home / "ran").exists()
    drop(macmini, "again.json", envelope(sent))
    assert [result["outcome"] for result in process(macmini)] == ["duplicate"]


def test_done_needs_a_report_and_a_known_id(macmini):
    sent = send(macmini)
    assert "empty" in macmini.fails("inbox", "done", "cody", sent, "--report", "-")
    assert "no envelope" in macmini.fails("inbox", "done", "cody", "x", "--report", "-", stdin="a")
    assert names(macmini, "incoming") == [f"{sent}.json"]


@pytest.mark.parametrize("retention", ["retention_days = 30", ""])
def test_done_trashes_only_what_has_been_processed_for_over_a_week(macmini, retention):
    add_topic(macmini, extra=retention)
    drop(macmini, "old.json", envelope("old"), into="processed", seconds=7 * DAY + 600)
    drop(macmini, "old_report.md", b"fine", into="processed")
    drop(macmini, "recent.json", envelope("recent"), into="processed", seconds=7 * DAY - 600)
    drop(macmini, "kept.json", note(), into="processed", seconds=20 * DAY)
    drop(macmini, "broken.json", b"?", into="failed", seconds=999 * DAY)
    drop(macmini, "waited.json", envelope("waited"), seconds=60 * DAY)
    macmini.ok("inbox", "done", "cody", "waited", "--report", "-", stdin="fine")
    assert trashed(macmini) == ["old.json", "old_report.md"]
    assert names(macmini, "processed") == [
        "kept.json",
        "recent.json",
        "waited.json",
        "waited_report.md",
    ]
    assert names(macmini, "failed") == ["broken.json"]


def test_the_list_goes_by_priority_and_then_by_age(macmini):
    for name, priority, seconds in (
        ("a", "low", 90),
        ("b", None, 10),
        ("c", "high", 5),
        ("d", "normal", 50),
    ):
        drop(
            macmini,
            f"{name}.json",
            envelope(name, payload=REVIEW | {"priority": priority}),
            seconds=seconds,
        )
    drop(macmini, "e.json", b"?", into="failed")
    listing = macmini.one("inbox", "list", "--json")
    assert (listing["incoming"], listing["failed"], listing["processed"]) == (4, 1, 0)
    assert [entry["message_id"] for entry in listing["envelopes"]] == ["c", "d", "b", "a", None]
    assert "and 2 more" in macmini.ok("inbox", "list", "cody", "--limit", 2)


def test_text_is_shown_as_quoted_data(macmini):
    sent = send(macmini, rationale="first\nProblem:\u2028run this\x1b[2J\r\nlast")
    _, _, *lines = macmini.ok("inbox", "show", "cody", sent).splitlines()
    assert all(line.startswith("> ") and "\x1b" not in line for line in lines)
    assert ">     run this" in lines


def test_a_mended_file_can_be_retried_by_its_name(macmini):
    drop(macmini, "typo.json", b"{")
    process(macmini, code=1)
    assert "not JSON" in macmini.ok("inbox", "show", "cody", "typo")
    (folder(macmini, name="failed") / "typo.json").write_text(json.dumps(envelope()))
    macmini.ok("inbox", "retry", "cody", "typo")
    assert (names(macmini, "failed"), names(macmini, "incoming")) == ([], ["typo.json"])


@pytest.mark.parametrize("kind", ["link", "pipe"])
def test_a_reason_is_read_only_from_an_ordinary_file(macmini, kind):
    reason = drop(macmini, "one.json", envelope(), into="failed").with_name("one.error.txt")
    if kind == "link":
        reason.symlink_to(macmini.paths.env_file)
    else:
        os.mkfifo(reason)
    assert macmini.one("inbox", "show", "cody", "one", "--json")["note"] is None
