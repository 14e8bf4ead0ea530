"""An hour of busy agents in pretend time, through the real rules of cards and of the mailbox.

The owner's chat is on `home`. An agent there shows its steps at once. One on `away` sends them as
news, and both devices have only their mailboxes.
"""

import itertools
import random
from collections import defaultdict
from dataclasses import dataclass, field

from relay.features.agents.trail_news import BEAT_SECONDS, is_due
from relay.features.conversation.progress import pace
from relay.features.conversation.progress.card import QUICK_SECONDS
from relay.protocol.times import HOUR, MINUTE
from relay.sync.mailbox.state import Mailbox, MailboxRecord, Step, Version
from relay.sync.news import News, ParcelContent
from relay.telegram.limiter import new_budget

STEP_SECONDS, APPROVALS_AN_ORDER = 6, 1


@dataclass
class Tally:
    """The calls in each chat, and the delays in seconds, by where the agent works."""

    calls: dict = field(default_factory=lambda: defaultdict(list))
    early: dict = field(default_factory=lambda: defaultdict(list))
    late: dict = field(default_factory=lambda: defaultdict(list))
    results: list = field(default_factory=list)

    def busiest(self, chat):
        """Return the calls a minute in its busiest hour."""
        calls = self.calls[chat]
        return max(sum(at <= each < at + HOUR for each in calls) for at in calls) / 60


class _Device:
    def __init__(self, name, tally):
        self.calls, self.budget = tally.calls[name], new_budget()
        self.mailbox = Mailbox(MailboxRecord(message_id=1, pinned=True), 30)
        self.mailbox.check_at = float("inf")
        # By key, whether each envelope yields, its news key, and what it does on arrival.
        self.outbox, self.acks, self.published = {}, {}, None
        self._keys = itertools.count()

    def send(self, arrive=None, news_key=None):
        self.outbox = {k: v for k, v in self.outbox.items() if not news_key or v[0] != news_key}
        self.outbox[id(self), next(self._keys)] = news_key, arrive

    def write(self, now):
        yielding = [key for key, (news, _) in (self.outbox | self.acks).items() if news]
        news = News(frozenset(self.outbox), frozenset(self.acks), yielding=frozenset(yielding))
        wanted = {"peer": ParcelContent(news, "device")}
        if self.mailbox.next_step(wanted, (), now, now) is Step.WRITE:
            self.mailbox.writing(now, now)
            self.mailbox.wrote(Version(1, "", ""), wanted, now)
            self.budget.spend(now)
            self.calls.append(now)
            self.published = dict(self.outbox), set(self.acks)

    def read(self, peer, now):
        if peer.published:
            (offered, acks), peer.published = peer.published, None
            known, self.acks = self.acks, offered
            self.outbox = {key: each for key, each in self.outbox.items() if key not in acks}
            for key, (_, arrive) in offered.items():
                if arrive and key not in known:
                    arrive(now)


@dataclass
class _Order:
    where: str
    began: float
    ends: float
    # The times of the steps that its device has not told, and of those that its card lacks.
    untold: list = field(default_factory=list)
    unshown: list = field(default_factory=list)
    has_changed_state: bool = True
    drawn_at: float = 0

    def change(self, key, now):
        age, waited = now - self.began, now - self.drawn_at
        # The worst case for the budget: every change of state is a correction.
        is_of_state = self.has_changed_state
        return pace.Change(key, not self.drawn_at, is_of_state, age, waited, is_of_state)


def simulate(places, order_minutes, seed=1, seconds=2 * HOUR):
    """Each agent is given its next order as the last one ends. `places` says where each works."""
    chance, tally = random.Random(seed), Tally()
    home, away = _Device("home", tally), _Device("away", tally)
    first = [chance.uniform(0, order_minutes * MINUTE) for _ in places]
    working, cards = [_Order(where, 0, at) for where, at in zip(places, first, strict=True)], {}

    def turn(order, now, *, is_result=False):
        """How it stands has changed. A result or a question is urgent, and is answered."""

        def arrive(at):
            order.has_changed_state = True
            tally.results += [at - now] * is_result
            home.send()

        if order.where == "home":
            order.has_changed_state = True
        else:
            away.send(arrive)
        (away if order.where == "away" else home).send(news_key="roster")

    for now in range(int(seconds)):
        for number, order in enumerate(working):
            if now >= order.ends:
                turn(order, now, is_result=True)
                if not order.drawn_at:
                    cards.pop(id(order), None)
                length = chance.uniform(0.5, 1.5) * order_minutes * MINUTE
                working[number] = fresh = _Order(order.where, now, now + length)
                cards[id(fresh)] = fresh
                continue
            if chance.random() < APPROVALS_AN_ORDER / (order_minutes * MINUTE):
                turn(order, now)
            if chance.random() < 1 / STEP_SECONDS:
                (order.unshown if order.where == "home" else order.untold).append(now)
            if order.untold and now % BEAT_SECONDS == 0 and is_due(order.began, now):
                away.send(_telling(order, order.untold[-1]), news_key=number + 1)
        for writer, reader in ((home, away), (away, home)):
            reader.read(writer, now)
            writer.write(now)
        changes = [
            each.change(key, now)
            for key, each in cards.items()
            if (each.has_changed_state or each.unshown) and now - each.began >= QUICK_SECONDS
        ]
        for change in pace.choose(changes, home.budget, now):
            order = cards[change.key]
            home.calls.append(now)
            for at in order.unshown:
                delays = tally.early if at - order.began < MINUTE / 2 else tally.late
                delays[order.where].append(now - at)
            order.unshown, order.has_changed_state, order.drawn_at = [], False, now
    return tally


def _telling(order, until):
    def arrive(now):
        order.unshown += [at for at in order.untold if at <= until]
        order.untold = [at for at in order.untold if at > until]

    return arrive
