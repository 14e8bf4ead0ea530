import json
import shutil
from pathlib import Path

import pytest

from relay.features.inbox.retention import prune
from relay.protocol.times import DAY
from tests.features.inbox.samples import add_topic, drop, names, note, process

EXAMPLE = Path(__file__).parents[3] / "config/topics/research_note.toml"


def test_a_new_topic_works_as_written_and_is_never_overwritten(macmini):
    path = Path(macmini.ok("inbox", "new-topic", "날씨"))
    assert path == macmini.paths.config / "topics/날씨.toml"
    send = ("inbox", "send", "main", "cody", "날씨", "-")
    assert "'summary' is a required property" in macmini.fails(*send, stdin="{}")
    macmini.ok(*send, stdin='{"summary": "맑음"}')
    assert '"맑음"' in macmini.ok("inbox", "list")
    assert "| 날씨 | main → cody | 1 |" in macmini.ok("inbox", "topics", "--markdown")
    assert "exists already" in macmini.fails("inbox", "new-topic", "날씨")
    assert "exists already" in macmini.fails("inbox", "new-topic", "securities_balance")


def test_a_payload_gets_the_newest_version_that_it_fits(macmini):
    (macmini.paths.config / "topics").mkdir()
    shutil.copy(EXAMPLE, macmini.paths.config / "topics")
    send = ("inbox", "send", "stock", "main", "research_note", "-")
    for version, extra in ((1, {}), (2, {"tickers": ["005930"]})):
        sent = macmini.ok(*send, stdin=json.dumps({"summary": "a"} | extra))
        shown = macmini.one("inbox", "show", "main", sent, "--json")
        assert shown["envelope"]["schema_version"] == version
    assert "tickers" in macmini.fails(*send, "--schema-version", 2, stdin='{"summary": "a"}')


def test_a_handler_gets_the_whole_envelope(macmini):
    add_topic(macmini, "cat > got.json")
    drop(macmini, "a.json", document := note(text="$(reboot)") | {"trace": 7})
    assert process(macmini)[0]["outcome"] == "processed"
    assert json.loads((macmini.paths.config / "topics/got.json").read_text()) == document


@pytest.mark.parametrize(
    ("script", "extra", "reason"),
    [
        (
            'grep WSL "$RELAY_HOME/config/.env" >&2; exit 4',
            "",
            "exited 4: TELEGRAM_BOT_TOKEN_WSL=<token>",
        ),
        ("sleep 99", "timeout = 0.1", "killed after 0.1 s"),
    ],
)
def test_a_failing_handler_fails_the_envelope_until_a_retry(macmini, script, extra, reason):
    add_topic(macmini, script, extra)
    drop(macmini, "a.json", note())
    assert reason in process(macmini, code=1)[0]["reason"]
    add_topic(macmini, "true")
    macmini.ok("inbox", "retry", "cody", "one")
    assert process(macmini)[0]["outcome"] == "processed"


def test_a_handler_that_a_crash_cut_short_does_not_run_again_by_itself(macmini):
    add_topic(macmini, "echo ran >> runs; kill -9 $PPID")
    drop(macmini, "a.json", note())
    assert macmini.fork("inbox", "process", "cody").wait() == -9
    assert "outcome is unknown" in process(macmini, code=1)[0]["reason"]
    assert (macmini.paths.config / "topics/runs").read_text() == "ran\n"


def test_an_envelope_with_a_handler_cannot_be_marked_done(macmini):
    add_topic(macmini, "true")
    drop(macmini, "a.json", note())
    assert "not by hand" in macmini.fails(
        "inbox", "done", "cody", "one", "--report", "-", stdin="x"
    )


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ({"extra": "handlr = []"}, "Did you mean handler?"),
        ({"extra": 'handler = "run.sh now"'}, "must be a list"),
        ({"extra": "purpose = “a”"}, "curly quotes"),
        ({"schema": '{"type": "thing"}'}, "not a JSON Schema"),
        ({"schema": '{"$ref": "other.json"}'}, "fetches nothing"),
        ({"schema": '{"$ref": "#"}'}, "in a circle"),
    ],
)
def test_a_mistake_in_a_topic_file_fails_no_envelope(macmini, mistake, cause):
    add_topic(macmini, **mistake)
    drop(macmini, "a.json", note())
    [result] = process(macmini, code=1)
    assert (result["outcome"], names(macmini, "incoming")) == ("pending", ["a.json"])
    assert cause in result["reason"]


def test_the_list_of_topics_names_a_broken_file_and_still_shows_the_rest(macmini):
    add_topic(macmini, extra="retention_days = 0")
    done = macmini.run("inbox", "topics", "--json")
    topics = [json.loads(line) for line in done.stdout.splitlines()]
    assert [topic["name"] for topic in topics] == ["improvement_review", "securities_balance"]
    assert "changed_paths" in topics[0]["versions"]["1"]["required"]
    assert done.returncode == 1
    assert "note.toml: retention_days" in done.stderr


@pytest.mark.parametrize(("watch", "left"), [("true", []), ("false", ["old.json"])])
def test_the_daily_clean_up_applies_a_topics_own_retention(macmini, watch, left):
    macmini.configure(f"[inbox]\nwatch = {watch}")
    add_topic(macmini, extra="retention_days = 2")
    drop(macmini, "old.json", note(), into="processed", seconds=3 * DAY)
    drop(macmini, "a.json", note(), into="processed", seconds=DAY)
    drop(macmini, "b.json", b"of no topic", into="processed", seconds=99 * DAY)
    prune(macmini.rt)
    assert names(macmini, "processed") == ["a.json", "b.json", *left]
