"""SIGKILL before each step on the disk, and then whatever command comes next."""

from pathlib import Path

import pytest

from tests.features.board.processes import kill_at_every_step


@pytest.fixture
def killed(team, tmp_path):
    """Yield with `team` on each board that a kill has left."""

    def boards(command):
        for root in kill_at_every_step(team.root, tmp_path / "copies", command):
            team.root = Path(root)
            team.machine.env["MEMORYBOX"] = root
            yield

    return boards


@pytest.mark.parametrize(
    ("command", "before", "after", "event"),
    [
        ("claim ID --by w", "open", "claimed", "claimed"),
        ("done ID --by w --outcome failed", "claimed", "done", "failed"),
        ("release ID", "claimed", "open", "released"),
    ],
)
def test_a_move_happens_whole_or_not_at_all(team, killed, command, before, after, event):
    run = team.start()
    item = team.post("--run", run)
    if before == "claimed":
        team.claim(item)
    original, seen = team.ok("show", item), set()
    for _ in killed(command.replace("ID", item)):
        [place] = team.places(item)
        seen.add(place)
        shown = team.json("show", item)
        assert shown["state"] == place
        assert (shown["text"].rstrip() == original) == (place == before)
        assert ("claimed_by" in shown["fields"]) == (place != "open")
        assert ("## Result" in shown["text"]) == (place == "done")
        assert sum(f"state {event}" in line for line in team.events(run)) == (place == after)
    assert seen == {before, after}


def test_a_post_is_both_on_the_board_and_in_the_log_or_in_neither(team, killed):
    run, seen = team.start(), set()
    for _ in killed(f"post --title t --run {run}"):
        found = team.json()
        seen.add(len(found["items"]))
        assert (len(team.events(run)) - 1, found["problems"]) == (len(found["items"]), [])
    assert seen == {0, 1}


def test_the_next_sweep_finishes_one_that_was_killed(team, killed):
    run = team.start()
    items, seen = [team.finish(team.post("--run", run)) for _ in range(2)], set()
    for _ in killed("sweep"):
        assert all(len(team.places(item)) == 1 for item in items)
        seen.add(len(team.json("sweep")["archived"]))
        assert [team.places(item) for item in items] == [["archive"]] * 2
        assert team.events(run).count("run | state complete | lead") == 1
    assert seen == {0, 1, 2}


def test_the_repair_leaves_what_another_tool_has_written_since(team, killed):
    item = team.post()
    for _ in killed(f"claim {item} --by w"):
        (team.root / f"open/{item}.md").unlink(missing_ok=True)
        team.write("claimed", item, claimed_by="theirs")
        assert team.json("show", item)["fields"]["claimed_by"] == "theirs"
