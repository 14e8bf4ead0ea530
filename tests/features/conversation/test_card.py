"""What a card and a trouble say, and how many calls an hour of them takes."""

from dataclasses import replace
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relay.features.agents.api import Doing, Planned, RosterEntry, Stepped, Todo, Trail
from relay.features.conversation.progress import card, trouble
from relay.features.conversation.progress.sight import Sight
from relay.features.conversation.progress.trouble import Cause
from relay.features.conversation.progress.wording import Wording
from relay.features.messages.model import Manner, Message
from relay.protocol.header import MessageType
from relay.protocol.text import LINE_LIMIT, units
from tests.features.conversation.hour import simulate

NOON = 1_800_014_400.0
SAY = Wording(lambda text, **values: text.format(**values), str, ZoneInfo("UTC"), NOON + 60)
API = RosterEntry(name="api", engine="claude", folder="~/api", activity="working")


def order(text="fix it", **fields):
    given = {"to_agent": "api", "delivered_at": NOON, "created_at": NOON} | fields
    return Message(text, "owner", "wsl", MessageType.ORDER, text, sent_at=NOON, lifetime=9, **given)


BUSY = order("the first", taken_at=NOON, activity="working")


@pytest.mark.parametrize(
    ("sight", "words"),
    [
        (Sight(order(), API, ahead=BUSY), "since 12:00\nIt comes after “the first”."),
        (Sight(order(), API), "after the work that was begun at the keyboard"),
        (Sight(order(), API, is_paused=True), "relay is paused"),
        (Sight(order(delivered_at=None), API, is_asleep=True), "wsl seems to be asleep"),
        (Sight(replace(BUSY, activity="blocked"), API), "wsl/api is waiting for you"),
        (Sight(order(activity="limited", resumes_at=NOON + 3600), API), "by itself at 13:00"),
        (Sight(order(activity="limited", resumes_at=NOON + 86400), API), "at 01-16 12:00"),
        (Sight(BUSY, updates=["built", "testing"]), "📝 built\n📝 testing"),
        (Sight(BUSY, API, neighbours=[order("no!", manner=Manner.JOINS)]), "yet to read “no!”"),
    ],
)
def test_a_card_says_how_things_stand(sight, words):
    shown = card.of_order(sight, SAY).post
    assert words in shown.text
    assert [button.label for [button] in shown.buttons] == ["Stop"]


def test_quick_work_and_an_addition_get_no_card():
    assert [card.is_wanted(Sight(BUSY, API), NOON + after) for after in (4, 5)] == [False, True]
    addition = order(manner=Manner.JOINS)
    assert not card.is_wanted(Sight(addition, API, neighbours=[BUSY]), NOON + 60)
    assert card.is_wanted(Sight(addition, API), NOON + 60)


def test_each_refusal_is_new_trouble_and_names_no_shell_command():
    why = "it was not handed over: wsl/web cannot take it: there is no such agent."
    why += " See `relay agents`."
    stalled = replace(BUSY, activity="stalled", activity_at=NOON, trouble=why)
    found = [
        trouble.find(Sight(replace(stalled, history=[(at, f"trouble: {why}")]), API), NOON)
        for at in (NOON - 1, NOON + 1, NOON + 2)
    ]
    assert [each.refused_at for each in found] == [0, NOON + 1, NOON + 2]
    assert {each.cause for each in found} == {Cause.STALLED}
    text = trouble.text(Sight(stalled, API), found[1], SAY, others=0, is_reply=True)
    assert text.endswith("It was not handed over: wsl/web cannot take it: there is no such agent.")


_TEXT = st.text("😀*`[]()_ \n\x1b<한", max_size=30).flatmap(lambda t: st.sampled_from([t, t * 150]))


@settings(max_examples=40)
@given(_TEXT, _TEXT, _TEXT)
def test_any_words_make_a_card_that_telegram_takes(words, step, update):
    todos = Planned((Todo(step, "open"),) * 20)
    trail = Trail(steps=(Stepped(Doing.RUN, step),) * 9, count=9, words=words, plan=todos)
    shown = card.of_order(Sight(BUSY, API, trail, [update]), SAY).post
    assert units(shown.text) <= LINE_LIMIT
    assert len(shown.entities) <= 100
    assert all(0 < e["length"] <= units(shown.text) - e["offset"] for e in shown.entities)


def test_no_hour_has_8_calls_a_minute_however_hard_the_agents_work():
    tally = simulate(["home", "away"] * 3, order_minutes=1, seconds=4000)
    assert 6 < max(tally.busiest("home"), tally.busiest("away")) < 8


def test_among_five_busy_agents_early_steps_are_prompt_and_delay_no_result():
    tally = simulate(["home", "away"] * 2 + ["away"], order_minutes=15, seconds=3600)
    assert max(tally.early["home"]) <= 15
    assert max(tally.early["away"]) <= 30
    assert max(tally.results) <= 2


def test_of_a_board_item_only_the_title_shows():
    item = order("Tidy up\n\nThe long brief", manner=Manner.ITEM, activity="stalled")
    stalled = Sight(item, API)
    for text in (
        trouble.text(stalled, trouble.find(stalled, NOON), SAY, others=0, is_reply=False),
        card.of_order(Sight(order(), API, ahead=item), SAY).post.text,
    ):
        assert "“Tidy up”" in text
