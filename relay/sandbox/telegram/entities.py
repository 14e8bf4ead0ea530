"""Entities: the marked stretches of a text, which Telegram counts in UTF-16 units."""

import re
from itertools import accumulate

from relay.sandbox.telegram.params import Params
from relay.sandbox.telegram.refusals import Json, bad_request
from relay.sandbox.telegram.text import ALTERATIONS

TYPES = frozenset(
    {"bold", "italic", "underline", "strikethrough", "spoiler", "code", "pre", "text_link"}
    | {"blockquote", "expandable_blockquote", "url", "mention", "hashtag", "bot_command"}
    | {"date_time"}
)
MOST_ENTITIES = 100
# A host needs a dot, so `localhost` will not do.
_LINK = re.compile(r"tg://\S+|https?://([^\s/?#]*@)?[^\s/?#@.:]+\.[^\s/?#@]+([/?#]\S*)?")


def units(text: str) -> int:
    """The length of a text, as entities count it."""
    return len(text.encode("utf-16-le")) // 2


def covered(text: str, entity: Json) -> str:
    """The part of a text that an entity marks."""
    start, end = entity["offset"], entity["offset"] + entity["length"]
    return text.encode("utf-16-le")[2 * start : 2 * end].decode("utf-16-le")


def entities(params: Params, key: str, raw: str) -> tuple[Json, ...]:
    """A call's entities for the text `raw`, moved to where they are once that is altered."""
    given = [Params.of(each) for each in params.array(key) or []]
    places = _places(raw) if given else {}
    kept = []
    for entity in given:
        kind, start = entity.text("type"), entity.integer("offset", -1)
        end = start + entity.integer("length")
        if kind not in TYPES:
            raise bad_request("can't parse MessageEntity: Unsupported type specified")
        if start not in places or end not in places or end < start:
            raise bad_request(
                f"can't parse entities: the entity at UTF-16 offset {start} ends after the end "
                "of the text, or in the middle of a symbol"
            )
        if kind == "text_link" and not _LINK.fullmatch(entity.text("url")):
            raise bad_request(f"entity URL '{entity.text('url')}' is invalid: Wrong HTTP URL")
        if length := places[end] - places[start]:
            kept.append(entity.values | {"offset": places[start], "length": length})
    return tuple(kept[:MOST_ENTITIES])  # The rest are dropped in silence.


def _places(raw: str) -> dict[int, int]:
    """Map each offset between two of the text's symbols to its offset in the altered text."""
    altered = [symbol.translate(ALTERATIONS) for symbol in raw]
    whole = "".join(altered)
    trimmed, last = len(whole) - len(whole.lstrip(" \n")), units(whole.strip(" \n"))
    before = accumulate(map(units, raw), initial=0)
    after = accumulate(map(units, altered), initial=-trimmed)
    return {old: min(max(new, 0), last) for old, new in zip(before, after, strict=True)}
