"""Which folder is the board, and files as other tools and editors leave them."""

import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relay.features.board import operations
from relay.features.board.document import Document
from relay.features.board.rules import one_line
from relay.operations.context import Context

SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "cp949": lambda text: text.encode("cp949"),
    "no last newline": lambda text: text.rstrip().encode(),
}


def test_the_option_beats_the_variable_which_beats_the_setting(team, macbook):
    assert team.ok("path") == str(team.root)
    macbook.configure('[board]\ndir = "~/set"')
    assert team.ok("path") == str(macbook.home / "set")
    macbook.env["MEMORYBOX"] = "~/variable"
    assert team.ok("path") == str(macbook.home / "variable")
    assert team.ok("--dir", "b", "path") == team.ok("path", "--dir", "b") == str(macbook.home / "b")
    team.refused("--dir", "", code=2)


def test_a_synced_folder_gets_a_warning(team):
    assert "synced folder (Dropbox)" in team.warnings("--dir", "Dropbox/board")
    assert team.warnings() == ""


def test_a_folder_that_cannot_be_used_is_named(team, macbook):
    (macbook.home / "file").touch()
    assert f"cannot use the board at {macbook.home}/file" in team.refused("--dir", "file")


def test_looking_creates_nothing(team, macbook):
    found = operations.overview(Context(macbook.rt), operations.BoardRequest())
    assert found.text == "# 메모리박스 — open 0 · claimed 0 · done 0"
    assert not team.root.exists()


def test_the_board_needs_no_settings_no_database_and_no_aiogram(tmp_path):
    script = """
import json, sys
from relay.main import main
for words in ("post --title t", "next --by w", "checkpoint --by w", "sweep", "board"):
    assert main(["board", *words.split()], b"x", []) == 0
print(json.dumps(list(sys.modules)))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], env={"HOME": str(tmp_path)}, capture_output=True, check=True
    )
    loaded = set(json.loads(done.stdout.splitlines()[-1]))
    assert "relay.features.board.work" in loaded
    assert not loaded & {"aiogram", "aiohttp", "apsw", "sqlite3"}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_files_work_however_an_editor_saved_them(team, save):
    run = team.start()
    item = team.post("--run", run, title="제목")
    team.note(run, "먼저")
    for path in list(team.root.rglob("*.md")):
        path.write_bytes(save(path.read_text()))
    assert team.json()["items"][0]["title"] == "제목"
    team.finish(item, report="됨\n## Learned\n배움")
    team.note(run, "나중")
    assert team.ok("sweep") == f"{item} | 배움\n{run} | 먼저 (w)\n{run} | 나중 (w)"
    assert len(team.events(run)) == 7


def test_unknown_keys_and_stray_lines_survive_every_move(team):
    path = team.write("open", "a", priority="high: #1")
    path.write_text(path.read_text().replace("title:", "# mine\ntitle:"))
    team.ok("release", team.claim("a"))
    shown = team.ok("show", team.finish("a"))
    assert "\npriority: high: #1\n" in shown
    assert "\n# mine\n" in shown


def test_an_edited_item_cannot_lead_out_of_the_folder(team):
    team.start()
    team.write("open", "a", run="../..", id="../../b")
    team.write("open", "c", depends="../open/a")
    team.finish("a", report="x" * 2000)
    assert "blocked by" in team.refused("claim", "c", "--by", "w")
    assert list(team.root.parent.glob("*.md")) == []


@given(st.dictionaries(st.from_regex(r"[a-z_]{1,8}", fullmatch=True), st.text()), st.text())
def test_any_values_and_any_body_read_back_as_written(values, body):
    read = Document.parse(Document({}, body).with_fields(**values).render())
    assert read.fields == {key: one_line(value) for key, value in values.items() if value.strip()}
    assert (read.body, read.strays) == (body.strip("\n"), ())


@pytest.mark.parametrize("log", ["../outside.txt", "link", 7])
def test_the_repair_of_a_copied_board_writes_nothing_outside_it(team, log):
    item, outside = team.post(), team.root.parent / "outside.txt"
    outside.write_text("mine\n")
    (team.root / "link").symlink_to(outside)
    intent = {"target": f"open/{item}.md", "source": None, "source_digest": None}
    intent |= {"log": log, "log_size": 0, "line": "theirs"}
    (team.root / ".relay/intent.json").write_text(json.dumps(intent))
    assert item in team.ok()
    assert outside.read_text() == "mine\n"
