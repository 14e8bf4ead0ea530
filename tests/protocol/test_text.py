import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from relay.protocol.devices import Devices
from relay.protocol.header import Header, MessageType, compose
from relay.protocol.text import LINE_LIMIT, for_terminal, is_blank, split, strip_escapes, units

HEADER = Header(Devices().find("mac"), Devices().find("wsl"), MessageType.ORDER)
PREFIX = "[🍎→🪟] [명령] "
CHARACTERS = ["a", "가", " ", "\n", "🚀", "👨‍👩‍👧‍👦", "🇰🇷", "e\u0301", "\u1112\u1161\u11ab", "👍🏽"]


@given(st.lists(st.sampled_from(CHARACTERS), max_size=80), st.integers(11, 40))
def test_parts_fit_rejoin_and_break_no_character(characters, limit):
    text = "".join(characters)
    parts = list(split(text, limit))
    assert "".join(parts) == text
    assert all(units(part) <= limit for part in parts)
    assert [c for part in parts for c in regex.findall(r"\X", part)] == regex.findall(r"\X", text)


@given(st.text(), st.integers(2, 20))
def test_any_text_rejoins(text, limit):
    parts = list(split(text, limit))
    assert "".join(parts) == text
    assert all(units(part) <= limit for part in parts)


def test_one_character_longer_than_a_part_is_broken_and_not_dropped():
    text = "a" + "\u0301" * 9000
    assert "".join(part.removeprefix(PREFIX) for part in compose(HEADER, text).parts) == text


def test_a_text_that_just_fits_is_one_part():
    room = LINE_LIMIT - units(PREFIX)
    assert len(compose(HEADER, "x" * room).parts) == 1
    assert len(compose(HEADER, "x" * (room + 1)).parts) == 2


def test_past_four_parts_the_whole_text_follows_as_a_document():
    room = LINE_LIMIT - units(PREFIX)
    assert compose(HEADER, "x" * 4 * room).document is None
    line = compose(HEADER, text := "x" * (4 * room + 1))
    assert (len(line.parts), units(line.parts[0]), line.document) == (1, LINE_LIMIT, text)


@pytest.mark.parametrize(
    "escape", ["\x1b[1;31m", "\x1b]0;title\x07", "\x1b]52;c;YWJj\x1b\\", "\x9b2J", "\x1bc"]
)
def test_an_escape_goes_whole(escape):
    assert strip_escapes(f"전{escape}후") == "전후"


@given(st.text(st.sampled_from("\x1b\x9b[]0;m\x07\\\r\x00\u202ea\t\n")))
def test_nothing_that_steers_a_terminal_survives(text):
    assert not set(for_terminal(text)) & set("\x1b\x9b\x07\r\x00\u202e")


@pytest.mark.parametrize("text", ["", " \t\n", "\x1b[0m", "\u200b\u3164", "\u3000"])
def test_what_shows_nothing_is_blank(text):
    assert is_blank(text)
    assert not is_blank(text + ".")
