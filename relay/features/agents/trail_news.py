"""Telling another device how work is going: an order's trail, or that of a watched turn.

A trail is sent when its work changes stage, in that same commit. Between stages it is sent on a
beat that all agents share, so five busy agents cost no more writes than one.
"""

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import replace

from relay.features.agents import store
from relay.features.agents.events import Ended, Event
from relay.features.agents.model import Agent, Turn
from relay.features.agents.runs import Run, Stage
from relay.features.agents.trail import Trail
from relay.features.messages.api import get_message
from relay.protocol.addresses import Address
from relay.protocol.devices import OWNER
from relay.protocol.ids import new_id
from relay.protocol.lazy import LazyModel
from relay.protocol.text import clipped
from relay.protocol.times import DAY, MINUTE
from relay.runtime import Runtime
from relay.sync import outbox
from relay.sync.envelopes import Envelope, Handler
from relay.sync.parcel import Timestamp
from relay.system import runner

KIND, WATCH_KIND = "trail", "watch"
BEAT_SECONDS = 8.0
# Work that is older than this is told only on every fourth beat.
EARLY_SECONDS, _SLOW_BEAT = 2 * MINUTE, 4
_PAST_THE_BEAT = 0.1
_WATCHERS = "agents.watchers"
_LONGEST_WORDS = 12_000


class Sighting(LazyModel):
    """The body of a `trail` envelope. `subject` is an order's id, or a watched turn's."""

    subject: str
    agent: str
    at: Timestamp
    trail: Trail
    # That of the order. A watched turn has none.
    attempt: int | None = None
    # Only a watched turn that is over has these, and they may be empty.
    last_words: str | None = None


class _Watch(LazyModel):
    agent: str
    is_on: bool
    at: Timestamp


def trail_of(rt: Runtime, order_id: str) -> Trail | None:
    """Return what is known here of an order's latest run, whichever device does the work."""
    order, run = get_message(rt, order_id), store.last_run(rt, order_id)
    if order and run and run.attempt == order.attempt:
        return run.trail
    told = [Sighting.model_validate_json(each) for each in store.sightings(rt, order_id)]
    return next((each.trail for each in told if order and each.attempt == order.attempt), None)


def watch(rt: Runtime, address: Address, *, is_on: bool) -> None:
    """Ask an agent's device to tell of the turns that the owner did not order, or to stop that."""
    asked = _Watch(agent=str(address.agent), is_on=is_on, at=rt.now())
    if address.device == rt.settings.here:
        _note_watcher(rt, address.device, asked)
    else:
        body = asked.model_dump()
        outbox.enqueue(
            rt.db, Envelope(address.device, WATCH_KIND, new_id(), body, news_key=asked.agent)
        )


def watched_turns(rt: Runtime, address: str, since: float) -> list[Sighting]:
    """Return the turns of a watched agent of which there is news since then, oldest first."""
    device, _, agent = address.partition("/")
    records = store.sightings_of(rt, f"{rt.settings.table.party(device).name}/{agent}", since)
    told = map(Sighting.model_validate_json, records)
    return sorted((each for each in told if each.attempt is None), key=lambda s: s.trail.began)


def tell_of_change(
    rt: Runtime, agent: Agent, turn: Turn | None, moved: Iterable[Run], event: Event | None
) -> None:
    """Call it after an event, with the turn that ran before it and the runs whose stage changed."""
    for run in moved:
        if run.trail.at > run.trail.began:
            _tell_of_run(rt, run)
    now = agent.standing.turn
    is_over = turn and (now is None or now.id != turn.id)
    if turn and is_over and (turn.was_typed_in or not _has_card(rt, turn)):
        words = rt.redact(event.words) if isinstance(event, Ended) else ""
        cut = clipped(words, _LONGEST_WORDS)
        _tell_of_turn(rt, agent, replace(turn, trail=replace(turn.trail, at=rt.now())), cut)


def is_due(since: float, now: float) -> bool:
    """Whether work that began then is told on this beat, if its trail has grown."""
    return now - since < EARLY_SECONDS or now // BEAT_SECONDS % _SLOW_BEAT == 0


async def run(rt: Runtime) -> None:
    told: dict[str, float] = {}
    with rt.db.signal("agents", "runs", _WATCHERS) as changed:
        while True:
            await asyncio.sleep(BEAT_SECONDS - rt.now() % BEAT_SECONDS + _PAST_THE_BEAT)
            if not await runner.run(_beat, rt, told):
                await changed.wait()


