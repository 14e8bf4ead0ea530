"""Balances, corrections, transfers, voids and kills, in an order that a seed decides."""

import random
import signal
from datetime import date, timedelta

import pytest

from relay.features.finance import history, store
from relay.features.finance.local_ledger import LocalLedger
from tests.crashing import Fuse
from tests.features.finance.samples import MINE, OPENING, THEIRS, drop, payload, process

ASSETS = {"self": MINE, "partner": THEIRS}
BANK, DEBT = "은행", "대출"
DAYS = [date(2025, month, day) for month in (3, 4, 5) for day in (1, 10)]
ALIGNED_UNDER, REJECTED_OVER = 10_000, 100_000_000


class Household:
    """Does things to the books, and keeps its own account of what must then be true."""

    def __init__(self, machine, seed):
        self.machine, self.random, self.fuse = machine, random.Random(seed), Fuse(machine)
        self.db, self.kills = machine.rt.db, 0
        self.ledger = LocalLedger(self.db, machine.rt.settings.ledger)
        machine.ok("ledger", "open", BANK, 0, "--date", "2025-01-01")
        machine.ok("ledger", "open", DEBT, 0, "--liability", "--date", "2025-01-01")
        # The last figure that was applied for a day and an asset, and the moves that stand, by id.
        self.applied, self.moves = {}, {}

    def run(self, *arguments, steps):
        """Run a command, and now and then kill it just before or after one of its commits."""
        if self.random.random() > 0.3:
            return self.machine.run(*arguments)
        self.fuse.light(self.random.randint(1, steps))
        self.kills += self.machine.fork(*arguments).wait() == -signal.SIGKILL
        return None

    def send_balance(self, step):
        day, totals = self.random.choice(DAYS), {}
        for owner in self.random.sample(list(ASSETS), self.random.randint(1, 2)):
            book = self.ledger.balance(ASSETS[owner], day)
            reach = self.random.choice([2 * ALIGNED_UNDER, 9_000_000, 9_000_000, 2 * REJECTED_OVER])
            totals[owner] = total = max(0, book + self.random.randint(-reach, reach))
            if abs(total - book) <= REJECTED_OVER:
                self.applied[day, ASSETS[owner]] = total
        drop(self.machine, f"balance{step}", payload(str(day), **totals))
        self.run("inbox", "process", "budget", steps=4)
        self.machine.run("inbox", "process", "budget")

    def move(self, step):
        source, target = self.random.sample([MINE, THEIRS, BANK, DEBT, None], 2)
        amount = self.random.choice([7, 2_000_000, 2 * REJECTED_OVER])
        day = self.random.choice(DAYS) + timedelta(days=self.random.randint(-1, 1))
        words = ("move", amount, "--from", source, "--to", target)
        if source is None or target is None:
            words = ("expense" if source else "income", source or target, amount)
        done = self.run("ledger", *words, "--date", day, "--memo", f"step {step}", steps=2)
        made = [entry.id for entry in store.entries(self.db) if entry.memo == f"step {step}"]
        assert len(made) == 1 or (done is None and not made)
        self.moves |= dict.fromkeys(made, (source, target, amount))

    def void(self, step):
        if self.moves:
            number = self.random.choice(list(self.moves))
            done = self.run("ledger", "void", number, steps=2)
            if done or store.entry(self.db, number).voided_by:
                del self.moves[number]

    def moved_into(self, name):
        moves = self.moves.values()
        return sum(amount * ((to == name) - (source == name)) for source, to, amount in moves)

    def check(self):
        for (day, asset), figure in self.applied.items():
            assert abs(self.ledger.balance(asset, day) - figure) < ALIGNED_UNDER
        accounts, entries = store.accounts(self.db), store.entries(self.db)
        for name, account in accounts.items():
            sides = (
                entry.amount * ((entry.debit == name) - (entry.credit == name)) for entry in entries
            )
            assert account.net == sum(sides)
        assert sum(account.net for account in accounts.values()) == 0
        assert (accounts[BANK].net, accounts[DEBT].net) == (
            self.moved_into(BANK),
            self.moved_into(DEBT),
        )
        months = history.months(self.db, "local")
        assert months[-1].net_worth == self.ledger.sheet(date.max).net_worth
        assert sum(m.moved_in for m in months) == sum(OPENING.values()) - self.moved_into(None)


@pytest.mark.parametrize("seed", range(3))
def test_the_books_balance_and_each_settled_day_shows_its_last_figure(budget, seed):
    household = Household(budget, seed)
    actions = [household.send_balance, household.move, household.void]
    for step in range(30):
        household.random.choices(actions, (3, 2, 1))[0](step)
        household.check()
    assert household.kills
    assert process(budget) == []
