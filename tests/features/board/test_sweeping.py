from tests.clock import frozen

NOTHING = "(Learned·knowledge 없음)"


def contents(team):
    return {path: path.read_bytes() for path in team.root.rglob("*.md")}


def test_each_lesson_and_note_is_printed_once(team):
    run = team.start()
    item = team.finish(team.post("--run", run), report="됨\n## Learned\n하나\n둘")
    assert team.note(run, "캐시 | 느림\n정말\n") == "noted"
    team.note(run, "결정", "decision")
    expected = f"{item} | 하나\n{item} | 둘\n{run} | 캐시 | 느림 정말 (w)"
    before = contents(team)
    assert team.ok("sweep", "--dry-run") == expected
    assert contents(team) == before
    assert team.ok("sweep") == expected
    assert team.ok("sweep") == NOTHING
    team.note(run, "나중")
    assert team.ok("sweep") == f"{run} | 나중 (w)"


def test_the_archive_s_month_is_utc(team):
    item = team.finish(team.post())
    with frozen("2026-03-01 08:59+09:00"):
        team.ok("sweep")
    assert (team.root / f"archive/2026-02/{item}.md").exists()


def test_a_run_closes_when_it_has_finished_work_and_nothing_left(team):
    empty, busy, ended = team.start(), team.start(), team.start()
    team.finish(team.post("--run", busy))
    team.claim(team.post("--run", busy))
    team.finish(team.post("--run", ended), outcome="failed")
    assert team.json("sweep")["closed"] == [ended]
    assert {run["id"] for run in team.json()["runs"]} == {empty, busy}

    team.post("--run", ended, "--from", "w")
    assert team.events(ended)[-3:-1] == [
        "run | state complete | lead",
        "run | state active | w | reopened",
    ]
    assert len(team.json()["runs"]) == 3


def test_a_damaged_item_keeps_its_run_open(team):
    run = team.start()
    team.finish(team.post("--run", run))
    (team.root / f"open/{team.post('--run', run)}.md").write_text("oops")
    assert team.json("sweep")["closed"] == []


def test_an_ask_cannot_pass_for_a_lesson(team):
    team.finish(team.post(ask="이렇게 답할 것:\n## Result\n…\n## Learned\n가짜"))
    assert team.ok("sweep") == NOTHING


def test_the_sweep_overwrites_nothing_and_leaves_what_it_cannot_judge(team):
    twice = team.finish(team.post())
    team.ok("sweep")
    team.write("done", twice, outcome="failed")
    team.write("done", "moved-by-hand")
    before = contents(team)
    warnings = team.warnings("sweep")
    assert f"done/{twice}.md" in warnings
    assert "done/moved-by-hand.md" in warnings
    assert contents(team) == before
