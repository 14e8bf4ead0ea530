"""The daemon's task that makes the board a queue: it gives ready items to agents, and reports.

Each look works everything out afresh from the files and the store, under the board's lock.
"""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from relay.errors import RelayError
from relay.features.board import assignments, digest, requests, store
from relay.features.board.assignments import Assignments
from relay.features.board.folder import Board, Damaged, opened
from relay.features.board.items import Item, ItemState
from relay.features.board.matching import Candidate, Opening, match
from relay.features.board.settings import is_kept_here, own_folder
from relay.features.board.staff import FRESH_SECONDS, Staff
from relay.features.messages import api as messages
from relay.protocol.addresses import Address
from relay.protocol.devices import fold
from relay.runtime import Runtime
from relay.system import runner
from relay.tasks import Task

# memorybox and editors tell nobody of their changes, so the folders' times are polled.
POLL_SECONDS = 2.0
# A lead posts its items one by one, and the digest must not come between two of them.
SETTLE_SECONDS = 3.0
_REST_SECONDS = 0.2


async def run(rt: Runtime) -> None:
    feeder, asking = Feeder(rt), dict[str, asyncio.Task[None]]()
    with rt.db.signal(store.CHANGED, "agents", "rosters", messages.OF_AGENTS) as changed:
        async with asyncio.TaskGroup() as group:
            while True:
                for device in await runner.run(feeder.look):
                    if device not in asking or asking[device].done():
                        asking[device] = group.create_task(feeder.staff.ask(device))
                        asking[device].add_done_callback(lambda _: changed.set())
                await asyncio.sleep(_REST_SECONDS)
                while not await changed.wait(POLL_SECONDS if feeder.is_in_use else None):
                    if await runner.run(feeder.is_due):
                        break


