"""Giving the agents their orders, and reading what the stores say of each."""

import itertools
import json
import time
from collections import defaultdict
from contextlib import suppress

from relay.errors import StoreError
from tests.faults.agents import SCRIPTS, TRIED
from tests.faults.orders import ANSWERED, CANCELLED, End, Order

_OWNERS_SHARE = 0.4
_ROWS = """
    SELECT id, type, text, re, state || ' ' || detail AS status, recipient, taken_at, additions,
           stop_requested, iif(stage = 'asking', 'held', activity) AS activity
    FROM messages LEFT JOIN holds ON message_id = id WHERE text GLOB 'order-*'"""


class OrderBook(dict):
    """The orders, by their tags."""

    def __init__(self, world):
        super().__init__()
        self._world, self._dice = world, world.dice("orders")
        self._numbers, self._rows = itertools.count(1), {}
        self._scripts = itertools.cycle(self._dice.sample(SCRIPTS, len(SCRIPTS)))

    def all(self):
        return list(self.values())

    def draft(self, origin, destination, **facts):
        tag = f"order-{next(self._numbers)}"
        return Order(tag, origin, destination, text=f"{tag} please", **facts)

    def give(self):
        """Give an order to each agent that has fewer than two waiting."""
        waiting = [o.destination for o in self.all() if not (o.code or o.stints) and _is_live(o)]
        for device in self._world.upgraded:
            if waiting.count(device.name) < 2:
                self._give(self._dice.choice(self._world.upgraded), device.name)

    def _script(self):
        """What the run has yet to see comes first, unless a waiting order may bring it about."""
        waiting = [o.steps + ["stop"] * o.is_doomed for o in self.all() if o.steps and _is_live(o)]
        unseen = [s for what, s in TRIED.items() if s and not self._world.seen[what]]
        unseen = [steps for steps in unseen if [*steps] not in waiting]
        return self._dice.choice(unseen) if unseen else next(self._scripts)

    def _give(self, origin, destination):
        steps = self._script()
        by_owner = "addition" in steps or self._dice.random() < _OWNERS_SHARE
        facts = {"is_doomed": "stop" in steps, "by_owner": by_owner}
        facts["steps"] = [step for step in steps if step != "stop"]
        order = self.draft(origin.name, destination, **facts)
        if by_owner:
            while not self._world.owner.type(order):
                time.sleep(0.2)
            return
        self[order.tag] = order
        words = f"{origin.name}/lead", f"{destination}/api", "명령", order.text
        order.code = origin.call("send", "--queue", "--deadline", "365d", *words)[0].returncode

    def read_stores(self):
        """A store that cannot be read just now counts as it last was."""
        for device in self._world.upgraded:
            with suppress(StoreError):
                self._rows[device.name] = device.query(_ROWS)
        now, copies, threads = time.monotonic(), defaultdict(dict), defaultdict(list)
        for name, rows in self._rows.items():
            for row in rows:
                if row["type"] == "명령":
                    copies[row["text"]][name] = row
                else:
                    threads[row["re"]].append((name, row))
        unanswered = (
            r for each in copies.values() for r in each.values() if r["status"] != ANSWERED
        )
        kept = {text for row in unanswered for text in json.loads(row["additions"])}
        for order in self.all():
            order.is_kept = order.text in kept
            order.id = next((row["id"] for row in copies[order.text].values()), None)
            order.ends = {name: _end(row) for name, row in copies[order.text].items()}
            if order.statuses & {ANSWERED, CANCELLED}:
                order.closed_at = min(order.closed_at, now)
            order.thread, order.results = [], {}
            for name, row in threads[order.id]:
                if row["type"] == "결과":
                    order.results.setdefault(row["id"], []).append(name)
                elif name == order.origin:
                    order.thread.append(row["text"])


def _is_live(order):
    return not (order.heard or order.has_lapsed or CANCELLED in order.statuses)


def _end(row):
    flags = row["taken_at"] is not None, bool(row["stop_requested"])
    return End(row["status"], row["activity"], row["recipient"], *flags)
