import pytest
from hypothesis import given
from hypothesis import strategies as st

from relay.protocol.text import units
from relay.telegram.markdown import render


def marked(post):
    data = post.text.encode("utf-16-le")
    return [
        (each["type"], data[2 * each["offset"] :][: 2 * each["length"]].decode("utf-16-le"))
        for each in post.entities
    ]


def test_an_agents_report_is_readable():
    report = (
        "## 끝 🎉\n\n**Two** fixes, see [the PR](https://example.org/1) and [app](src/app.py):\n\n"
        "1. `a<b`\n   - *nested*\n2. ~~b~~\n\n```py\n\tx = '**'\n```\n> said"
    )
    [post] = render(report, "👤 ", 4000)
    assert post.text == (
        "👤 끝 🎉\n\nTwo fixes, see the PR and app (src/app.py):\n\n"
        "1. a<b\n   • nested\n2. b\n\n    x = '**'\n\nsaid"
    )
    assert marked(post) == [
        ("bold", "끝 🎉"),
        ("bold", "Two"),
        ("text_link", "the PR"),
        ("code", "a<b"),
        ("italic", "nested"),
        ("strikethrough", "b"),
        ("pre", "    x = '**'"),
        ("blockquote", "said"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "edit __init__.py and my_long_name",
        r"C:\Users\_me and \d+\.txt",
        "rm *.py *.txt, 2 * 3 * 4, 2*3*4, **/*.py and src/*/a/*",
        "<b>not html</b> &amp; [x] [unclosed](",
        "[1]: https://example.org",
        "```",
        "[a](javascript:alert(1))",
    ],
)
def test_text_that_was_never_markdown_loses_nothing(text):
    assert [(post.text, post.entities) for post in render(text, "", 4000)] == [(text, [])]


MARKS = ["**", "*", "`", "```\n", "\n", "\n\n", "> ", "- ", "# ", "[", "](http://a.b)", " ", "🎉"]


@given(st.lists(st.sampled_from([*MARKS, "가"]), max_size=60).map("".join), st.integers(4, 40))
def test_any_text_keeps_its_words_and_its_entities_stay_inside_each_part(text, room):
    posts = render(text, "👤 ", room)
    for post in posts:
        assert units(post.text) <= room + 3
        for each in post.entities:
            assert 3 <= each["offset"] < each["offset"] + each["length"] <= units(post.text)
        assert all(words for _, words in marked(post))
    if "```" not in text:  # What follows the fence on its line names the language.
        assert "".join(post.text for post in posts).count("가") == text.count("가")
