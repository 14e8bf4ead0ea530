import pytest
from hypothesis import given
from hypothesis import strategies as st

from relay.protocol.text import units
from relay.settings.routing import owner_route
from relay.telegram.failures import Refused
from relay.telegram.markdown import render
from relay.telegram.post import Post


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


def test_an_address_that_telegram_would_refuse_is_written_out(wsl, telegram):
    route = owner_route(wsl.rt.settings)
    link = {"type": "text_link", "offset": 3, "length": 4, "url": "http://localhost:3000"}
    refused = Post("🎉 this, and more", [link])
    with pytest.raises(Refused, match="Wrong HTTP URL"):
        wsl.rt.poster.call(route, *refused.request())
    wsl.rt.poster.post(route, refused)
    assert telegram.find("wsl", "🎉 this (http://localhost:3000), and more")

    [post] = render("[preview](http://localhost:3000/a%20b), [PR](https://example.org/1)", "", 4000)
    assert post.text == "preview (http://localhost:3000/a%20b), PR"
    assert marked(post) == [("text_link", "PR")]


def test_every_address_of_a_long_result_arrives(wsl, telegram):
    bold = [{"type": "bold", "offset": n, "length": 1} for n in range(101)]
    wsl.rt.poster.post(owner_route(wsl.rt.settings), Post("x" * 101, bold))
    assert len(telegram.find("wsl", "xxx").entities) == 100

    urls = [f"https://a.org/{n}" for n in range(130)]
    text = "\n".join(f"- **할 일** [{n}]({url})" for n, url in enumerate(urls))
    for post in render(text, "", 4000):
        wsl.rt.poster.post(owner_route(wsl.rt.settings), post)
    posts = telegram.messages("wsl")
    assert [each["url"] for post in posts for each in post.entities if "url" in each] == urls


def test_a_post_still_fits_with_its_addresses_written_out():
    text = " ".join(f"[{n}](https://example.org/{n:0200})" for n in range(60))
    plain = [post.plain().text for post in render(text, "", 4000)]
    assert max(map(units, plain)) <= 4000
    assert "".join(plain) == text.replace("[", "").replace("]", " ")


def test_a_table_becomes_an_item_for_each_row():
    table = (
        "| 서비스 | 상태 | 비고 |\n|---|:-:|--:|\n| **결제** | 정상 | [로그](https://a.org/1) |\n"
        "| 검색 | | `a\\|b` |\n| 배포 | `ps | wc` | 끝 |"
    )
    [post] = render(table, "", 4000)
    assert post.text == (
        "• 서비스: 결제\n   상태: 정상\n   비고: 로그\n• 서비스: 검색\n   비고: a|b\n"
        "• | 배포 | `ps | wc` | 끝 |"
    )
    assert marked(post) == [("bold", "결제"), ("text_link", "로그"), ("code", "a|b")]
    assert next(render("a | b\n-|-", "", 4000)).text == "• a\n   b"


MARKS = ["**", "*", "`", "```\n", "\n", "\n\n", "> ", "- ", "# ", "[", "](http://a.b)", " ", "🎉"]
MARKS += ["|", "\n-|-\n"]


@given(st.lists(st.sampled_from([*MARKS, "가"]), max_size=60).map("".join), st.integers(4, 40))
def test_any_text_keeps_its_words_and_its_entities_stay_inside_each_part(text, room):
    posts = list(render(text, "👤 ", room))
    for post in posts:
        assert units(post.text) <= room + 3
        for each in post.entities:
            assert 3 <= each["offset"] < each["offset"] + each["length"] <= units(post.text)
        assert all(words for _, words in marked(post))
    if "```" not in text:  # What follows the fence on its line names the language.
        assert "".join(post.text for post in posts).count("가") == text.count("가")
