"""What Telegram does to text before it posts it."""

import re

from relay.sandbox.telegram.refusals import bad_request

MAX_TEXT = 4096
MAX_CAPTION = 1024

ALTERATIONS: dict[int, str | None] = {
    **{control: " " for control in range(0x20) if control != ord("\n")},
    **dict.fromkeys([ord("\r"), *range(0x2028, 0x202F), 0x030A, 0x0333, 0x033F]),
}
_INVISIBLE = re.compile(r"[\s\u180e\u200b-\u200f\u2060\u2800\ufeff]*")


def message_text(raw: str) -> str:
    """The text as the chat will show it. Blank and overlong texts are refused."""
    if not raw:
        raise bad_request("message text is empty")
    text = _altered(raw)
    if not text:
        raise bad_request("text must be non-empty")
    if len(text) > MAX_TEXT:
        raise bad_request("message is too long")
    return text


def caption_text(raw: str) -> str | None:
    """The caption as the chat will show it, or None for a blank one."""
    caption = _altered(raw)
    if len(caption) > MAX_CAPTION:
        raise bad_request("message caption is too long")
    return caption or None


def _altered(raw: str) -> str:
    text = raw.translate(ALTERATIONS).strip(" \n")
    return "" if _INVISIBLE.fullmatch(text) else text
