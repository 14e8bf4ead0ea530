import pytest
from aiogram.types import RichMessage
from hypothesis import given
from hypothesis import strategies as st

from relay.faces.chat.incoming import ChatMessage
from relay.protocol.text import units

MARKS = {"bold": "**", "italic": "__", "strikethrough": "~~", "spoiler": "||", "code": "`"}
WORDS = st.text("a가🎉 \n", min_size=1, max_size=4)


def message(**fields):
    return ChatMessage(message_id=1, date=0, chat={"id": 1}, **fields)


def entity(kind, offset, length, **more):
    return {"type": kind, "offset": offset, "length": length, **more}


@st.composite
def typed(draw, kinds=tuple(MARKS)):
    """Return what a person types, and the text and the entities that the app makes of it."""
    source = text = draw(WORDS)
    entities = []
    for kind in draw(st.lists(st.sampled_from(kinds), max_size=2)) if kinds else ():
        inner = () if kind == "code" else tuple(each for each in kinds if each != kind)
        inner_source, inner_text, nested = draw(typed(inner))
        entities.append(entity(kind, units(text), units(inner_text)))
        entities += [each | {"offset": each["offset"] + units(text)} for each in nested]
        after = draw(WORDS)
        source += f"{MARKS[kind]}{inner_source}{MARKS[kind]}{after}"
        text += inner_text + after
    return source, text, entities


@given(typed(), st.randoms())
def test_a_text_a_caption_and_a_quote_read_as_they_were_typed(case, dice):
    source, text, entities = case
    dice.shuffle(entities)
    assert message(text=text, entities=entities).words == source
    assert message(caption=text, caption_entities=entities).words == source
    assert message(quote={"text": text, "entities": entities}).quote.words == source


@given(
    st.text("a가🎉", max_size=6),
    st.lists(
        st.builds(entity, st.sampled_from([*MARKS]), st.integers(-2, 14), st.integers(-2, 14))
    ),
)
def test_no_entity_loses_or_breaks_a_character(text, entities):
    words = message(text=text, entities=entities).words
    assert "".join(char for char in words if char in "a가🎉") == text


@pytest.mark.parametrize(
    ("text", "entities", "expected"),
    [
        ("init.py", [entity("url", 0, 7), entity("italic", 0, 4)], "__init__.py"),
        ("run\nls\nok", [entity("pre", 4, 2, language="sh")], "run\n```sh\nls\n```\nok"),
        ("```", [entity("pre", 0, 3)], "````\n```\n````"),
        ("a`b", [entity("code", 0, 3)], "`` a`b ``"),
        ("a\nb\nc", [entity("blockquote", 0, 4)], "> a\n> b\nc"),
        ("ab", [entity("bold", 0, 2), entity("strikethrough", 0, 2)], "**~~ab~~**"),
        ("ab", [entity("bold", 0, 2), entity("text_link", 0, 2, url="u")], "**ab** (u)"),
        (
            "abc",
            [*(entity("bold", at, 1) for at in range(3)), entity("text_link", 1, 1, url="u")],
            "**ab (u)c**",
        ),
    ],
)
def test_blocks_links_and_split_styles(text, entities, expected):
    assert message(text=text, entities=entities).words == expected


def test_a_rich_message_gives_its_text():
    def paragraph(*text):
        return {"type": "paragraph", "text": [*text]}

    def cell(text):
        return {"text": text, "align": "left", "valign": "top"}

    link = {"type": "url", "text": "docs", "url": "https://a.b"}
    step = {"label": "1.", "blocks": [paragraph("test")], "has_checkbox": True, "is_checked": True}
    blocks = [
        {"type": "heading", "text": "계획", "size": 1},
        paragraph("drop ", {"type": "strikethrough", "text": "prod"}, ", see ", link),
        {"type": "divider"},
        {"type": "list", "items": [step]},
        {"type": "table", "cells": [[cell("a"), cell("b")], [cell(None), cell("2")]]},
        {"type": "details", "summary": "log", "blocks": [{"type": "pre", "text": "ls"}]},
        {"type": "blockquote", "blocks": [paragraph("x"), paragraph("y")], "credit": "z"},
        {"type": "photo", "photo": [], "caption": {"text": "chart"}},
    ]
    RichMessage.model_validate({"blocks": blocks})
    assert message(rich_message={"blocks": blocks}).words.splitlines() == [
        "계획",
        "drop ~~prod~~, see docs (https://a.b)",
        "1. [x] test",
        *("a | b", " | 2"),
        *("log", "```", "ls", "```"),
        *("> x", "> y", "> z"),
        *("[photo]", "chart"),
    ]


FIELDS = st.sampled_from(["type", "text", "blocks", "items", "cells", "url", "label", "caption"])
LEAVES = st.none() | st.integers() | st.sampled_from(["pre", "bold", "blockquote", "a\n"])


@given(st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(FIELDS, inner)))
def test_a_block_of_any_shape_leaves_the_others_readable(block):
    blocks = [block, {"type": "not invented yet", "text": "kept"}]
    assert message(rich_message={"blocks": blocks}).words.endswith("kept")