class Feeder:
    def __init__(self, rt: Runtime, settle: float = SETTLE_SECONDS) -> None:
        self._rt, self._settle, self.staff = rt, settle, Staff(rt)
        self._own, self._is_kept = own_folder(rt), is_kept_here(rt)
        # Whether a change to the files could give it something to do.
        self.is_in_use = False
        self._seen: list[int] = []
        self._next_look = 0.0
        self._at_rest_since: dict[Path, float] = {}

    def is_due(self) -> bool:
        return time.monotonic() > self._next_look or self._stamps() != self._seen

    def look(self) -> set[str]:
        """Do all that can be done now, and return the devices to ask before more can."""
        rt, confirmed = self._rt, self.staff.take_confirmed()
        self._seen, self._next_look = self._stamps(), time.monotonic() + FRESH_SECONDS
        assignments.take_mail(rt)
        self.is_in_use = self._has_a_queue()
        if not self.is_in_use:
            return set()
        with ExitStack() as locks:
            boards = [Assignments(rt, each, store.load(rt, each)) for each in self._open(locks)]
            orders = [each.follow() for each in boards]
            holders = {
                order.target: digest.why_stuck(rt, self.staff, order) is not None
                for live in orders
                for order in live.values()
            }
            agents, to_ask = self.staff.candidates(holders), set()
            for given, live in zip(boards, orders, strict=True):
                if not messages.is_paused(rt):
                    to_ask |= self._feed(given, live, agents, holders, confirmed)
        return to_ask

    def _has_a_queue(self) -> bool:
        """A board that is only worked by hand is left alone, and not even locked."""
        rt, unlocked = self._rt, Board(self._own, _ignore)
        if store.requests(rt) or store.folders(rt) or store.load(rt, unlocked).told:
            return True
        with suppress(OSError):
            if unlocked.has_addressed_items():
                return True
        return self._is_kept and bool(self.staff.candidates({}))

    def _roots(self) -> list[Path]:
        return list(dict.fromkeys([self._own, *store.folders(self._rt)]))

    def _stamps(self) -> list[int]:
        found = []
        for folder in (root / state for root in self._roots() for state in ItemState):
            with suppress(OSError):
                found.append(folder.stat().st_mtime_ns)
        return found

    def _open(self, locks: ExitStack) -> Iterator[Board]:
        rt, asked = self._rt, store.requests(self._rt)
        if asked or self._own.is_dir():
            board = locks.enter_context(opened(self._own, _ignore, writing=True))
            for request_id, request in asked.items():
                requests.post(rt, board, request_id, request)
            yield board
        for root in self._roots()[1:]:
            if not root.is_dir():
                store.watch(rt, root, undo=True)
                continue
            with suppress(RelayError):  # Its own commands say what is wrong with it.
                yield locks.enter_context(opened(root, _ignore, writing=True))

    def _feed(
        self,
        given: Assignments,
        live: dict[str, messages.Message],
        agents: Sequence[Candidate],
        holders: dict[Address, bool],
        confirmed: set[str],
    ) -> set[str]:
        rt, board = self._rt, given.board
        waiting = {item.id: item for item in self._waiting(given) if item.id not in live}
        # Each unfinished item of the queue, with why it cannot run, or None if it can.
        reasons = {key: digest.why_stuck(rt, self.staff, order) for key, order in live.items()}
        openings = []
        for item in waiting.values():
            if blockers := board.blockers(item):
                reasons[item.id] = digest.why_blocked(rt, board, next(iter(blockers)))
                continue
            openings.append(opening := _opening(given, item))
            if opening.to is None:
                reasons[item.id] = digest.why_unmatched(rt, opening, agents)
            elif holders.get(opening.to):
                reasons[item.id] = rt.tr("It waits behind the item of {agent}.", agent=opening.to)
            else:
                reasons[item.id] = None

        to_ask = set()
        for item_id, agent in match(openings, agents, holders).items():
            if waiting[item_id].is_addressed or agent.device in confirmed:
                given.give(waiting[item_id], agent)
                holders[agent] = False
            else:
                to_ask.add(agent.device)
        if None in reasons.values():
            self._at_rest_since.pop(board.root, None)
        else:
            self._report(given, {key: why for key, why in reasons.items() if why})
        return to_ask

    def _waiting(self, given: Assignments) -> Iterator[Item]:
        """Yield the open items that are this device's to give, oldest first."""
        board = given.board
        is_the_queue = self._is_kept and board.root == self._own
        for item in sorted(board.items(ItemState.OPEN), key=lambda each: each.age_order):
            if item.is_addressed:
                # Other devices may see the same folder. Version 0.1.0 noted no poster.
                is_ours = item.id in given.record.posters or (item["order"] and not item["holder"])
                is_known = assignments.address_in(self._rt, item, "to") is not None
                is_queued = is_known and bool(is_the_queue or is_ours)
            else:
                is_queued = is_the_queue and item.is_for_a_role
            if is_queued and len(board.copies(item.id)) == 1:
                yield item

    def _report(self, given: Assignments, reasons: dict[str, str]) -> None:
        """Nothing can run. Post the digest, if an item that was given has news."""
        rt, board, record = self._rt, given.board, given.record
        items = _find(board, [*dict.fromkeys([*record.told, *reasons])])
        entries = {item.id: digest.entry(rt, item, reasons) for item in items}
        if any(entries.get(key, said) != said for key, said in record.told.items()):
            due = self._at_rest_since.setdefault(board.root, time.monotonic()) + self._settle
            if time.monotonic() < due:
                self._next_look = min(self._next_look, due)
                return
            del self._at_rest_since[board.root]
            held = (item.id for item in items if item.id in reasons and item.id in record.told)
            record.told = {key: entries[key] for key in held}
            with rt.db.transaction():
                heading = rt.tr("The queue has nothing left that can run.")
                digest.post(rt, heading, [*entries.values()])
                store.save(rt, board, record)
        if board.root in store.folders(rt) and not board.has_addressed_items():
            store.watch(rt, board.root, undo=True)


def _opening(given: Assignments, item: Item) -> Opening:
    if item.is_addressed:
        return Opening(item.id, assignments.address_in(given.rt, item, "to"))
    authors = _authors(given, item) if item.is_review else set()
    return Opening(item.id, role=fold(item["role"]), engine=fold(item["agent"]), authors=authors)


def _authors(given: Assignments, review: Item) -> set[str]:
    """Return who did the items that a review follows. With none, it is of its poster's work."""
    reviewed = _find(given.board, [*review.depends, review["thread"]])
    authors = set()
    for item in (each for each in reviewed if not each.is_review):
        authors.add(item.holder)
        if order := assignments.order_of(given.rt, item):
            authors |= {run.address for run in order.earlier_runs}
    poster = given.record.posters.get(review.id)
    return authors or ({poster.origin} if poster else set())


def _find(board: Board, ids: Sequence[str]) -> list[Item]:
    found = []
    for item_id in ids:
        with suppress(Damaged):
            found.append(board.find_plain(item_id))
    return [item for item in found if item]


def _ignore(warning: str) -> None:
    """A damaged file is reported to whoever runs a command."""


TASKS: tuple[Task, ...] = (Task("board", run),)
