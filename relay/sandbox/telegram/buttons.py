"""Buttons, taps on them, and reactions."""

import secrets
from dataclasses import dataclass, field

from relay.sandbox.telegram.params import Params
from relay.sandbox.telegram.refusals import Json, bad_request

MAX_DATA_BYTES = 64
MAX_NOTICE = 200
TAP_LIFETIME = 150
# Telegram allows some seventy. These are the ones known for certain, and ✅, ❌ and ⏳ are not.
REACTIONS = frozenset("👍👎👀🔥🎉🤔👌🙏💯")


@dataclass(slots=True)
class Tap:
    """A press on a button. The app spins until it is `answered`, and then shows `text`."""

    at: float
    id: str = field(default_factory=lambda: str(secrets.randbits(62)))
    answered: bool = False
    text: str = ""


def keyboard(params: Params) -> tuple[tuple[Json, ...], ...]:
    """The rows of a call's `reply_markup`."""
    rows = params.nested("reply_markup").array("inline_keyboard") or []
    if not all(isinstance(row, list) for row in rows):
        raise bad_request('field "inline_keyboard" must be an Array of Arrays')
    return tuple(tuple(map(_button, row)) for row in rows if row)


def reaction(params: Params) -> str | None:
    """The one emoji that a call sets, or None if it takes the reaction away."""
    chosen = [Params.of(each).text("emoji") for each in params.array("reaction") or []]
    if len(chosen) > 1:
        raise bad_request("REACTIONS_TOO_MANY")
    if not REACTIONS.issuperset(chosen):
        raise bad_request("REACTION_INVALID")
    return chosen[0] if chosen else None


def _button(value: object) -> Json:
    fields = Params.of(value)
    label, data = fields.text("text"), fields.text("callback_data")
    if not label:
        raise bad_request("can't parse inline keyboard button: Can't find field \"text\"")
    if url := fields.text("url"):
        return {"text": label, "url": url}
    if not 0 < len(data.encode()) <= MAX_DATA_BYTES:
        raise bad_request("BUTTON_DATA_INVALID")
    return {"text": label, "callback_data": data}
