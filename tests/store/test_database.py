import threading
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from relay.errors import StoreError
from relay.store import schema
from relay.store.database import Database
from relay.store.locks import FileLock, is_held, prune_locks


def test_state_is_private_versioned_and_synced(db):
    assert [path.stat().st_mode & 0o777 for path in (db.path.parent, db.path)] == [0o700, 0o600]
    with db.transaction(synced=False):
        assert db.value("PRAGMA synchronous") == 1
    with db.transaction():
        pragmas = [db.value(f"PRAGMA {name}") for name in ("user_version", "journal_mode")]
        assert [*pragmas, db.value("PRAGMA synchronous")] == [schema.VERSION, "wal", 2]


@pytest.mark.parametrize("version", [*schema.MIGRATIONS][:-1])
def test_an_older_database_is_migrated_whole(db, tmp_path, version):
    with closing(apsw.Connection(str(tmp_path / "old.db"))) as old:
        for number, path in schema.MIGRATIONS.items():
            if number <= version:
                old.execute(path.read_text()).fetchall()
        old.execute(f"INSERT INTO facts VALUES ('kept', '7'); PRAGMA user_version = {version}")
    with closing(Database(tmp_path / "old.db")) as migrated:
        layout = "SELECT name, sql FROM sqlite_schema ORDER BY name"
        assert (migrated.all(layout), migrated.recall("kept")) == (db.all(layout), 7)


def test_a_newer_database_is_refused_and_left_as_it_is(tmp_path):
    path = tmp_path / "new.db"
    with closing(apsw.Connection(str(path))) as newer:
        newer.pragma("user_version", schema.VERSION + 1)
    before = path.read_bytes()
    with pytest.raises(StoreError, match=r"newer relay.*Upgrade"):
        Database(path)
    assert path.read_bytes() == before


def test_a_damaged_database_is_explained(tmp_path):
    (tmp_path / "bad.db").write_bytes(b"not SQLite" * 500)
    with pytest.raises(StoreError, match="Stop the daemon first"):
        Database(tmp_path / "bad.db")


def test_a_windows_drive_is_refused_before_anything_is_made():
    folder = Path("/mnt/c/relay-never-made")
    with pytest.raises(StoreError, match="Windows drive"):
        Database(folder / "relay.db")
    assert not folder.exists()


def test_a_failed_transaction_leaves_nothing_and_runs_nothing(db):
    ran = []

    def write():
        with db.transaction():
            db.remember("half", 1)
            db.after_commit("key", lambda: ran.append(1))
            raise KeyError

    with pytest.raises(KeyError):
        write()
    db.remember("later", 2)
    assert (db.recall("half"), ran) == (None, [])


def test_a_commit_on_another_connection_wakes_a_waiter(db):
    with db.signal("facts") as changed, closing(Database(db.path)) as other:
        other.remember("news", 1)
        assert changed.block(30)


def test_a_commit_elsewhere_wakes_only_the_waiters_that_it_concerns(db):
    with db.signal("a") as a, db.signal("b") as b, closing(Database(db.path)) as other:
        for writer in (other, db, other):
            with writer.transaction():
                writer.remember("news", 1)
                writer.touch("a")
            assert a.block(30)
        assert not b.block(0.1)


def test_a_writer_that_lists_no_keys_wakes_everyone(db):
    with db.signal("a") as changed, closing(apsw.Connection(str(db.path))) as released:
        released.execute("INSERT INTO facts VALUES ('news', '1')")
        assert changed.block(30)


def test_the_list_of_commits_stays_short(db):
    for _ in range(4500):
        db.touch("a")
    assert db.value("SELECT count(*) FROM commits") < 4400


def test_a_lock_admits_one_at_a_time_though_its_file_comes_and_goes(tmp_path):
    counter = tmp_path / "counter"
    counter.write_text("0")

    def count():
        for _ in range(50):
            with FileLock(tmp_path / "lock"):
                counter.write_text(str(int(counter.read_text()) + 1))

    threads = [threading.Thread(target=count) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert counter.read_text() == "400"


def test_pruning_spares_a_held_lock(tmp_path):
    (tmp_path / "stale").touch()
    with FileLock(tmp_path / "held"):
        prune_locks(tmp_path)
        assert [path.name for path in tmp_path.iterdir()] == ["held"]
        assert is_held(tmp_path / "held")
