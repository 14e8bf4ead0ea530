"""Markdown from producers, as HTML that can do nothing but be read."""

import html
import re
from collections.abc import Sequence
from typing import Any

import nh3
from linkify_it import LinkifyIt  # type: ignore[import-untyped]
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token

from relay.protocol.emphasis import bold_before_particles

# Korean writes a particle straight after an address. Other Hangul may well be part of one.
_PARTICLE = re.compile(
    r"(?<=[^가-힣=])(?:에서|에게|으로|부터|까지|처럼|보다|입니다|예요|에요|인데|[은는이가을를에의와과도만로나랑고며요])"
    r"{1,3}$"
)


class _Links(LinkifyIt):  # type: ignore[misc]
    def test_schema_at(self, text: str, name: str, position: int) -> int:
        length = super().test_schema_at(text, name, position)
        return len(_PARTICLE.sub("", text[position : position + length]))


# Raw HTML stays text. An image would tell its server that the page is open, so it is a link.
_PARSER = MarkdownIt("js-default", {"html": False, "breaks": True, "linkify": True})
_PARSER.disable("image").use(bold_before_particles)
# Without a scheme, README.md and setup.py would pass for sites in Moldova and Paraguay.
_PARSER.linkify = _Links(options={"fuzzy_link": False, "fuzzy_email": False})


def _bold_unless_underscores(
    renderer: RendererHTML, tokens: Sequence[Token], at: int, *context: Any
) -> str:
    """Leave `__pycache__` and `__init__.py` as they are, and not bold."""
    return "__" if tokens[at].markup == "__" else renderer.renderToken(tokens, at, *context)


for _rule in ("strong_open", "strong_close"):
    _PARSER.add_render_rule(_rule, _bold_unless_underscores)

_CLEANER = nh3.Cleaner(
    tags={
        *("p", "br", "hr", "a", "em", "strong", "s", "code", "pre", "blockquote", "ul", "ol", "li"),
        *("h1", "h2", "h3", "h4", "h5", "h6", "table", "thead", "tbody", "tr", "th", "td"),
    },
    attributes={"a": {"href"}, "ol": {"start"}},
    set_tag_attribute_values={"a": {"target": "_blank"}},
    url_schemes={"http", "https", "mailto"},
    url_relative="deny",
)


def render(markdown: str) -> str:
    return _CLEANER.clean(_PARSER.render(markdown))


def plain(markdown: str) -> str:
    """Return the words alone, for a list."""
    return html.unescape(nh3.clean(_PARSER.render(markdown), tags=set()))
