import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relay.features.notifications import publication, store
from relay.features.notifications.model import NotificationDraft
from tests.clock import frozen


def log(machine, drafts):
    with machine.rt.db.transaction():
        publication.record(
            machine.rt, [NotificationDraft(**{"push_channels": []} | each) for each in drafts]
        )


def titles(machine, *arguments):
    return [row["title"] for row in machine.rows("notify", "recent", "--json", *arguments)]


def test_ten_by_default_a_hundred_at_most_and_pages_join_up(macbook):
    log(macbook, [{"title": str(number)} for number in range(130)])
    assert titles(macbook) == [str(number) for number in range(129, 119, -1)]
    first = macbook.rows("notify", "recent", "--limit", 500, "--json")
    assert len(first) == 100
    rest = titles(macbook, "--limit", 100, "--before", first[-1]["id"])
    assert rest == [str(number) for number in range(29, -1, -1)]
    assert f"--before {first[9]['id']}" in macbook.run("notify", "recent").stderr
    assert "before" in macbook.fails("notify", "recent", "--before", "nothing")


@pytest.mark.parametrize("since", ["2h", "2026-03-01T19:00", "2026-03-01T10:00:00Z"])
def test_since_is_an_age_or_a_time_in_the_owners_zone(macbook, since):
    with frozen("2026-03-01 09:59:59") as clock:
        log(macbook, [{"title": "old"}])
        clock.tick(1)
        log(macbook, [{"title": "new"}])
        clock.tick(7200)
        assert titles(macbook, "--since", since) == ["new"]
    assert "since" in macbook.fails("notify", "recent", "--since", "lately")


def test_search_finds_parts_of_words_in_any_script_and_case(macbook):
    decomposed = unicodedata.normalize("NFD", "비트코인이 급등했다")
    log(macbook, [{"title": "a", "body": decomposed}, {"title": "DB_Backup 100% 🚀 结算完成"}])
    for text in ("급등", "코", "했다 비트"):
        assert titles(macbook, "--search", text) == ["a"]
    for text in ("db_back", "%", "🚀", "算完", '"backup 100"'):
        assert len(titles(macbook, "--search", text)) == 1
    for text in ('"100 backup"', "backup OR 급등", "d*", "NEAR(", '"', "_a", "\0"):
        assert titles(macbook, "--search", text) == []


def test_a_query_gives_what_a_plain_scan_would(macbook):
    words = ["ab", "abc가", "가나", "B-c", "나.", "bca"]
    drafts = [
        {
            "title": f"{words[n % 6]} {words[n // 6 % 6]}{words[n % 5]}",
            "topic": (None, "x", "y")[n % 7 % 3],
            "severity": ("info", "alert", "critical")[n % 11 % 3],
            "push_channels": ["web:w"] * (n % 13 % 2),
        }
        for n in range(600)
    ]
    log(macbook, drafts)

    @given(
        st.text("abcB가나-. ", max_size=5),
        st.sampled_from([None, "x"]),
        st.sampled_from([None, "info", "alert"]),
        st.sampled_from([None, "web:w"]),
    )
    def agrees(text, topic, severity, channel):
        expected = [
            draft["title"]
            for draft in reversed(drafts)
            if all(term in draft["title"].lower() for term in text.lower().split())
            and topic in (None, draft["topic"])
            and severity in (None, draft["severity"])
            and channel in (None, *draft["push_channels"])
        ]
        wanted = store.Filter(topic=topic, severity=severity, channel=channel, search=text)
        assert [each.title for each in store.newest(macbook.rt.db, wanted, 20)] == expected[:20]

    agrees()


def test_a_title_cannot_steer_the_terminal(macbook):
    log(macbook, [{"title": "\x1b[2J[red]clean\x1b]0;x\x07"}])
    assert macbook.ok("notify", "recent").endswith("  [red]clean")
