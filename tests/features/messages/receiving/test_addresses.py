"""Messages for one agent among several."""

import unicodedata

import pytest

from relay.features.messages.receiving import readers, untaken
from relay.features.messages.receiving.untaken import Selection
from tests.features.messages.lane import Lane, inside, shown


def texts(machine, *options):
    return [message["text"] for message in machine.rows("recv", "--all", "--json", *options)]


def test_an_order_and_its_result_reach_only_their_agents(macbook, wsl, telegram):
    lane = Lane(macbook, wsl)
    order = macbook.ok("send", "macbook/lead", "🪟/API", "명령", "시험")
    lane.carry()
    assert telegram.lines("wsl") == ["[🍎→🪟] [명령] api: 시험"]
    assert texts(wsl) == texts(wsl, "--as", "web") == []
    taken = wsl.one("recv", "--json", "--as", "Api")
    assert [taken[key] for key in ("to", "to_agent", "from_agent")] == ["wsl", "api", "lead"]
    wsl.ok("reply", order, "통과")
    lane.carry()
    assert (texts(macbook), texts(macbook, "--as", "lead")) == ([], ["통과"])
    assert macbook.one("history", "--to", "wsl/api", "--json")["id"] == order
    assert macbook.ok("history", "--to", "wsl/web") == ""


def test_inside_an_agent_its_name_is_the_return_address_and_recv_takes_both_kinds(wsl):
    for to in ("wsl/검사", "wsl", "wsl/web", "wsl/검사"):
        wsl.ok("send", "macbook", to, "알림", to, "--again")
    with inside(wsl, agent=unicodedata.normalize("NFD", "검사")):
        assert texts(wsl) == ["wsl/검사", "wsl", "wsl/검사"]
        own = wsl.one("send", "wsl", "macbook", "명령", "내 것", "--json")
        borrowed = wsl.one("send", "macmini", "macbook", "명령", "남의 것", "--json")
    assert (own["from_agent"], borrowed["from_agent"]) == ("검사", None)


def test_duplicates_and_keys_compare_whole_addresses(wsl):
    for options in ((), ("--key", "k", "--deadline", "1h")):
        text = f"make {len(options)}"
        ids = [
            wsl.ok("send", *options, source, target, "명령", text)
            for source, target in [
                ("macbook", "wsl/api"),
                ("macbook", "wsl/web"),
                ("macbook/lead", "wsl/web"),
                ("macbook", "wsl"),
            ]
        ]
        assert len(set(ids)) == 4
    assert wsl.ok("send", "--key", "k", "mac", "wsl/WEB", "명령", "딴 말") == ids[1]


def test_a_result_with_no_re_closes_its_own_agents_order_first(wsl):
    anyone, api, web = (
        wsl.ok("send", "macbook/lead", to, "명령", "시험") for to in ("wsl", "wsl/api", "wsl/web")
    )
    result = wsl.one("send", "wsl/web", "macbook", "결과", "하나", "--json")
    assert (result["re"], result["to_agent"]) == (web, "lead")
    assert wsl.one("send", "wsl/web", "macbook/other", "결과", "둘", "--json")["re"] is None
    assert wsl.one("send", "wsl/web", "macbook", "결과", "셋", "--json")["re"] == anyone
    assert wsl.one("send", "wsl", "macbook", "결과", "넷", "--json")["re"] is None
    assert wsl.status_of(api) == "WAITING delivered"


def test_the_default_agent_alone_is_woken_for_what_is_unaddressed(wsl):
    wsl.set(RELAY_DEFAULT_AGENT="API")
    notice = wsl.ok("send", "macbook", "wsl", "알림", "누구든")

    def woken(**who):
        return untaken.next_untaken(wsl.rt, Selection(waking=True, **who)) is not None

    assert not woken()
    assert not woken(agent="web")
    assert woken(agent="api", unaddressed=False)
    assert untaken.awaited_agents(wsl.rt) == {"api"}
    assert wsl.one("recv", "--peek", "--json")["id"] == notice
    assert readers.find_untaken(wsl.rt, notice)


def test_a_send_to_an_agent_that_is_not_running_warns_and_show_says_so(wsl):
    sent = wsl.run("send", "macbook", "wsl/api", "명령", "시험")
    assert "wsl/api is not running" in sent.stderr
    assert "wsl/api is not running" in shown(wsl, sent.stdout.strip())["stuck"]


def test_over_a_thousand_agents_break_neither_a_send_nor_the_list(wsl):
    wsl.configure("".join(f'[[hooks]]\nagent = "a{n}"\ncommand = ["true"]\n' for n in range(1001)))
    assert "wsl/api is not running" in wsl.run("send", "wsl", "wsl/api", "알림", "하나").stderr
    assert wsl.ok("agents").count("wsl/a") == 1001


def test_a_check_that_fails_after_the_commit_does_not_fail_the_send(wsl):
    order = wsl.ok("send", "wsl/lead", "wsl/api", "명령", "시험")
    wsl.rt.db.execute("INSERT INTO rosters VALUES ('macbook', 0, 'damaged')")
    sent = wsl.run("send", "wsl", "wsl/api", "알림", "그래도")
    assert (sent.returncode, "changes nothing" in sent.stderr) == (0, True)
    wsl.ok("update", order, "절반")


@pytest.mark.parametrize("address", ["wsl/", "wsl/a/b", "wsl/a b", "/api", "wsl/-x", "owner/api"])
def test_a_bad_address_is_refused_before_anything_is_sent(macbook, telegram, address):
    assert "name" in macbook.fails("send", "macbook", address, "명령", "시험")
    assert (telegram.count("sendMessage"), macbook.ok("history")) == (0, "")
