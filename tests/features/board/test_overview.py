from tests.clock import frozen


@frozen("2026-03-10 12:00")
def test_the_board_is_laid_out_as_memorybox_does(team):
    run = team.start()
    team.write("open", "a", role="coder", agent="codex", round="2", to="w")
    team.write("open", "b", depends="a,f,c")
    team.write("claimed", "c", claimed_by="w", claimed="2026-03-09T12:00:00.001Z", role="coder")
    team.write("claimed", "d", claimed_by="x", claimed="2026-03-09T12:00:00.000Z")
    team.write("done", "e", outcome="failed")
    team.write("done", "f", outcome="succeeded")
    expected = f"""\
# 메모리박스 — open 2 · claimed 2 (멈춤 1) · done 2

## run {run}: 출시
- [open] a → w (coder·codex·r2): 일
- [blocked: a,c] b → any: 일
- [claimed] c w (coder): 일 (23시간)
- [claimed·멈춤] d x: 일 (1일)
- [done·failed] e: 일
- [done·succeeded] f: 일"""
    assert team.ok() == team.ok("board") == team.json()["text"] == expected
    assert (team.root / "BOARD.md").read_text() == f"{expected}\n"


def test_the_text_is_cut_at_forty_lines_and_the_data_is_not(team):
    for number in range(38):
        team.write("open", f"i{number:02}")
    assert team.ok().splitlines()[39:] == ["- [open] i37 → any: 일"]
    team.write("open", "i38")
    assert team.ok().splitlines()[39:] == ["- …2개 더"]
    assert len(team.json()["items"]) == 39


def test_damaged_files_are_named_and_hide_nothing(team):
    good = team.post()
    (team.root / "open/empty.md").touch()
    (team.root / "open/binary.md").write_bytes(b"\xff\xff\x80")
    (team.root / "open/unclosed.md").write_text("---\nid: unclosed\n")
    (team.root / "open/folder.md").mkdir()
    (team.root / "open/._resource.md").write_bytes(b"\0\5")
    (team.root / f"runs/{(run := team.start())}/RUN.md").write_text("oops")
    team.write("open", "a copy")
    team.write("claimed", "unheld", claimed="yesterday", round="two")
    named = [f"open/{name}.md" for name in ("a copy", "binary", "empty", "folder", "unclosed")]
    named += ["claimed/unheld.md", f"runs/{run}/RUN.md"]

    found = team.json()
    assert {problem["file"] for problem in found["problems"]} == set(named)
    assert all(name in team.warnings() and name in found["text"] for name in named)
    assert [item["id"] for item in found["items"]] == [good, "unheld"]
    assert team.json("next", "--by", "w")["id"] == good
    assert "open/empty.md is damaged" in team.refused("claim", "empty", "--by", "w")
    assert team.ok("release", "unheld") == "unheld → open"


def test_a_stale_copy_is_named_and_cannot_be_claimed(team):
    item = team.finish(team.post())
    team.write("open", item)
    assert f"open/{item}.md is damaged: it is in done/ too" in team.warnings()
    assert "not open" in team.refused("claim", item, "--by", "x")
    assert "no item is ready" in team.refused("next", "--by", "x")
