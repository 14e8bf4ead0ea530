"""`relay send` on one machine, with no daemon."""

import json
import time
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from relay.sandbox.machine import eventually
from relay.sandbox.telegram import OWNER, Fault

S = ("send", "macbook", "wsl", "명령")
HEADER = "[🍎→🪟] [명령] "


def pending(machine):
    path = machine.paths.state / "pending/macbook-wsl-pending.json"
    return json.loads(path.read_text())["status"] if path.exists() else None


def test_the_destination_alone_decides_the_bot_and_the_line_is_exact(macmini, telegram):
    macmini.ok(*S, "db_backup #3 <완료> & *.log", r"C:\new")
    [line] = telegram.messages("wsl")
    assert line.text == HEADER + r"db_backup #3 <완료> & *.log C:\new"
    assert (line.parse_mode, line.link_preview, line.silent) == (None, False, False)
    assert telegram.count("sendMessage") == 1


@pytest.mark.parametrize(
    ("words", "text"),
    [
        (["-h"], "-h"),
        (["--help"], "--help"),
        (["--force"], "--force"),
        (["ls", "-la"], "ls -la"),
        (["git checkout", "--", "."], "git checkout -- ."),
        (["--", "a", "--json", "b"], "a --json b"),
        (["one text", "--silent"], "one text"),
        ([unicodedata.normalize("NFD", "한글")], unicodedata.normalize("NFD", "한글")),
    ],
)
def test_only_sends_own_options_are_options(macbook, telegram, words, text):
    macbook.ok(*S, *words)
    assert telegram.lines("wsl") == [HEADER + text]


@pytest.mark.parametrize(
    ("words", "stdin", "code", "said"),
    [
        (["run", "--json", "now"], "", 2, "Put options first"),
        (["x", "--deadline", "soon"], "", 2, "not a duration"),
        ([""], "", 1, "empty"),
        (["\x1b[0m "], "", 1, "empty"),
        (["-"], "\n", 1, "empty"),
        (["-"], "안녕".encode("cp949"), 1, "iconv"),
        (["\udcbe\udcc8"], "", 1, "iconv"),
        (["-"], "x" * ((1 << 20) + 1), 1, "1 MiB"),
        (["x", "--wait", "5"], "", 1, "nothing was sent"),
        (["x", "--file", "missing"], "", 1, "cannot read"),
        (["x", "--file", "."], "", 1, "not an ordinary file"),
    ],
    ids=range(11),
)
def test_bad_input_records_and_posts_nothing(macbook, telegram, words, stdin, code, said):
    assert said in macbook.fails(*S, *words, stdin=stdin, code=code)
    assert (macbook.rows("history", "--json"), telegram.calls()) == ([], [])


def test_a_long_text_is_split_and_a_very_long_one_becomes_a_document(macbook, telegram):
    macbook.ok(*S, "🚀" * 2100)
    assert "".join(line.removeprefix(HEADER) for line in telegram.lines("wsl")) == "🚀" * 2100
    macbook.ok(*S, "-", stdin="x" * (1 << 20) + "\n")
    assert len(telegram.lines("wsl")) == 3
    assert telegram.documents("wsl")[0].data == b"x" * (1 << 20)


@pytest.mark.parametrize(
    ("fault", "detail", "shown"),
    [
        (Fault.refuse(400, "Bad Request: nope"), "refused", 0),
        (Fault.flood(61), "refused", 0),
        (Fault.lost_answer(), "uncertain", 1),
        (Fault.hang_up(), "uncertain", 0),
        (Fault.bad_gateway(), "uncertain", 0),
        (Fault.garbage(), "uncertain", 0),
    ],
)
def test_a_failed_post_is_not_repeated_until_it_is_retried(macbook, telegram, fault, detail, shown):
    telegram.fail(fault, times=1)
    error = macbook.fails(*S, "배포")
    [failed] = macbook.rows("history", "--json")
    assert (failed["state"], failed["detail"], pending(macbook)) == ("FAILED", detail, "FAILED")
    assert f"relay retry {failed['id']}" in error
    assert (telegram.count("sendMessage"), len(telegram.lines("wsl"))) == (1, shown)
    assert macbook.one("status", "--json")["peers"][0]["backlog"] == 0

    again = macbook.one("retry", failed["id"], "--json")
    assert (again["id"], again["attempt"], again["detail"]) == (failed["id"], 2, "sent")
    assert pending(macbook) == "WAITING_RESULT"