def _beat(rt: Runtime, told: dict[str, float]) -> bool:
    """Tell of the trails that have grown, and return whether any waits for a later beat."""
    with rt.db.transaction(synced=False):
        live = dict(_live(rt))
        for subject in told.keys() - live.keys():
            del told[subject]
        for subject, work in live.items():
            at, since = _times(work)
            if at != told.get(subject) and is_due(since, rt.now()):
                told[subject] = at
                if isinstance(work, Run):
                    _tell_of_run(rt, work)
                elif turn := work.standing.turn:
                    _tell_of_turn(rt, work, turn)
    return any(_times(work)[0] != told.get(subject) for subject, work in live.items())


def _live(rt: Runtime) -> Iterator[tuple[str, Run | Agent]]:
    for each in store.live_runs(rt):
        if each.stage is not Stage.STALLED and each.trail.at > each.trail.began:
            yield each.order, each
    for agent in store.running(rt):
        if (turn := agent.standing.turn) and _watchers(rt, agent.name) and not _has_card(rt, turn):
            yield turn.id, agent


def _has_card(rt: Runtime, turn: Turn) -> bool:
    """Whether it works on an order of the owner's, which is shown whether it is watched or not."""
    handled = get_message(rt, turn.handling) if turn.handling else None
    return handled is not None and handled.sender == OWNER.name


def _times(work: Run | Agent) -> tuple[float, float]:
    """Return when its trail last grew, and when its present stretch of work began."""
    if isinstance(work, Run):
        return work.trail.at, work.since
    turn = work.standing.turn
    return (turn.trail.at, turn.began) if turn else (0, 0)


def _tell_of_run(rt: Runtime, run: Run) -> None:
    order = get_message(rt, run.order)
    if order and order.via in rt.settings.peers:
        seen = Sighting(
            subject=run.order, agent=run.agent, at=rt.now(), trail=run.trail, attempt=run.attempt
        )
        _send(rt, str(order.via), seen)


def _tell_of_turn(rt: Runtime, agent: Agent, turn: Turn, last_words: str | None = None) -> None:
    subject = f"{rt.settings.here}/{agent.name} {turn.id}"
    seen = Sighting(
        subject=subject, agent=agent.name, at=rt.now(), trail=turn.trail, last_words=last_words
    )
    for device in _watchers(rt, agent.name):
        if device == rt.settings.here:
            _keep(rt, device, seen)
        elif device in rt.settings.peers:
            _send(rt, device, seen)


def _send(rt: Runtime, peer: str, seen: Sighting) -> None:
    body, expires = seen.model_dump(mode="json", exclude_defaults=True), rt.now() + DAY
    outbox.enqueue(
        rt.db, Envelope(peer, KIND, new_id(), body, expires=expires, news_key=seen.subject)
    )


def _keep(rt: Runtime, device: str, seen: Sighting) -> None:
    address = f"{device}/{seen.agent}"
    store.save_sighting(rt, seen.subject, address, seen.at, seen.model_dump_json())


def _watchers(rt: Runtime, agent: str) -> list[str]:
    """A device that was renamed may have asked under both names, and the later wish counts."""
    asked = sorted(rt.db.recall(f"{_WATCHERS}.{agent}", {}).items(), key=lambda pair: pair[1][1])
    wishes = {rt.settings.table.party(device).name: is_on for device, (is_on, _) in asked}
    return [device for device, is_on in wishes.items() if is_on]


def _note_watcher(rt: Runtime, device: str, asked: _Watch) -> None:
    key = f"{_WATCHERS}.{asked.agent}"
    with rt.db.transaction():
        known = rt.db.recall(key, {})
        if asked.at >= known.get(device, (False, 0))[1]:
            rt.db.remember(key, known | {device: (asked.is_on, asked.at)})
            rt.db.touch(_WATCHERS)


def _receive(rt: Runtime, envelope: Envelope) -> None:
    _keep(rt, envelope.peer, Sighting.model_validate(envelope.body))


def _receive_watch(rt: Runtime, envelope: Envelope) -> None:
    _note_watcher(rt, envelope.peer, _Watch.model_validate(envelope.body))


HANDLERS: dict[str, Handler] = {
    KIND: Handler(_receive, yields=True),
    WATCH_KIND: Handler(_receive_watch),
}
