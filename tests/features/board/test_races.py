"""Real processes at one moment."""

from relay.features.board.folder import opened
from tests.features.board.processes import race


def winners(results):
    return [number for number, (code, _) in enumerate(results) if code == 0]


def refusals(results, words):
    return sum(code == 1 and words in errors for code, errors in results)


def test_of_32_claimants_one_wins(team):
    run = team.start()
    item = team.post("--run", run)
    results = race(team.root, [f"claim {item} --by w{number}" for number in range(32)])
    [winner] = winners(results)
    assert refusals(results, f"not open: it is claimed by w{winner}.") == 31
    assert team.events(run)[2:] == [f"task {item} | round 1 | state claimed | w{winner}"]


def test_workers_that_ask_for_the_next_item_each_get_their_own(team):
    for _ in range(5):
        team.post()
    results = race(team.root, [f"next --by w{number}" for number in range(8)])
    holders = sorted(item["claimed_by"] for item in team.json()["items"])
    assert holders == [f"w{number}" for number in winners(results)]
    assert len(holders) == 5


def test_posts_stop_at_fifty_items(team):
    for number in range(45):
        team.write("open", f"i{number}")
    assert refusals(race(team.root, ["post --title t"] * 16), "max 50") == 11
    assert team.json()["counts"]["open"] == 50


def test_posts_stop_at_five_rounds(team):
    results = race(team.root, ["post --title t --thread t1 --role coder"] * 16)
    assert refusals(results, "over the limit (5)") == 11
    assert sorted(item["round"] for item in team.json()["items"]) == [1, 2, 3, 4, 5]


def test_either_done_or_release_wins(team):
    items = [team.claim(team.post()) for _ in range(8)]
    pairs = [(f"done {item} --by w --outcome failed", f"release {item}") for item in items]
    results = race(team.root, [command for pair in pairs for command in pair])
    for number, item in enumerate(items):
        [winner] = winners(results[2 * number : 2 * number + 2])
        assert team.places(item) == [("done", "open")[winner]]
        assert ("## Result" in team.ok("show", item)) == (winner == 0)


def test_a_rename_by_memorybox_beats_a_move_that_comes_later(team):
    source, target = team.write("open", "a"), team.root / "claimed/a.md"
    with opened(team.root, print, writing=True) as board:
        theirs = source.rename(target).read_text()
        assert not board.journal.commit(target, "ours", None, "", source=source)
    team.ok()
    assert (team.places("a"), target.read_text()) == (["claimed"], theirs)
