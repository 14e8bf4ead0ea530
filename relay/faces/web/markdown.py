"""Markdown from producers, as HTML that can do nothing but be read."""

import html
from collections.abc import Sequence
from typing import Any

import nh3
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token

from relay.protocol.emphasis import bold_before_particles

# Raw HTML stays text. An image would tell its server that the page is open, so it is a link.
_PARSER = MarkdownIt("js-default", {"html": False, "breaks": True, "linkify": True})
_PARSER.disable("image").use(bold_before_particles)
assert _PARSER.linkify is not None
# Without a scheme, README.md and setup.py would pass for sites in Moldova and Paraguay.
_PARSER.linkify.set({"fuzzy_link": False, "fuzzy_email": False})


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
