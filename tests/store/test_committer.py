import asyncio
import threading
import time
from contextlib import closing, contextmanager

import pytest

from relay.store.committer import Committer
from relay.store.database import Database

ALWAYS_QUICK = 3600


class Divider:
    """Stores each number, and notes the groups and the threads that it was called with."""

    def __init__(self, db, pause=0):
        self.db, self.pause, self.groups, self.on_loop = db, pause, [], []
        self._loop_thread = threading.get_ident()

    def __call__(self, numbers):
        self.groups.append(numbers)
        self.on_loop.append(threading.get_ident() == self._loop_thread)
        time.sleep(self.pause)
        for number in numbers:
            self.db.remember(f"n{number}", number)
        return [6 // number for number in numbers]


@contextmanager
def writing_in_a_thread(db):
    holding, done = threading.Event(), threading.Event()

    def hold():
        with db.transaction():
            holding.set()
            done.wait(20)

    thread = threading.Thread(target=hold)
    thread.start()
    holding.wait()
    yield
    done.set()
    thread.join()


async def test_items_that_come_together_share_a_commit(db):
    committer = Committer(db, write := Divider(db))
    assert await asyncio.gather(*map(committer.commit, (1, 2, 3))) == [6, 3, 2]
    assert write.groups == [[1, 2, 3]]


async def test_a_bad_item_is_undone_alone(db):
    commits = map(Committer(db, Divider(db)).commit, (1, 0, 2))
    first, bad, last = await asyncio.gather(*commits, return_exceptions=True)
    assert (first, type(bad), last) == (6, ZeroDivisionError, 3)
    assert [db.recall(f"n{number}") for number in (1, 0, 2)] == [1, None, 2]


@pytest.mark.parametrize(("quick", "on_loop"), [(ALWAYS_QUICK, True), (0.005, False)])
async def test_only_a_commit_that_follows_a_quick_one_runs_on_the_loop(db, quick, on_loop):
    committer = Committer(db, write := Divider(db, pause=0.006), quick)
    for number in (1, 2, 3):
        await committer.commit(number)
    assert write.on_loop == [False, on_loop, on_loop]


@pytest.mark.parametrize("same_connection", [True, False])
async def test_the_loop_never_waits_for_another_writer(db, same_connection):
    committer = Committer(db, write := Divider(db), ALWAYS_QUICK)
    await committer.commit(1)
    with closing(Database(db.path)) as other, writing_in_a_thread(db if same_connection else other):
        second = asyncio.create_task(committer.commit(2))
        await asyncio.sleep(0.1)
        assert not second.done()
    assert (await second, write.on_loop) == (3, [False, False])
