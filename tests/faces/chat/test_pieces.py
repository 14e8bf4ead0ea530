import pytest
from hypothesis import given
from hypothesis import strategies as st

from relay.faces.chat import pieces
from relay.faces.chat.incoming import ChatMessage
from relay.protocol.text import LINE_LIMIT

FORWARD = {"forward_origin": {"type": "hidden_user"}}
LONG = "가" * 3000


def message(text=None, date=0, **fields):
    return ChatMessage(message_id=1, date=date, chat={"id": 1}, text=text, **fields)


@pytest.mark.parametrize(
    ("first", "second", "together"),
    [
        (message("one"), message("two"), False),
        (message(LONG), message("the rest"), True),
        (message(LONG), message("later", date=3), False),
        (message(LONG), message("/stop"), False),
        (message(LONG), message("x", is_topic_message=True, message_thread_id=5), False),
        (message("see this"), message("news", **FORWARD), True),
        (message("news", **FORWARD), message("see that"), True),
        (message("/status"), message("news", **FORWARD), False),
        (message(media_group_id="7"), message(date=9, media_group_id="7"), True),
        (message(media_group_id="7"), message(media_group_id="8"), False),
    ],
)
def test_what_belongs_together(first, second, together):
    assert pieces.continues([first], second) is together


def test_a_cut_gets_a_break_back_unless_it_fell_at_the_limit():
    full = "a" * LINE_LIMIT
    assert pieces.joined([message(full), message(LONG), message("b")]).plain == f"{full}{LONG}\nb"


@given(st.text("a가🎉 ", max_size=8), st.text("a가🎉", min_size=1, max_size=8))
def test_an_address_follows_its_words_wherever_they_stand(before, words):
    offset, length = (len(text.encode("utf-16-le")) // 2 for text in (before, words))
    link = {"type": "text_link", "offset": offset, "length": length, "url": "https://a.b"}
    assert message(f"{before}{words}!", entities=[link]).words == f"{before}{words} (https://a.b)!"
