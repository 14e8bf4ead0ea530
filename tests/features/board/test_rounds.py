"""Rounds are counted from the files as they are now, whoever changed them."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.clock import frozen


def next_round(team, role="coder"):
    """Post, and take the item away again. An hour on, every file is old enough to be cached."""
    with frozen(datetime.now(UTC) + timedelta(hours=1)):
        fields = team.json("post", "--title", "t", "--thread", "t1", "--role", role, stdin="x")
    (team.root / f"open/{fields['id']}.md").unlink()
    return int(fields["round"])


def test_each_role_has_five_rounds_in_a_thread_archive_included(team):
    thread = team.finish(team.post("--role", "coder"))
    again = ("post", "--title", "t", "--thread", thread, "--role")
    team.ok("sweep")
    rounds = [team.json(*again, "coder", stdin="x")["round"] for _ in range(4)]
    assert rounds == ["2", "3", "4", "5"]
    assert "over the limit (5)" in team.refused(*again, "coder", stdin="x")
    assert team.json(*again, "reviewer", stdin="x")["round"] == "1"


def test_files_that_others_add_edit_and_remove_are_noticed(team):
    def archive(month, item, thread):
        return team.write(f"archive/{month}", item, thread=thread, role="coder")

    first = archive("2025-01", "a", "t1")
    archive("2025-01", "b", "other")
    assert next_round(team) == 2
    archive("2025-02", "c", "t1")
    assert next_round(team) == 3
    archive("2025-01", "b", "t1")
    assert next_round(team) == 4
    first.unlink()
    assert next_round(team) == 3


@pytest.mark.parametrize("junk", [b"", b"[1]", b"\xff{"])
def test_a_damaged_cache_is_rebuilt(team, junk):
    team.write("archive/2025-01", "a", thread="t1", role="coder")
    assert next_round(team) == 2
    (team.root / ".relay/threads.json").write_bytes(junk)
    assert next_round(team) == 2


def test_a_round_counts_however_its_file_was_saved(team):
    for item, change in {
        "a": lambda text: text.encode("cp949"),
        "b": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        "c": lambda text: text.replace("coder", "  coder ").encode(),
        "not-one": lambda text: text.replace("role: coder\n---", "---\nrole: coder").encode(),
    }.items():
        path = team.write("archive/2025-01", item, thread="t1", role="coder")
        path.write_bytes(change(path.read_text()))
    assert next_round(team) == 4
