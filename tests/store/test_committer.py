import asyncio
import threading
from contextlib import closing, contextmanager

import pytest

from relay.store.committer import Committer
from relay.store.database import Database


class Divider:
    """Stores each number, and notes the groups and the threads that it was called with."""

    def __init__(self, db):
        self.db, self.groups, self.on_loop = db, [], []
        self._loop_thread = threading.get_ident()

    def __call__(self, numbers):
        self.groups.append(numbers)
        self.on_loop.append(threading.get_ident() == self._loop_thread)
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


@pytest.mark.parametrize("same_connection", [True, False])
async def test_no_commit_runs_on_the_loop_or_holds_it_up(db, same_connection):
    committer = Committer(db, write := Divider(db))
    await committer.commit(1)
    with closing(Database(db.path)) as other, writing_in_a_thread(db if same_connection else other):
        second = asyncio.create_task(committer.commit(2))
        await asyncio.sleep(0.1)
        assert not second.done()
    assert (await second, write.on_loop) == (3, [False, False])
