"""Finding relay's own secrets in a text, and covering what has been found."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

# The tokens that relay generates start with this, so that other devices know them too.
TOKEN_START = "relay_"
# This much of a secret is recognised beside the … that marks a cut.
_SHORTEST_PIECE = 4

_BOT_TOKEN = re.compile(r"\d{5,16}(?::|%3A)AA(?:[\w-]{32,33}(?![\w-])|[\w-]{4,32}(?=…))", re.ASCII)
# Invitations, sign-in links and other devices' tokens are kept nowhere on this device.
_ISSUED = re.compile(
    r"relay1\.eN[\w-]{8,}|ticket=\d{10}\.[0-9a-f]{8,}"
    rf"|{TOKEN_START}(?:[0-9a-f]{{48}}|[0-9a-f]{{4,47}}(?=…))",
    re.ASCII,
)


class Span(NamedTuple):
    """A stretch of a text, and what is shown in its place."""

    start: int
    end: int
    mark: str


def own_spans(text: str, secrets: Iterable[str]) -> list[Span]:
    """Return where these secrets, any bot token, and what relay has issued stand, in order.

    No mark is longer than what it covers, so a text that fitted a limit still does.
    """
    found = [Span(*each.span(), "<token>") for each in _BOT_TOKEN.finditer(text)]
    places = [each.span() for each in _ISSUED.finditer(text)]
    places += [place for secret in secrets for place in _places(text, secret)]
    found += [Span(start, end, "<secret>") for start, end in places]
    return [
        Span(start, end, mark if len(mark) <= end - start else "*" * (end - start))
        for start, end, mark in merged(found)
    ]


def merged(spans: Iterable[Span]) -> list[Span]:
    """Sort spans, and join those that overlap under the first one's mark."""
    joined: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start):
        if joined and span.start < joined[-1].end:
            joined[-1] = joined[-1]._replace(end=max(span.end, joined[-1].end))
        else:
            joined.append(span)
    return joined


def covered(text: str, spans: Iterable[Span]) -> str:
    """Put the marks in place of the spans."""
    pieces, position = [], 0
    for start, end, mark in merged(spans):
        pieces += [text[position:start], mark]
        position = end
    return "".join([*pieces, text[position:]])


def _places(text: str, secret: str) -> Iterator[tuple[int, int]]:
    yield from _starts(text, secret)
    if "…" in text:
        for start, end in _starts(text[::-1], secret[::-1]):
            yield len(text) - end, len(text) - start


def _starts(text: str, secret: str) -> Iterator[tuple[int, int]]:
    """Yield where the secret stands whole, or as far as a cut."""
    wanted = secret[:_SHORTEST_PIECE] if "…" in text else secret
    start = text.find(wanted)
    while start >= 0:
        end = start + len(secret)
        if text.startswith(secret, start):
            yield start, end
        elif (cut := text.find("…", start, end)) > start and secret.startswith(text[start:cut]):
            yield start, cut
        start = text.find(wanted, start + 1)
