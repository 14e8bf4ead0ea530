"""Bold text in Korean Markdown.

CommonMark ends no emphasis between punctuation and a letter. Korean puts its particles right
there, so `**완료율 100%**입니다` would keep its asterisks.
"""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline

_BOLD = re.compile(r"\*\*([^\s*][^*\n]{0,300}?(?<=[^\w\s]))\*\*(?=[가-힣])")


def bold_before_particles(parser: MarkdownIt) -> None:
    """A plugin for markdown-it."""
    parser.inline.ruler.before("emphasis", "bold_before_particles", _read)


def _read(state: StateInline, silent: bool) -> bool:
    found = _BOLD.match(state.src, state.pos, state.posMax)
    # With an odd backtick, the closing asterisks are inside a code span.
    if silent or found is None or found[1].count("`") % 2:
        return False
    limit = state.posMax
    state.pos, state.posMax = found.span(1)
    state.push("strong_open", "strong", 1).markup = "**"
    state.md.inline.tokenize(state)
    state.push("strong_close", "strong", -1).markup = "**"
    state.pos, state.posMax = found.end(), limit
    return True
