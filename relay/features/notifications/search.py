"""Substring search that is blind to case, and works for a Korean word of one syllable.

SQLite's own trigram index cannot find fewer than three characters, so this one lists every run
of one to three. The index only finds candidates, and `matches` checks each. It is filled after the
commit, so that no producer waits for it.
"""

import hashlib
import re
import unicodedata
from functools import lru_cache

from relay.protocol.text import normalized
from relay.store.database import Row

_CACHED_LENGTH = 24
_SEARCHED = ("title", "body", "topic", "source")
# What FTS5's `ascii` tokenizer takes for one token.
_WORD = re.compile(r"[^\x00-\x2f\x3a-\x60\x7b-\x7f\s]+")


def fold(text: str) -> str:
    """Make texts equal that differ only by case, width or how their Hangul is composed."""
    return normalized("NFKC", text).casefold()


def skeleton(name: str) -> str:
    """Return a name with no case, spacing or punctuation."""
    return "".join(char for char in fold(name) if unicodedata.category(char)[0] not in "PZC")


def terms_of(query: str) -> list[str]:
    """Split a query into the texts that must all appear. Double quotes keep words together."""
    found = re.findall(r'"([^"]+)"|(\S+)', fold(query))
    return [quoted or bare for quoted, bare in found]


def matches(row: Row, terms: list[str]) -> bool:
    text = _text(row)
    return all(term in text for term in terms)


def index_query(terms: list[str], topic: str | None, severity: str | None) -> str | None:
    """Return what to ask the index, or None if the terms are punctuation and it cannot help."""
    words = [word for term in terms for word in _WORD.findall(term)]
    grams = {word[at : at + 3] for word in words for at in range(max(1, len(word) - 2))}
    if not grams:
        return None
    return " ".join(f'"{token}"' for token in (*sorted(grams), *_labels(topic, severity)))


def document(row: Row) -> str:
    """Return what the index holds for a notification."""
    grams = [
        _short_grams(word) if len(word) <= _CACHED_LENGTH else _grams(word)
        for word in set(_WORD.findall(_text(row)))
    ]
    return " ".join((*grams, *_labels(row["topic"], row["severity"])))


def _grams(word: str) -> str:
    return " ".join({word[at : at + size] for size in (1, 2, 3) for at in range(len(word))})


_short_grams = lru_cache(maxsize=2048)(_grams)


def _labels(topic: str | None, severity: str | None) -> list[str]:
    """Tokens for the filters. They are longer than any gram, so no text can pass for one."""
    labels = [severity] if severity else []
    if topic:
        labels.append(hashlib.blake2s(topic.encode(), digest_size=6).hexdigest())
    return labels


def _text(row: Row) -> str:
    return fold("\n".join(row[column] or "" for column in _SEARCHED))
