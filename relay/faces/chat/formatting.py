"""Putting back the marks that Telegram's apps turn into formatting.

The app sends `__init__.py` as "init.py" with an italic span, and `~~prod~~` as a struck "prod".
Without their marks these mean something else. Nothing here has an effect.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

_STYLES = {"bold": "**", "italic": "__", "strikethrough": "~~", "spoiler": "||"}
_QUOTES = ("blockquote", "expandable_blockquote")
# Of spans that cover the same words, the earlier kind is the outer one.
_KINDS = (*_QUOTES, "text_link", *_STYLES, "pre", "code")


class StyledSpan(NamedTuple):
    """A stretch of a text, in code points. `detail` is a link's address or a block's language."""

    kind: str
    start: int
    end: int
    detail: str = ""


class Formatted(NamedTuple):
    plain: str = ""
    spans: tuple[StyledSpan, ...] = ()

    @classmethod
    def join(cls, parts: Iterable[Self], between: str = "") -> Self:
        texts, spans, at = list[str](), list[StyledSpan](), 0
        for part in parts:
            texts.append(part.plain)
            spans += [s._replace(start=s.start + at, end=s.end + at) for s in part.spans]
            at += len(part.plain) + len(between)
        return cls(between.join(texts), tuple(spans))

    def within(self, kind: str, detail: str = "") -> Self:
        return self._replace(spans=(StyledSpan(kind, 0, len(self.plain), detail), *self.spans))

    def marked(self, start: int = 0) -> str:
        """Return the text from `start` on with its marks, and a link's address after its words."""
        spans = sorted(self._whole_spans(start), key=_outer_first)
        marks: list[tuple[int, int, str]] = []
        for rank, span in enumerate(spans, 1):
            words = self.plain[span.start : span.end]
            opening, closing = _marks(span, words)
            # In one place, inner spans close before outer ones, and then the outer open first.
            marks += [(span.start, rank, opening), (span.end, -rank, closing)]
            if span.kind in _QUOTES:
                breaks = re.finditer("\n", words[:-1])
                marks += [(span.start + each.end(), 0, opening) for each in breaks]
        pieces, at = [], start
        for place, _, mark in sorted(marks):
            pieces += [self.plain[at:place], mark]
            at = place
        return "".join([*pieces, self.plain[at:]])

    def _whole_spans(self, start: int) -> Iterator[StyledSpan]:
        """Telegram cuts a style in pieces where it meets another span, so those are joined."""
        last: StyledSpan | None = None
        for span in sorted(each._replace(start=max(each.start, start)) for each in self.spans):
            if span.kind not in _KINDS or span.start >= span.end:
                continue
            if last and last.kind == span.kind and span.kind in _STYLES and span.start <= last.end:
                last = last._replace(end=max(last.end, span.end))
                continue
            if last:
                yield last
            last = span
        if last:
            yield last


def _outer_first(span: StyledSpan) -> tuple[int, int, int]:
    return span.start, -span.end, _KINDS.index(span.kind)


def _marks(span: StyledSpan, words: str) -> tuple[str, str]:
    if span.kind in _STYLES:
        return _STYLES[span.kind], _STYLES[span.kind]
    if span.kind in _QUOTES:
        return "> ", ""
    if span.kind == "text_link":
        return "", f" ({span.detail})"
    ticks = "`" * (1 + max(map(len, re.findall("`+", words)), default=0))
    if span.kind == "code":
        gap = " " if "`" in words else ""
        return ticks + gap, gap + ticks
    fence = max(ticks, "```")
    return f"{fence}{span.detail}\n", fence if words.endswith("\n") else f"\n{fence}"
