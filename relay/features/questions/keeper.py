"""The daemon's care of open questions: each is kept where a tap on it will be heard."""

import time
from collections import defaultdict

from relay.faces.chat import listening
from relay.features.messages.api import HOLDS_TABLE
from relay.features.questions import held_orders, lifecycle, placement, store, ways
from relay.features.questions.model import QuestionRecord
from relay.features.questions.placement import PATIENCE_SECONDS
from relay.features.questions.ways import Option
from relay.runtime import Runtime
from relay.sync import peers
from relay.sync.peers import Peer
from relay.system import runner
from relay.tasks import Task
from relay.telegram.post import Place
from relay.telegram.post_queue import Posted

# Nothing announces that an asker was killed, so this is how often the locks are looked at.
LOOK_SECONDS = 0.5
# Questions move only once their bot has gone unheard for this long, and not after a short sleep.
LAPSE_SECONDS = 20.0


async def keep(rt: Runtime) -> None:
    keeper = _Keeper(rt)
    with rt.db.signal("questions", HOLDS_TABLE) as changed:
        while True:
            await changed.wait(LOOK_SECONDS if await runner.run(keeper.look) else None)


TASKS: tuple[Task, ...] = (Task("questions", keep),)


def asking_device(rt: Runtime, order: str | None, preferred: str | None = None) -> str:
    """Return the `preferred` device if it listens, or else where this order's question would go."""
    here, options = rt.settings.require_device(), _own_options(rt) + _peer_options(_awake_peers(rt))
    ranked = ways.ranked(_home_first(rt, options, placement.home(rt, order)))
    devices = [ways.peer_of(option.way) or here for option in ranked]
    return preferred if preferred and preferred in devices else next(iter(devices), here)


def private_place(
    rt: Runtime, order: str | None, cause: Posted | None = None
) -> tuple[Place, int | None, bool]:
    """Return where this device posts what no group may see, and the message to reply to.

    That is the owner's order, or else the `cause`. The flag says whether a tap there is heard.
    """
    heard = [placement.place_of(option.way) for option in ways.ranked(_own_options(rt))]
    typed = placement.typed_in_chat(rt, order) or cause
    if typed and Place(typed.place.bot) in heard:
        if int(typed.place.chat) > 0:
            return typed.place, typed.number, True
        return Place(typed.place.bot), None, True
    return next(iter(heard), Place()), None, bool(heard)


class _Keeper:
    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        # Since when each open question has been shown nowhere, or where no tap would be heard.
        self._adrift: dict[str, float] = {}

    def look(self) -> bool:
        """Do what is due, and return whether anything is left that time alone can change."""
        rt, now = self._rt, time.monotonic()
        held_orders.look(rt)
        records = lifecycle.still_open(rt)
        here, awake = (_own_options(rt), _awake_peers(rt)) if records else ([], [])
        elsewhere = _peer_options(awake)
        earlier, self._adrift = defaultdict(lambda: now, self._adrift), {}
        for record in (each for each in records if each.way != ways.LISTED):
            options = here if record.origin else here + elsewhere
            if record.way not in [option.way for option in options]:
                self._adrift[record.id] = earlier[record.id]
            home = placement.home(rt, record.question.order)
            if not (record.origin and ways.peer_of(home)):  # A copy is never passed on.
                options = _home_first(rt, options, home)
            way = self._best(record, options, now - self._adrift.get(record.id, now))
            if way != record.way:
                self._move(record, way)
            elif not record.origin:
                self._list(record, awake)
        return bool(records)

    def _best(self, record: QuestionRecord, options: list[Option], adrift: float) -> str | None:
        is_patient, homes = adrift < PATIENCE_SECONDS, [o.way for o in options if o.is_home]
        if record.way is None:
            return ways.choose(options, record.tried, patient=is_patient)
        if record.way == ways.PLAIN:
            best = ways.choose(options, record.tried, patient=is_patient and bool(homes))
            return best or ways.PLAIN
        is_untaken = record.take_by is not None and self._rt.now() > record.take_by
        lapse = PATIENCE_SECONDS if record.way in homes else LAPSE_SECONDS
        return None if is_untaken or adrift > lapse else record.way

    def _move(self, record: QuestionRecord, way: str | None) -> None:
        rt = self._rt
        with rt.db.transaction():
            if store.get(rt, record.id) == record:  # If it has changed, the next pass decides.
                left = placement.leave(rt, record)
                if way is not None:
                    placement.show(rt, left, way)

    def _list(self, record: QuestionRecord, awake: list[Peer]) -> None:
        """Send each awake peer a copy, since the owner may be looking at any device's page."""
        rt = self._rt
        if missing := [peer.name for peer in awake if peer.name not in record.holders]:
            with rt.db.transaction():
                if store.get(rt, record.id) == record:
                    placement.list_on(rt, record, missing)


def _home_first(rt: Runtime, options: list[Option], home: str | None) -> list[Option]:
    """The order's device is offered the question even while its daemon restarts."""
    marked = [option._replace(is_home=option.way == home) for option in options]
    if home and (name := ways.peer_of(home)) and not any(option.is_home for option in marked):
        peer, now = peers.load(rt.db, name), rt.now()
        if peer.is_awake(now) or (peer.presence and now - peer.presence.at < PATIENCE_SECONDS):
            marked.append(Option(home, is_chat_bot=False, is_home=True))
    return marked


def _own_options(rt: Runtime) -> list[Option]:
    states = {
        way: listening.state(rt, placement.place_of(way).bot) for way in (ways.CHAT, ways.OWN)
    }
    return [
        Option(way, is_chat_bot=way == ways.CHAT, is_ready=state == "listening")
        for way, state in states.items()
        if state != "off"
    ]


def _awake_peers(rt: Runtime) -> list[Peer]:
    known = (peers.load(rt.db, device.name) for device in rt.settings.table)
    return [peer for peer in known if peer.is_awake(rt.now())]


def _peer_options(awake: list[Peer]) -> list[Option]:
    return [
        Option(ways.through(peer.name), is_chat_bot=seen.chat_bot)
        for peer in awake
        if (seen := peer.presence) and (seen.chat_bot or seen.listens)
    ]
