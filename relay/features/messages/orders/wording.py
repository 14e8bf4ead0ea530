"""How far a message has got, in the chat's plain words."""

import re
from collections.abc import Callable

from relay.protocol.language import phrase
from relay.protocol.states import ANSWERED_FAILED, Activity, State, Status

_DETAILS = {
    "queued": phrase("waiting to leave"),
    "sent": phrase("on its way"),
    "delivered": phrase("arrived"),
    "taken": phrase("taken up"),
    "answered": phrase("finished"),
    "joined": phrase("joined to other work"),
    "expired": phrase("out of time"),
    "cancelled": phrase("cancelled"),
    "refused": phrase("refused by Telegram"),
    "unreachable": phrase("not sent, since Telegram was out of reach"),
    "uncertain": phrase("not sent, since Telegram did not answer"),
}
_ACTIVITIES: dict[str, str] = {
    Activity.WORKING: phrase("being worked on"),
    Activity.BLOCKED: phrase("waiting for you"),
    Activity.LIMITED: phrase("at a usage limit"),
    Activity.STALLED: phrase("stalled"),
}
_STALL = re.compile(r"Stalled: (.*?)\.(?: Its last words:\n\n(.*))?", re.DOTALL)


def stall_update(why: str, last_words: str) -> str:
    """Return the update for the sender of an order that has stalled. Programs read it too."""
    return f"Stalled: {why}." + f" Its last words:\n\n{last_words}" * bool(last_words)


def shown_update(tr: Callable[..., str], text: str) -> str:
    """Put relay's own update into the owner's language, and leave any other as it is."""
    if (stall := _STALL.fullmatch(text)) is None:
        return text
    known, colon, detail = stall[1].partition(": ")
    words = " " + tr("Its last words: {words}", words=stall[2]) if stall[2] else ""
    return tr("Stalled: {why}.", why=tr(known) + colon + detail) + words


def standing(status: Status, activity: str | None = None) -> str:
    if activity and status.state is State.WAITING:
        return _ACTIVITIES[activity]
    if status == Status(State.COMPLETED, "sent"):
        return phrase("sent")
    return phrase("failed") if status == ANSWERED_FAILED else _DETAILS[status.detail]
