"""How this device and its peers are doing."""

import time
from datetime import datetime

from relay import __version__
from relay.features.agents.api import program_problems
from relay.features.messages.api import (
    Message,
    MessageView,
    count_for_recv,
    counts,
    failed_since,
    is_paused,
    newest_open,
    settle,
    view,
)
from relay.operations.context import Context
from relay.operations.models import Nothing, Result
from relay.operations.registry import operation
from relay.protocol.language import phrase
from relay.protocol.text import excerpt
from relay.protocol.times import DAY, moment, span
from relay.runtime import Runtime
from relay.sync import outbox, peers
from relay.sync.drift import Difference, differences
from relay.system import build
from relay.system.health import Health, PartHealth, ask_health

LISTED = 10
# The daemon calls Telegram twice a minute, so a longer silence means that it is cut off.
DEAF_SECONDS = 75


class Part(Result):
    ok: bool
    last_success: datetime | None = None
    problem: str | None = None
    note: str | None = None
    restarts: int = 0


class PeerStatus(Result):
    """`backlog` counts the envelopes that it has not acknowledged."""

    name: str
    emoji: str
    last_seen: datetime | None = None
    version: str | None = None
    commit: str | None = None
    lane: str | None = None
    listens: bool = False
    awake: bool = False
    stopped: bool = False
    backlog: int = 0
    problem: str | None = None
    drift: list[Difference] = []


class DeviceStatus(Result):
    """The lists of orders hold the newest few, with their texts cut short."""

    device: str | None
    emoji: str | None = None
    now: datetime
    version: str
    commit: str | None
    daemon: bool
    daemon_version: str | None = None
    daemon_started: datetime | None = None
    # The daemon runs other code than is now installed.
    daemon_outdated: bool = False
    telegram: Part
    parts: dict[str, Part] = {}
    peers: list[PeerStatus]
    untaken: int
    # Those of them that `recv` hands out, by address.
    for_recv: dict[str, int] = {}
    queued_lines: int
    open_count: int
    paused: bool = False
    # The messages here that the brake holds.
    held: int = 0
    open_commands: list[MessageView]
    failed_commands: list[MessageView]
    lines: dict[str, str] = {}

    def since(self, then: datetime | None) -> str:
        """Return how long ago that was, by the clock of the device that answered."""
        return span((self.now - (then or self.now)).total_seconds())

    def problems(self) -> list[str]:
        """Return what is wrong on this device, each under the name of its part."""
        parts = {"telegram": self.telegram, **self.parts}
        return [f"{name}: {part.problem}" for name, part in parts.items() if part.problem]

    def brakes(self) -> list[str]:
        """Return what only the owner's `resume` will undo."""
        paused = [phrase("paused: no agent is woken and no hook runs")] if self.paused else []
        return paused + (
            [phrase("brake: it holds {count} here, past max_hops", count=self.held)]
            if self.held
            else []
        )


@operation(
    "status.status",
    remote=True,
    read_only=True,
    command="status",
    tool="status",
    chat=True,
    page=True,
)
def status(context: Context, request: Nothing) -> DeviceStatus:
    """See whether relay works here, which other devices are awake, and which commands are open."""
    rt = context.rt
    settle(rt)
    health = rt.health.snapshot() if rt.in_daemon else ask_health(rt.paths.state)
    parts = {name: _part(rt, part) for name, part in (health.parts if health else {}).items()}
    parts |= {name: Part(ok=False, problem=text) for name, text in program_problems(rt).items()}
    backlog = outbox.backlog(rt.db)
    others = rt.settings.peers
    known_peers = [_peer(rt, name, backlog.get(name, 0), parts) for name in others]
    running = health and (health.version, health.commit)
    own_lines = rt.gather(lambda feature: feature.status)
    return DeviceStatus(
        device=rt.settings.here or (health.device if health else None),
        emoji=rt.settings.here and rt.settings.table.party(rt.settings.here).emoji,
        now=moment(rt.now()),
        version=__version__,
        commit=build.commit(),
        daemon=health is not None,
        daemon_version=health.version if health else None,
        daemon_started=moment(health.started_at + rt.clock.offset) if health else None,
        daemon_outdated=bool(running) and running != (__version__, build.commit()),
        telegram=_telegram(rt, health),
        parts={name: part for name, part in parts.items() if name != "telegram"},
        peers=known_peers,
        **counts(rt),
        for_recv=count_for_recv(rt),
        paused=is_paused(rt),
        open_commands=_brief(rt, newest_open(rt, LISTED)),
        failed_commands=_brief(rt, failed_since(rt, rt.now() - 7 * DAY, LISTED)),
        lines={name: text for lines in own_lines for name, text in lines(rt).items()},
    )


def _part(rt: Runtime, part: PartHealth) -> Part:
    last = moment(part.succeeded_at + rt.clock.offset) if part.succeeded_at else None
    return Part(
        ok=part.problem is None,
        last_success=last,
        problem=part.problem and rt.redact(part.problem),
        note=part.note and rt.redact(part.note),
        restarts=part.restarts,
    )


def _telegram(rt: Runtime, health: Health | None) -> Part:
    if health is None:
        return Part(ok=False, problem="not checked, since no daemon answers.")
    part = health.parts.get("telegram", PartHealth()).model_copy()
    # Mailboxes are read far more often, so they are the first to notice an outage.
    reads = [read for name, read in health.parts.items() if name.startswith("mailbox of")]
    if reads and all(read.problem for read in reads):
        part.problem = part.problem or reads[0].problem
    if part.succeeded_at is None:
        part.problem = part.problem or "no answer yet."
    elif (silence := time.time() - part.succeeded_at) > DEAF_SECONDS:
        part.problem = part.problem or f"no answer for {span(silence)}."
    return _part(rt, part)


def _peer(rt: Runtime, name: str, backlog: int, parts: dict[str, Part]) -> PeerStatus:
    peer, reading = peers.load(rt.db, name), parts.pop(f"mailbox of {name}", None)
    shown = PeerStatus(
        name=name,
        emoji=rt.settings.table.party(name).emoji,
        lane=peer.lane,
        backlog=backlog,
        problem=peer.problem or (reading.problem if reading else None),
    )
    if seen := peer.presence:
        shown.last_seen, shown.listens = moment(seen.at), seen.listens
        shown.awake, shown.stopped = peer.is_awake(rt.now()), seen.stopped
        shown.version, shown.commit = seen.version, seen.commit
        shown.drift = differences(name, seen, rt.settings)
    return shown


def _brief(rt: Runtime, found: list[Message]) -> list[MessageView]:
    return [view(rt, m).model_copy(update={"text": excerpt(m.text, 200)}) for m in found]
