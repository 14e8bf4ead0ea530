"""Markdown from producers, as HTML that can do nothing but be read."""

import nh3
from markdown_it import MarkdownIt

# Raw HTML stays text. An image would tell its server that the page is open, so it is a link.
_PARSER = MarkdownIt("js-default", {"html": False, "breaks": True}).disable("image")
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
    """Return cleaned HTML."""
    return _CLEANER.clean(_PARSER.render(markdown))
