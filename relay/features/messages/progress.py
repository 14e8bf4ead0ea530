"""News of a message that changes no state. Its destination records it, and tells its origin."""

from relay.features.messages import store
from relay.features.messages.events import tell
from relay.features.messages.model import Message, MessageId, News
from relay.protocol.lazy import LazyModel
from relay.protocol.text import excerpt
from relay.runtime import Runtime
from relay.sync.envelopes import Envelope
from relay.sync.parcel import Timestamp
from relay.sync.peers import understands

KIND = "progress"
LONGEST_TEXT = 500


class WireProgress(LazyModel):
    """The body of a `progress` envelope. `news` that this version does not know is passed over."""

    message: MessageId
    attempt: int
    at: Timestamp
    news: str
    text: str = ""


def report_trouble(rt: Runtime, message_id: str, cause: str) -> None:
    """Say why a message does not reach its reader. `relay show` prints it on both devices."""
    with store.editing(rt, message_id) as message:
        report(rt, message, News.TROUBLE, cause)


def report(rt: Runtime, message: Message, news: News, text: str = "") -> None:
    """The caller saves the message."""
    text = excerpt(rt.redact(text), LONGEST_TEXT)
    message.observe(news, text, rt.now())
    # An older origin would get it only after an upgrade, when it is news no more.
    if message.origin is not None and understands(rt.db, message.origin, KIND):
        tell(rt, [message.origin], KIND, message, news=news, text=text)


def receive(rt: Runtime, envelope: Envelope) -> None:
    wire = WireProgress.model_validate(envelope.body)
    message = store.get(rt, wire.message)
    if message is not None and message.attempt == wire.attempt and wire.news in list(News):
        message.observe(News(wire.news), wire.text, wire.at)
        store.save(rt, message)
