"""News of a message that changes no state. Its destination records it, and tells its sender."""

from relay.features.messages import store
from relay.features.messages.events import WireAbout, tell
from relay.features.messages.model import Message, MessageId, News, WireMessage
from relay.protocol.states import Activity
from relay.protocol.text import excerpt
from relay.runtime import Runtime

KIND = "progress"
LONGEST_TEXT = 500


class WireProgress(WireAbout):
    """The body of a `progress` envelope. `news` that this version does not know is passed over.

    Besides the values of `News`, it may be `activity`, or `update` with a copy of one.
    """

    news: str
    text: str = ""
    activity: str | None = None
    update_id: MessageId | None = None
    update: WireMessage | None = None


def report_trouble(rt: Runtime, message_id: str, cause: str) -> None:
    """Say why a message does not reach its reader. `relay show` prints it on both devices."""
    with store.editing(rt, message_id) as message:
        report(rt, message, News.TROUBLE, cause)


def set_activity(rt: Runtime, message_id: str, activity: Activity | None, note: str = "") -> None:
    """Say what is becoming of an open 명령. A repeat costs nothing."""
    note = excerpt(rt.redact(note), LONGEST_TEXT)
    with rt.db.transaction():
        message = store.get(rt, message_id)
        if message is None:
            return
        # It outranks the last change, even if the clock has been set back since.
        at = max(rt.now(), message.activity_at + 0.001)
        if message.act(activity, note or None, at):
            store.save(rt, message)
            news = {"news": "activity", "activity": activity, "text": note, "at": at}
            tell_sender(rt, message, f"activity {message.id}", **news)


def report(rt: Runtime, message: Message, news: News, text: str = "") -> None:
    """The caller saves the message."""
    text = excerpt(rt.redact(text), LONGEST_TEXT)
    message.observe(news, text, rt.now())
    tell_sender(rt, message, news=news, text=text)


def tell_sender(
    rt: Runtime, message: Message, news_key: str | None = None, **fields: object
) -> None:
    tell(rt, [message.via], KIND, message, news_key, **fields)
