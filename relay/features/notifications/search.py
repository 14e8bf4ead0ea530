"""Substring search that is blind to case, and works for a Korean word of one syllable.

SQLite's own trigram index cannot find fewer than three characters, so this one lists every run
of one to three. It only narrows the search: `matches` has the last word. It is filled after the
commit, never on a producer's time.
"""

import hashlib
import re
import unicodedata
from functools import lru_cache

from relay.store.database import Database, Row

_BATCH = 500
_BATCH_BYTES = 200_000
_CACHED_LENGTH = 24
_INDEXED = "notifications.indexed"
_SEARCHED = ("title", "body", "topic", "source")
# What FTS5's `ascii` tokenizer takes for one token.
_WORD = re.compile(r"[^\x00-\x2f\x3a-\x60\x7b-\x7f\s]+")


def fold(text: str) -> str:
    """Make texts equal that differ only by case, width or how their Hangul is composed."""
    return unicodedata.normalize("NFKC", text).casefold()


def terms_of(query: str) -> list[str]:
    """Split a query into the texts that must all appear. Double quotes keep words together."""
    found = re.findall(r'"([^"]+)"|(\S+)', fold(query))
    return [quoted or bare for quoted, bare in found]


def matches(row: Row, terms: list[str]) -> bool:
    """Whether a notification holds every term."""
    text = _text(row)
    return all(term in text for term in terms)


def index_query(terms: list[str], topic: str | None, severity: str | None) -> str | None:
    """Return what to ask the index, or None if the terms are punctuation and it cannot help."""
    words = [word for term in terms for word in _WORD.findall(term)]
    grams = {word[at : at + 3] for word in words for at in range(max(1, len(word) - 2))}
    if not grams:
        return None
    return " ".join(f'"{token}"' for token in (*sorted(grams), *_labels(topic, severity)))


def index_some(db: Database) -> bool:
    """Index the next few notifications, and return whether there were any."""
    done = db.recall(_INDEXED, 0)
    sizes = db.all(
        "SELECT position, coalesce(octet_length(body), 0) AS size FROM notifications"
        " WHERE position > ? ORDER BY position LIMIT ?",
        (done, _BATCH),
    )
    if not sizes:
        return False
    room = _BATCH_BYTES
    for row in sizes:
        last, room = row["position"], room - row["size"]
        if room < 0:
            break
    rows = db.all("SELECT * FROM notifications WHERE position > ? AND position <= ?", (done, last))
    documents = [(row["position"], _document(row)) for row in rows]
    with db.transaction():
        if db.recall(_INDEXED, 0) == done:  # Else another process has just done it.
            for document in documents:
                db.execute("INSERT INTO notification_grams (rowid, grams) VALUES (?, ?)", document)
            db.remember(_INDEXED, last)
    return True


def _document(row: Row) -> str:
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
