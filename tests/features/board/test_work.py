"""Posting, claiming, finishing and releasing, each rule at its boundary."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from relay.sandbox.machine import eventually
from tests.clock import frozen

DONE = ("--by", "w", "--outcome", "succeeded")


def test_the_files_are_in_memorybox_s_format(team):
    with frozen("2026-03-01 23:59:58.123456", tz_offset=0):
        run = team.start("출시: 1차")
        first = team.post("--run", run)
        item = team.post(
            *("--run", run, "--role", "coder", "--agent", "codex", "--to", "w", "--from", "boss"),
            *("--depends", first, "--thread", first, "--kind", "review", "--ref", "a.py:3"),
            *("--expires", 1),
            title='구현: "#1"',
        )
        team.finish(first)
        team.finish(item, report="## Result\n됨\n## Learned\n하나\n\n둘\n")
    assert re.fullmatch(r"20260301-2359-[0-9a-f]{4}", item)
    now = "2026-03-01T23:59:58.123Z"
    assert (team.root / f"done/{item}.md").read_text() == (
        f'---\nid: {item}\nkind: review\ntitle: 구현: "#1"\nrun: {run}\nrole: coder\nagent: codex\n'
        f"thread: {first}\nround: 1\ndepends: {first}\nfrom: boss\nto: w\nref: a.py:3\n"
        f"created: {now}\nexpires: 2026-03-02\nclaimed_by: w\nclaimed: {now}\n"
        f"outcome: succeeded\nfinished: {now}\n---\n\n"
        "## Ask\n\n하기\n\n## Result\n\n됨\n\n## Learned\n\n하나\n둘\n"
    )
    assert (team.root / f"runs/{run}/RUN.md").read_text() == (
        f"---\nid: {run}\nobjective: 출시: 1차\nstatus: active\ncreated: {now}\n---\n\n"
        "## Plan\n\n## Decisions\n"
    )
    assert (team.root / f"runs/{run}/log.md").read_text().splitlines() == [
        f"- 2026-03-01T23:59 | {event}"
        for event in (
            "run | state active | lead | 출시: 1차",
            f"task {first} | round 1 | state open | lead → any | 일",
            f'review {item} | round 1 | state open | boss → w | 구현: "#1"',
            f"task {first} | round 1 | state claimed | w",
            f"task {first} | round 1 | state succeeded | w → lead",
            f"review {item} | round 1 | state claimed | w",
            f"review {item} | round 1 | state succeeded | w → boss",
        )
    ]


@frozen("2026-03-01")
def test_an_item_has_defaults_and_no_empty_keys(team):
    fields = team.json("post", "--title", "일", stdin="하기")
    assert fields == {
        **dict.fromkeys(("id", "thread"), fields["id"]),
        "kind": "task",
        "title": "일",
        "round": "1",
        "from": "lead",
        "to": "any",
        "created": "2026-03-01T00:00:00.000Z",
        "expires": "2026-03-08",
    }


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        ("post --title t", 1000),
        ("note --run RUN --by w --type decision", 300),
        ("checkpoint --by w", 800),
    ],
)
def test_lengths_are_counted_in_utf_16_units(team, command, limit):
    words = command.replace("RUN", team.start()).split()
    assert f"max {limit}" in team.refused(*words, stdin="🚀" * (limit // 2) + "가")
    team.ok(*words, stdin="🚀" * (limit // 2) + "\n")
    assert "is empty" in team.refused(*words, stdin=" \n\u200b")
    assert "iconv" in team.refused(*words, stdin="안녕".encode("cp949"))
    assert "iconv" in team.refused(*words, stdin="hello".encode("utf-16-le"))


def test_fifty_unfinished_items_fill_the_board(team):
    for number in range(49):
        team.write("claimed" if number % 2 else "open", f"i{number}", claimed_by="w")
    last = team.post()
    assert "max 50" in team.refused("post", "--title", "t", stdin="x")
    team.finish(last)
    team.post()


@pytest.mark.parametrize("option", ["--run", "--depends"])
def test_a_post_that_names_nothing_leaves_nothing(team, option):
    assert "does not exist" in team.refused("post", "--title", "t", option, "nope", stdin="x")
    assert team.json()["items"] == []


def test_only_success_unblocks_and_the_archive_counts(team):
    good, bad = team.post(), team.post()
    item = team.post("--depends", f"{good}, {bad}")
    ready = team.post("--depends", good)
    assert f"blocked by {good},{bad}" in team.refused("claim", item, "--by", "w")
    team.finish(good)
    team.finish(bad, outcome="failed")
    team.ok("sweep")
    assert f"blocked by {bad} (done (failed))" in team.refused("claim", item, "--by", "w")
    team.claim(ready)


def test_the_holder_may_claim_again_and_nobody_else(team):
    run = team.start()
    item = team.post("--run", run)
    assert team.json("claim", item, "--by", "w") == team.json("claim", item, "--by", "w")
    assert sum("claimed" in event for event in team.events(run)) == 1
    assert "not open: it is claimed by w" in team.refused("claim", item, "--by", "x")
    assert "claimed by w" in team.refused(
        "done", item, "--by", "x", "--outcome", "failed", stdin="x"
    )
    team.finish(item)
    assert "not open" in team.refused("claim", item, "--by", "w")
    assert "not claimed" in team.refused("done", item, *DONE, stdin="again")
    assert "not claimed" in team.refused("release", item)
    assert "does not exist" in team.refused("claim", "nope", "--by", "w")


def test_a_release_forgets_the_holder(team):
    run = team.start()
    item = team.post("--run", run)
    before = team.ok("show", item)
    assert team.ok("release", team.claim(item)) == f"{item} → open"
    assert team.ok("show", item) == before
    assert team.events(run)[-1] == f"task {item} | round 1 | state released | w"


def test_a_fourth_learned_line_is_refused_and_the_item_stays_held(team):
    item = team.claim(team.post())
    assert "max 3" in team.refused("done", item, *DONE, stdin="됨\n## Learned\n1\n2\n3\n4")
    assert team.places(item) == ["claimed"]
    team.ok("done", item, *DONE, stdin="됨\n## Learned\n1\n\n2\n3\n")


@pytest.mark.parametrize(
    "report",
    [
        "됨\n  들여씀\n## Learned\n배움",
        "\n    ## Result\n    됨\n      들여씀\n\n    ## Learned\n    배움\n    ",
        "\ufeff## Result\r\n됨\r\n  들여씀\r\n## Learned\r\n배움\r\n",
        "## Learned\n배움\n## Result\n됨\n  들여씀",
    ],
)
def test_a_report_reads_the_same_however_it_is_laid_out(team, report):
    shown = team.ok("show", team.finish(team.post(), report=report))
    assert shown.endswith("## Ask\n\n하기\n\n## Result\n\n됨\n  들여씀\n\n## Learned\n\n배움")


def test_a_long_result_goes_whole_to_an_artifact(team):
    fits, spills = "가" * 1200, "가" * 399 + "🚀" + "나" * 800
    assert fits in team.ok("show", team.finish(team.post(), report=fits))
    item = team.finish(team.post(), report=spills)
    assert [path.read_text() for path in (team.root / "artifacts").iterdir()] == [f"{spills}\n"]
    team.ok("sweep")
    assert f"\n{'가' * 399}…\n\n전체: artifacts/{item}.md\n" in team.ok("show", item)
    assert spills not in team.ok("show", item)
    assert team.ok("show", item, "--full").endswith(spills)
    (team.root / f"artifacts/{item}.md").unlink()
    assert "has gone" in team.warnings("show", item, "--full")


@pytest.mark.parametrize("name", ["../x", "..", "a/b", "a\nto: b", "w\n", "일꾼", "", "x" * 300])
def test_an_id_or_a_name_must_be_plain(team, name):
    item, run = team.post(), team.start()
    for words in (
        ("claim", item, "--by", name),
        ("claim", name, "--by", "w"),
        ("next", "--by", name),
        ("brief", item, "--by", name),
        ("note", "--run", run, "--type", "decision", "--by", name),
        ("checkpoint", "--by", name),
        *((command, name) for command in ("show", "log", "worker", "release")),
    ):
        error = team.refused(*words, stdin="x")
        assert "plain name" in error
        assert error.count("\n") == 1


@pytest.mark.parametrize("newline", ["\n", "\r", "\r\n", "\u2028", "\x85"])
def test_a_title_cannot_add_a_line_to_the_front_matter_or_the_log(team, newline):
    run = team.start(f"a{newline}status: complete")
    item = team.post("--run", run, "--ref", f"x{newline}---", title=f"a{newline}claimed_by: x")
    fields = team.json("show", item)["fields"]
    assert (fields["title"], fields["ref"]) == ("a claimed_by: x", "x ---")
    assert "claimed_by" not in fields
    assert len(team.events(run)) == 2


@pytest.mark.parametrize(
    "words",
    ["post", "post --title t --agent gpt", "done x --by w", "claim x", "log x --tail 0", "nope"],
)
def test_wrong_usage_exits_2(team, words):
    team.refused(*words.split(), code=2)


def test_next_takes_the_oldest_ready_item_that_is_meant_for_the_worker(team):
    def write(item, second, **fields):
        team.write("open", item, created=f"2026-03-01T00:00:0{second}.000Z", **fields)

    write("others", 0, to="x")
    write("review", 1, role="reviewer")
    write("claudes", 2, agent="claude")
    write("blocked", 3, depends="others")
    write("z-first", 4, to="w", role="coder", agent="codex")
    write("a-second", 5)
    ask = ("next", "--by", "w", "--role", "coder", "--agent", "codex")
    assert [team.json(*ask)["id"] for _ in range(2)] == ["z-first", "a-second"]
    assert "no item is ready" in team.refused(*ask)
    team.refused(*ask, "--wait", 0.01, code=124)
    assert team.json("next", "--by", "w")["id"] == "review"


def test_next_waits_until_an_item_becomes_ready(team):
    team.write("claimed", "code", claimed_by="w")
    team.write("open", "review", depends="code")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(team.json, "next", "--by", "r", "--wait", 60)
        eventually((team.root / ".relay").exists)
        team.finish("code")
        assert waiting.result()["id"] == "review"
