"""Bodies in the style of Slack's and Discord's webhooks, which many other programs send."""

import colorsys
import re
from collections.abc import Iterator
from typing import Any
from xml.sax.saxutils import unescape

from relay.features.producers.payloads import dig, first_text, items

_LINK = re.compile(r"<((?:https?|mailto):[^<>|\s]+)(?:\|([^<>]*))?>")
_MENTION = re.compile(r"<!(here|channel|everyone)>")


def texts_in(payload: Any) -> Iterator[str]:
    """Yield what Slack or Discord would show, in order."""
    yield _plain(first_text(payload, "text"))
    yield from _details(payload)
    for card in _cards(payload):
        texts = [_plain(first_text(card, key)) for key in ("pretext", "title", "text")]
        texts += [first_text(card, "description"), *_details(card)]
        if not any(texts[2:]):
            texts.append(_plain(first_text(card, "fallback")))
        yield from (*texts, first_text(card, "title_link", "url"))


def is_alarming(payload: Any) -> bool:
    """Whether a card is red or amber, which is how these bodies say that something is wrong."""
    return any(_is_alarming(dig(card, "color")) for card in (payload, *_cards(payload)))


def _cards(payload: Any) -> list[Any]:
    return items(payload, "attachments") + items(payload, "embeds")


def _details(part: Any) -> Iterator[str]:
    yield "\n".join(filter(None, map(_field, items(part, "fields"))))
    for block in items(part, "blocks"):
        elements = (block, *items(block, "fields"), *items(block, "elements"))
        yield "\n".join(filter(None, map(_element, (*elements, dig(block, "accessory")))))


def _field(field: Any) -> str:
    pair = first_text(field, "title", "name"), _plain(first_text(field, "value"))
    return ": ".join(filter(None, pair))


def _element(element: Any) -> str:
    pair = _plain(first_text(element, "text.text", "text")), first_text(element, "url")
    inner = (_element(each) for each in items(element, "elements"))
    is_run = first_text(element, "type").startswith("rich_text_")
    return " ".join(filter(None, inner)) if is_run else ": ".join(filter(None, pair))


def _plain(text: str) -> str:
    """A push is plain text, so a link is its words and then its address."""
    text = _LINK.sub(lambda link: f"{link[2]} ({link[1]})" if link[2] else link[1], text)
    return unescape(_MENTION.sub(r"@\1", text))


def _is_alarming(colour: Any) -> bool:
    code = f"{colour:06x}" if isinstance(colour, int) else str(colour).lower().removeprefix("#")
    if not re.fullmatch("[0-9a-f]{6}", code):
        return code in ("danger", "warning")
    hue, saturation, _ = colorsys.rgb_to_hsv(*bytes.fromhex(code))
    return saturation > 0.5 and not 50 < hue * 360 < 335
