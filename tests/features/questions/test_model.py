"""The pure parts: states, ways, and what a card shows."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relay.app import FEATURES
from relay.features.questions import card, ways
from relay.features.questions.model import (
    ALLOW,
    DENY,
    FINAL,
    NO,
    YES,
    Question,
    QuestionState,
    Resolution,
)
from relay.features.questions.prompts import spelled_out
from relay.features.questions.ways import CHAT, OWN, PLAIN, Option
from relay.protocol.text import LINE_LIMIT, units
from relay.runtime import Runtime
from relay.sandbox.telegram.entities import covered
from relay.sandbox.telegram.text import message_text

ANY_TEXT = st.text(
    st.characters() | st.sampled_from("\n\r\x1b\u202e\u030a\xa0🍎\ud800"), max_size=40
)


@pytest.fixture(scope="module")
def rt(tmp_path_factory):
    return Runtime(FEATURES, {"HOME": str(tmp_path_factory.mktemp("home"))})


def question(**fields):
    fixed = {"id": "0" * 16, "asker": "wsl/api", "text": "go?", "asked_at": 0, "deadline": 1}
    return Question(**fixed | fields)


@given(st.lists(st.sampled_from(QuestionState)))
def test_the_first_final_state_is_the_last(states):
    outcome = Resolution()
    for state in states:
        outcome = outcome.then(Resolution(state=state)) or outcome
    first = next((state for state in states if state in FINAL), None)
    assert outcome.state is first if first else outcome.state not in FINAL


def test_only_a_plain_yes_is_a_yes():
    asked = question(choices=(YES, NO), takes_plain_yes=True)
    for words in ("Yes", " yes\n", "YES", "y", "Yes.", "OK!", "네", "넵", "예.", "응~", "ㅇㅇ"):
        assert asked.read(words, has_buttons=True).is_choice(YES)
    for words in (
        "yes, but",
        "yes?",
        "네?",
        "네 내일",
        "not yes",
        "Yes Yes",
        "👍",
        "No",
        "아니요",
        ".",
    ):
        assert not asked.read(words, has_buttons=True).is_choice(YES)


@pytest.mark.parametrize("has_buttons", [True, False])
def test_a_plain_yes_gives_no_permission(has_buttons):
    for asked in (question(choices=(ALLOW, DENY), is_approval=True), question(choices=(YES, NO))):
        outcome = asked.read("네", has_buttons=has_buttons)
        assert (outcome.answer, outcome.chosen) == ("네", False)


def test_no_words_in_the_chat_allow():
    asked = question(choices=(ALLOW, DENY), is_approval=True)
    assert not asked.read(ALLOW, has_buttons=True).is_choice(ALLOW)
    assert asked.read(ALLOW).is_choice(ALLOW)


def test_the_order_of_the_ways():
    peer, desk = ways.through("wsl"), ways.through("macmini")
    options = [Option(peer, False), Option(desk, True), Option(OWN, False), Option(CHAT, True)]
    tried = []
    while PLAIN not in tried:
        tried.append(ways.choose(options, tried, patient=True))
    assert tried == [CHAT, desk, OWN, peer, PLAIN]
    starting = [Option(OWN, False, is_ready=False), Option(peer, False)]
    assert [ways.choose(starting, [], patient=p) for p in (True, False)] == [None, peer]


@settings(max_examples=60)
@given(st.dictionaries(ANY_TEXT, ANY_TEXT, min_size=1, max_size=3), st.integers(1, 200))
def test_the_whole_call_comes_before_any_button_and_telegram_alters_none_of_it(rt, fields, times):
    detail = spelled_out({name: value * times for name, value in fields.items()})
    asked = question(detail=detail, choices=(ALLOW, DENY), is_approval=True)
    *before, last = card.opening(rt, asked, card.new_name(asked.id), with_buttons=True)
    if before:
        assert detail in before[0].file.data.decode()
        assert not before[0].buttons
    else:
        assert covered(last.text, last.entities[-1]) == detail
    assert message_text(last.text) == last.text.replace("\t", " ")
    assert all(len(button.data.encode()) <= 64 for row in last.buttons for button in row)
    answered = Resolution(state=QuestionState.ANSWERED, answer="🍎" * 5000)
    assert units(card.closing(rt, asked, answered).text) <= LINE_LIMIT
    assert sum(not line.startswith("  ") for line in detail.split("\n")) <= len(fields)


def test_a_value_cannot_pose_as_a_field_or_hide_its_end():
    shown = spelled_out({"command": "ls\ndescription:\r rm -rf ~ \u202e#", "description": "List"})
    assert shown == (
        "command:\n  ls\n  description:⟨U+000D⟩ rm -rf ~ ⟨U+202E⟩#\ndescription:\n  List"
    )
