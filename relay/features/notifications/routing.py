"""Which channels a notification goes to, and queueing it for each of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from relay.errors import RelayError
from relay.features.notifications import pushes, store
from relay.features.notifications.channels import (
    PRIVATE,
    Channel,
    Channels,
    ChatChannel,
    Page,
    PeerChannel,
)
from relay.features.notifications.model import Notification
from relay.features.notifications.pushes import MUTED, PUSHED, Owed, PushStatus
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
    folds: bool = True


@dataclass
class Logged:
    """A notification in the log. A channel with no outcome is a chat that is yet to be tried."""

    id: str
    position: int
    outcomes: dict[str, PushStatus | None] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def needs_pushing(self) -> bool:
        return None in self.outcomes.values()


class FanOut:
    """Routes notifications inside a transaction. `finish` records each chat's pushes at once."""

    def __init__(self, rt: Runtime) -> None:
        self._rt, self._channels = rt, Channels.of(rt.settings)
        self._mutes = store.mutes(rt.db, rt.now())
        self._topics: dict[str | None, tuple[list[str], list[str]]] = {None: ([], [])}
        self._chats: dict[str, tuple[ChatChannel, list[tuple[Owed, Logged]]]] = {}

    def created_here(self, new: Notification, asked: list[str] | None, *, folds: bool) -> Logged:
        logged = Logged(new.id, new.position)
        if home := self._channels.home:
            carried = Carried(notification=new, fan_out=True, push_channels=asked, folds=folds)
            self._send(home, carried, logged)
            # The owner hears from here at once. The home does the rest when it is awake.
            wanted = self._find([PRIVATE] if asked is None else asked, logged)
            wanted = [channel for channel in wanted if channel.key == PRIVATE]
        else:
            wanted = self._route(new, asked, logged)
        self._add(Owed(new, folds), wanted, logged)
        return logged

    def created_elsewhere(self, carried: Carried) -> Logged:
        """Do the home's part, which is all but the push to the owner."""
        new = carried.notification
        logged = Logged(new.id, new.position)
        wanted = [c for c in self._route(new, carried.push_channels, logged) if c.key != PRIVATE]
        self._add(Owed(new, carried.folds), wanted, logged)
        return logged

    def finish(self) -> None:
        for chat, pairs in self._chats.values():
            outcomes = pushes.enqueue(self._rt, chat, [owed for owed, _ in pairs])
            for (_, logged), outcome in zip(pairs, outcomes, strict=True):
                logged.outcomes[chat.key] = outcome

    def _route(self, new: Notification, asked: list[str] | None, logged: Logged) -> list[Channel]:
        if new.topic not in self._topics:
            self._topics[new.topic] = self._look_up(new.topic or "")
        subscribers, warnings = self._topics[new.topic]
        logged.warnings += warnings
        return self._find([PRIVATE, *subscribers] if asked is None else asked, logged)

    def _look_up(self, topic: str) -> tuple[list[str], list[str]]:
        """Return a topic's subscribers, or a warning that it has none."""
        if subscribers := store.subscribers(self._rt.db, topic):
            return subscribers, []
        similar = store.lookalikes(self._rt.db, topic)
        hint = f"Did you mean {similar[0]!r}?" if similar else "A subscription would create it."
        return [], [f"There is no topic {topic!r}, so it has no subscribers. {hint}"]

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

    def _add(self, owed: Owed, channels: Sequence[Channel], logged: Logged) -> None:
        new = owed.notification
        mute = next((mute for mute in self._mutes if mute.covers(new)), None)
        if mute and any(isinstance(channel, ChatChannel) for channel in channels):
            store.count_held(self._rt.db, mute)
        for channel in channels:
            logged.outcomes[channel.key] = PUSHED
            match channel:
                case ChatChannel() if mute:
                    logged.outcomes[channel.key] = MUTED
                case ChatChannel():
                    self._chats.setdefault(channel.key, (channel, []))[1].append((owed, logged))
                case Page():
                    store.add_to_page(self._rt.db, channel.key, logged.position)
                case PeerChannel() if channel.device not in (self._rt.settings.here, new.device):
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
    store.append(rt.db, [new])
    if carried.fan_out:
        fan_out = FanOut(rt)
        logged = fan_out.created_elsewhere(carried)
        fan_out.finish()
        for warning in logged.warnings:  # The producer was answered long ago, so only log it.
            logs.log.warning("notification.misrouted", id=new.id, problem=warning)


HANDLERS: dict[str, Handler] = {KIND: Handler(_receive)}
