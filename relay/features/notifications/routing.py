"""Which channels a notification goes to, and recording what it owes each of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from relay.errors import RelayError
from relay.features.notifications import pushes, store
from relay.features.notifications.channels import PRIVATE, Channel, Channels, Chat, Page, Peer
from relay.features.notifications.model import Notification
from relay.features.notifications.pushes import PUSHED, Outcome
from relay.protocol.lazy import LazyModel
from relay.runtime import Runtime
from relay.sync import outbox
from relay.sync.envelopes import Envelope, Handler
from relay.system import logs

KIND = "notification"


class Carried(LazyModel):
    """The body of an envelope. With `fan_out`, the receiver is the home and routes it."""

    notification: Notification
    fan_out: bool = False
    push_channels: list[str] | None = None


@dataclass
class Logged:
    """A notification in the log. A channel with no outcome is a chat that is yet to be tried."""

    id: str
    position: int
    outcomes: dict[str, Outcome | None] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def needs_pushing(self) -> bool:
        return None in self.outcomes.values()


class FanOut:
    """Routes notifications inside a transaction. `finish` records each chat's pushes at once."""

    def __init__(self, rt: Runtime) -> None:
        self._rt, self._channels = rt, Channels.of(rt.settings)
        self._chats: dict[str, tuple[Chat, list[Logged]]] = {}

    def created_here(self, new: Notification, position: int, asked: list[str] | None) -> Logged:
        logged = Logged(new.id, position)
        if home := self._channels.home:
            self._send(home, Carried(notification=new, fan_out=True, push_channels=asked), logged)
            # The owner hears from here at once. The home does the rest when it is awake.
            wanted = self._find([PRIVATE] if asked is None else asked, logged)
            self._add(new, [channel for channel in wanted if channel.key == PRIVATE], logged)
        else:
            self._add(new, self._route(new, asked, logged), logged)
        return logged

    def created_elsewhere(
        self, new: Notification, position: int, asked: list[str] | None
    ) -> Logged:
        """Do the home's part, which is all but the push to the owner."""
        logged = Logged(new.id, position)
        wanted = self._route(new, asked, logged)
        self._add(new, [channel for channel in wanted if channel.key != PRIVATE], logged)
        return logged

    def finish(self) -> None:
        for chat, owed in self._chats.values():
            outcome = pushes.enqueue(self._rt, chat, [logged.position for logged in owed])
            for logged in owed:
                logged.outcomes[chat.key] = outcome

    def _route(self, new: Notification, asked: list[str] | None, logged: Logged) -> list[Channel]:
        db, topic = self._rt.db, new.topic
        subscribers = store.subscribers(db, topic) if topic else []
        if topic and not subscribers:
            similar = store.lookalikes(db, topic)
            hint = f"Did you mean {similar[0]!r}?" if similar else "A subscription would create it."
            logged.warnings.append(f"There is no topic {topic!r}, so it has no subscribers. {hint}")
        return self._find([PRIVATE, *subscribers] if asked is None else asked, logged)

    def _find(self, keys: Iterable[str], logged: Logged) -> list[Channel]:
        """Return each usable channel once, and warn of the others."""
        found = {}
        for key in dict.fromkeys(keys):
            try:
                channel = self._channels.find(key)
                found[channel.key] = channel
            except RelayError as error:
                logged.warnings.append(f"Skipped {key}: {error}")
        return list(found.values())

    def _add(self, new: Notification, channels: Sequence[Channel], logged: Logged) -> None:
        for channel in channels:
            logged.outcomes[channel.key] = PUSHED
            match channel:
                case Chat():
                    self._chats.setdefault(channel.key, (channel, []))[1].append(logged)
                case Page():
                    store.add_to_page(self._rt.db, channel.key, logged.position)
                case Peer() if channel.device not in (self._rt.settings.here, new.device):
                    self._send(channel.device, Carried(notification=new), logged)

    def _send(self, device: str, carried: Carried, logged: Logged) -> None:
        if not self._rt.daemon_is_running():
            logged.warnings.append(
                f"It goes to {device} once the daemon runs here: `relay service start`."
            )
        body = carried.model_dump(mode="json")
        outbox.enqueue(self._rt.db, Envelope(device, KIND, carried.notification.id, body))


def _receive(rt: Runtime, envelope: Envelope) -> None:
    carried = Carried.model_validate(envelope.body)
    new = carried.notification
    if store.position_of(rt.db, new.id) is not None:
        return
    [position] = store.append(rt.db, [new])
    if carried.fan_out:
        fan_out = FanOut(rt)
        logged = fan_out.created_elsewhere(new, position, carried.push_channels)
        fan_out.finish()
        for warning in logged.warnings:  # The producer was answered long ago, so only log it.
            logs.log.warning("notification.misrouted", id=new.id, problem=warning)


HANDLERS = {KIND: Handler(_receive)}
