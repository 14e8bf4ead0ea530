"""How far a message has got, in the chat's plain words."""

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


def standing(status: Status, activity: str | None = None) -> str:
    if activity and status.state is State.WAITING:
        return _ACTIVITIES[activity]
    if status == Status(State.COMPLETED, "sent"):
        return phrase("sent")
    return phrase("failed") if status == ANSWERED_FAILED else _DETAILS[status.detail]