def test_an_outage_fails_the_send_and_suppresses_nothing(macbook, telegram):
    with telegram.offline():
        assert "cannot reach Telegram" in macbook.fails(*S, "배포")
    macbook.ok(*S, "배포")
    assert len(macbook.rows("history", "--open", "--json")) == len(telegram.lines("wsl")) == 1


def test_a_stale_token_in_the_shell_is_traced_there(macbook):
    macbook.env["TELEGRAM_BOT_TOKEN_WSL"] = stale = "1234567890:" + "x" * 35
    error = macbook.fails(*S, "배포")
    assert "TELEGRAM_BOT_TOKEN_WSL (from the environment)" in error
    assert stale not in error


def test_a_group_id_without_its_prefix_gets_a_hint(macbook):
    macbook.set(TELEGRAM_CHAT_ID_WSL=-1234567)
    assert "-1001234567" in macbook.fails(*S, "배포")


def test_lines_follow_a_group_that_became_a_supergroup(macbook, telegram):
    telegram.add_group(-77)
    macbook.set(TELEGRAM_CHAT_ID_WSL=-77)
    new = telegram.upgrade_group(-77)
    macbook.ok(*S, "하나")
    macbook.ok(*S, "둘")
    assert telegram.lines("wsl", new) == [HEADER + "하나", HEADER + "둘"]
    assert [int(call.params["chat_id"]) for call in telegram.calls(bot="wsl")] == [-77, new, new]
    macbook.start()
    [told] = eventually(lambda: telegram.lines("macbook", OWNER))
    assert str(new) in told


def test_fifty_callers_under_any_spelling_post_one_line(macbook, telegram):
    spellings = ["macbook", "MAC", "본진", "🍎", "mac"] * 10
    at_once = partial(macbook.run, "send", started=time.time())
    with ThreadPoolExecutor(50) as pool:
        runs = list(pool.map(lambda name: at_once(name, *S[2:], "한 번"), spellings))
    assert {(run.returncode, run.stdout) for run in runs} == {(0, runs[0].stdout)}
    assert sum("(dedup: identical message within 3s, skipping)" in r.stderr for r in runs) == 49
    assert len(telegram.lines("wsl")) == 1


def test_forty_sends_wait_out_a_flood_limit_in_order(macbook, telegram):
    telegram.fail(Fault.flood(2), times=1)
    with ThreadPoolExecutor(40) as pool:
        list(pool.map(lambda number: macbook.ok(*S, number), range(40)))
    recorded = [m["text"] for m in reversed(macbook.rows("history", "--limit", 50, "--json"))]
    assert telegram.lines("wsl") == [HEADER + text for text in recorded]
    assert len(recorded) == 40


def test_a_result_closes_the_oldest_order_and_names_those_left(macbook):
    first, second = macbook.ok(*S, "하나"), macbook.ok(*S, "둘")
    warning = macbook.run("send", "wsl", "macbook", "결과", "끝").stderr
    assert f"this answers {first}. Still waiting: {second}" in warning
    assert (macbook.status_of(first), pending(macbook)) == ("COMPLETED answered", "WAITING_RESULT")
    macbook.ok("reply", second, "안 됨", "--failed")
    assert (macbook.status_of(second), pending(macbook)) == ("FAILED answered", None)
    assert macbook.run("wait", second).returncode == 3


def test_a_result_that_fails_to_post_leaves_its_order_open(macbook, telegram):
    order = macbook.ok(*S, "하나")
    with telegram.offline():
        macbook.fails("reply", order, "끝")
    assert (macbook.status_of(order), pending(macbook)) == ("WAITING sent", "FAILED")


def test_history_finds_korean_in_either_form_and_takes_wildcards_as_text(macbook):
    for text in (unicodedata.normalize("NFD", "서버 배포해"), "100% 끝", "1000 끝"):
        macbook.ok(*S, text)
    for word in ("배포", "0%"):
        assert len(macbook.rows("history", "--search", word, "--json")) == 1
