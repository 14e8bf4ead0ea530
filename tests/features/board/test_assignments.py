"""Items for a named agent."""

from tests.features.board.team import Team
from tests.features.messages.lane import Lane, inside


def test_an_agent_is_briefed_once_its_item_is_ready_and_the_author_hears(macbook, wsl):
    lane, team = Lane(macbook, wsl), Team(macbook)
    first = team.post(title="먼저")
    with inside(macbook, agent="lead"):
        item = team.post("--to", "WSL/Api", "--depends", first, title="다음")
    lane.carry()
    assert wsl.ok("recv", "--as", "api") == ""

    team.ok("claim", first, "--by", "w")
    team.ok("done", first, "--by", "w", "--outcome", "succeeded", stdin="끝")
    lane.carry()
    [order] = wsl.rows("recv", "--all", "--as", "api", "--json")
    assert f"relay --on macbook board claim {item} --by api" in order["text"]

    assert team.json("next", "--by", "api")["to"] == "wsl/api"
    team.ok("done", item, "--by", "api", "--outcome", "failed", stdin="시험이 깨짐")
    lane.carry()
    result = macbook.one("recv", "--as", "lead", "--json")
    assert (result["text"], result["failed"]) == (f"{item} failed: 다음\n\n시험이 깨짐", True)
    assert wsl.status_of(order["id"]) == "FAILED answered"


def test_an_item_never_speaks_for_the_owner_nor_for_an_agent_that_did_not_finish_it(macbook):
    team = Team(macbook)
    with inside(macbook, agent="lead"):
        item = team.post("--to", "macbook/api")
    order = macbook.one("recv", "--as", "api", "--json")
    assert (order["origin"], order["by_owner"]) == ("macbook/lead", False)
    with inside(macbook, agent="web"):
        team.ok("claim", item, "--by", "api")
        team.ok("done", item, "--by", "api", "--outcome", "succeeded", stdin="대신 함")
    assert macbook.one("wait", order["id"], "--json")["result"]["from_agent"] == "web"


def test_the_author_of_a_remote_post_is_its_caller(macmini, wsl):
    wsl.configure('[board]\nhome = "macmini"')
    macmini.start()
    wsl.start()
    with inside(wsl, agent="lead"):
        Team(wsl).post("--to", "macmini/api")
    order = macmini.one("recv", "--as", "api", "--json")
    assert (order["from"], order["from_agent"]) == ("wsl", "lead")


def test_an_agent_that_cannot_be_reached_gets_no_item(team):
    post = ("post", "--title", "x", "--to")
    assert "no device is named" in team.refused(*post, "wls/api", stdin="x")
    assert "named by its folder" in team.refused(*post, "wsl/api", "--dir", "own", stdin="x")
    assert not list(team.root.glob("open/*"))
