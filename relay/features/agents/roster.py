"""The list of agents: this device's, told to the peers when it matters, and theirs."""

import asyncio
from datetime import datetime
from pathlib import Path

from pydantic import Field

from relay.features.agents import store
from relay.features.agents.dispatcher import reader_for
from relay.features.agents.hook import hooks_of
from relay.features.agents.model import Agent, Phase
from relay.features.agents.runs import Stage
from relay.features.agents.settings import local_agents
from relay.features.agents.usage import Usage
from relay.operations.models import Result
from relay.protocol.ids import new_id
from relay.protocol.times import moment
from relay.runtime import Runtime
from relay.settings.routing import fingerprint
from relay.sync import outbox, peers
from relay.sync.envelopes import Envelope, Handler
from relay.sync.parcel import Timestamp
from relay.system import runner

KIND = "roster"
_TOLD = "agents.told.{}".format


class Condition(Result):
    """How an agent stands. `message_id` is the order that it has in hand."""

    engine: str
    folder: str
    activity: str
    since: datetime | None = None
    message_id: str | None = None
    # Whether `relay agent start` knows its program and its folder.
    can_start: bool = False
    # Why its orders wait, and what to do about it.
    problem: str | None = None
    # When its usage limit lifts, if it is `limited` and its program has said.
    resumes_at: datetime | None = None
    usage: Usage = Field(default_factory=Usage)


class RosterEntry(Condition):
    name: str
    autostart: bool = False
    roles: list[str] = []
    # It has roles, and would begin an item of the board at once.
    wants_work: bool = False

    @property
    def is_running(self) -> bool:
        return self.activity != Phase.GONE

    def obstacle(self, now: float) -> str | None:
        """Say why it should not be handed another agent's order."""
        has_lifted = self.resumes_at is not None and self.resumes_at.timestamp() < now
        if self.activity == Phase.LIMITED and not has_lifted:
            return "it has met a usage limit."
        if not (self.is_running or self.can_start):
            return "it is not running, and relay cannot start it."
        return self.problem


class Roster(Result):
    """The body of a `roster` envelope."""

    at: Timestamp
    agents: list[RosterEntry]

    def find(self, name: str | None) -> RosterEntry | None:
        return next((each for each in self.agents if each.name == name), None)


def rosters(rt: Runtime) -> dict[str, Roster]:
    """Return what is known of each device's agents, this one's first."""
    told = store.rosters(rt)
    known = {
        d.name: Roster.model_validate_json(told[d.name])
        for d in rt.settings.table
        if d.name in told
    }
    here = rt.settings.require_device()
    return {here: own(rt)} | {device: roster for device, roster in known.items() if device != here}


def own(rt: Runtime) -> Roster:
    listed = {
        name: given
        for name, given in local_agents(rt.settings).items()
        if given.command or given.roles
    }
    entries = {
        name: RosterEntry(
            name=name, engine=given.program, folder=_short(rt, given.folder), activity=Phase.GONE
        )
        for name, given in listed.items()
    }
    runs = {run.agent: run.order for run in store.live_runs(rt) if run.stage is not Stage.STALLED}
    entries |= {agent.name: _entry(rt, agent, runs.get(agent.name)) for agent in store.every(rt)}
    for hook in hooks_of(rt.settings):
        if (name := hook.settings.agent) and not (name in entries and entries[name].is_running):
            entries[name] = RosterEntry(
                name=name,
                engine="hook",
                folder=_short(rt, hook.settings.folder),
                activity=Phase.WORKING if hook.key in runs else Phase.IDLE,
                message_id=runs.get(hook.key),
            )
    for name, given in listed.items():
        entry = entries[name]
        entry.can_start, entry.autostart = entry.can_start or bool(given.command), given.autostart
        entry.roles, entry.wants_work = given.roles, bool(given.roles) and _is_idle(rt, entry)
    return Roster(at=rt.now(), agents=[entries[name] for name in sorted(entries)])


async def run(rt: Runtime) -> None:
    """Keep the peers told."""
    has_roles = any(given.roles for given in local_agents(rt.settings).values())
    with rt.db.signal("agents") as joined:
        while not await runner.run(tell_peers, rt):
            await joined.wait()
    with rt.db.signal("agents", "runs", "peers", *(["untaken"] if has_roles else [])) as changed:
        while True:
            await runner.run(tell_peers, rt)
            await asyncio.sleep(1)
            await changed.wait()


def _entry(rt: Runtime, agent: Agent, order: str | None) -> RosterEntry:
    standing = agent.standing
    return RosterEntry(
        name=agent.name,
        engine=agent.seat.engine,
        folder=_short(rt, Path(agent.seat.folder)),
        activity=standing.phase,
        since=moment(round(standing.since)),
        message_id=order,
        can_start=True,
        problem=standing.problem,
        usage=Usage.of(standing.usage),
        resumes_at=moment(round(at))
        if (at := standing.limit and standing.limit.resets_at)
        else None,
    )


def _is_idle(rt: Runtime, entry: RosterEntry) -> bool:
    """One that has `autostart` need not be running, since an order starts it."""
    is_at_rest = entry.activity == Phase.IDLE or (entry.autostart and not entry.is_running)
    if not is_at_rest or entry.message_id or entry.problem:
        return False
    return not any(each.message.is_order for each in reader_for(entry.name).waiting(rt))


def _short(rt: Runtime, folder: Path | None) -> str:
    return rt.paths.abbreviate(folder or rt.paths.home)


def tell_peers(rt: Runtime) -> bool:
    """Send the roster where it is news, and return whether this device has any agents."""
    roster = own(rt)
    gist = [(e.model_dump(exclude={"since", "usage"}), e.usage.gist()) for e in roster.agents]
    for peer in (peers.load(rt.db, device.name) for device in rt.settings.table):
        if peer.presence is None:
            continue
        # It is news again to a peer that has restarted, and after this device is renamed.
        news, key = fingerprint(gist, peer.presence.boot, rt.settings.here), _TOLD(peer.name)
        told = rt.db.recall(key)
        if news != told and (gist or told):
            body = roster.model_dump(mode="json")
            with rt.db.transaction():
                outbox.enqueue(rt.db, Envelope(peer.name, KIND, new_id(), body, news_key=KIND))
                rt.db.remember(key, news)
    return bool(gist)


def tell_afresh(rt: Runtime) -> None:
    """Since a backup was made, the peers may have been told anything."""
    for peer in rt.settings.peers:
        rt.db.remember(_TOLD(peer), "outdated")


def _receive(rt: Runtime, envelope: Envelope) -> None:
    roster = Roster.model_validate(envelope.body)
    store.save_roster(rt, envelope.peer, roster.at, roster.model_dump_json())


HANDLERS: dict[str, Handler] = {KIND: Handler(_receive, yields=True)}
