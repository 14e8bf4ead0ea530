"""The database's files are moved, deleted, replaced or damaged."""

import os
import resource
import shutil
import subprocess
import sys
from contextlib import closing

import apsw
import pytest

from relay.errors import StoreError
from relay.store.custody import Displaced
from relay.store.database import Database


def fill(db, word, count=400):
    with db.transaction():
        for number in range(count):
            db.remember(f"{word} {number}", word * 50)


def beside(db, suffix):
    return db.path.with_name(db.path.name + suffix)


def elsewhere(*command):
    """Run in another process, since closing a file here would drop SQLite's locks on it."""
    subprocess.run(command, check=True)


@pytest.fixture
def backup(tmp_path):
    with closing(Database(tmp_path / "other/relay.db")) as other:
        fill(other, "backup", 100)
    return other.path


@pytest.mark.parametrize("suffix", ["-wal", "-shm"])
def test_what_a_deleted_wal_held_is_saved_and_nothing_more_is_stored(db, suffix):
    db.claim()
    db.remember("before", 1)
    beside(db, suffix).unlink()
    for use in (lambda: db.remember("after", 2), lambda: db.recall("before")):
        with pytest.raises(Displaced, match=f"relay.db{suffix} was moved, deleted or replaced"):
            use()
    db.close()
    with closing(Database(db.path)) as again:
        assert (again.recall("before"), again.recall("after")) == (1, None)


def test_a_database_that_is_moved_away_is_whole_where_it_went(db, tmp_path):
    db.claim()
    db.remember("before", 1)
    db.path.rename(tmp_path / "moved.db")
    with pytest.raises(Displaced):
        db.remember("after", 2)
    db.close()
    with closing(Database(tmp_path / "moved.db")) as moved, closing(Database(db.path)) as fresh:
        assert (moved.recall("before"), fresh.recall("before")) == (1, None)


@pytest.mark.parametrize("how", ["mv", "cp"])
def test_a_backup_put_in_its_place_is_not_spoiled_by_the_old_wal(db, backup, how):
    fill(db, "old")
    db.close()
    with closing(Database(db.path)) as daemons:
        daemons.claim()
        fill(daemons, "older", 50)
        elsewhere(how, backup, db.path)
        with pytest.raises(Displaced):
            daemons.remember("after", 2)
    with closing(Database(db.path)) as restored:
        restored.verify()
        assert restored.value("SELECT count(*) FROM facts") == 100


def test_a_checkpoint_by_another_program_is_no_cause_to_stop(db):
    db.claim()
    fill(db, "old")
    with closing(apsw.Connection(str(db.path))) as other:
        other.pragma("wal_checkpoint", "TRUNCATE")
    db.remember("after", 2)


def test_a_waiter_learns_that_its_database_is_gone(db):
    with db.signal("facts") as changed:
        shutil.rmtree(db.path.parent)
        assert changed.block(30)
    with pytest.raises(Displaced):
        db.recall("anything")


def test_the_daemon_leaves_one_whole_file_though_others_have_it_open(db, tmp_path):
    db.claim()
    with closing(Database(db.path)):
        db.remember("last", 1)
        db.close()
        elsewhere("cp", db.path, tmp_path / "copy.db")
    with closing(Database(tmp_path / "copy.db")) as copy:
        assert copy.recall("last") == 1


def test_a_vacuumed_copy_goes_back_to_wal_mode(db, tmp_path):
    with closing(apsw.Connection(str(db.path))) as source:
        source.execute("VACUUM INTO ?", (str(tmp_path / "copy.db"),))
    with closing(Database(tmp_path / "copy.db")) as copy:
        assert copy.value("PRAGMA journal_mode") == "wal"


def test_doctor_finds_one_damaged_page(macbook):
    fill(macbook.rt.db, "old")
    macbook.close()
    with macbook.paths.database.open("r+b") as file:
        file.seek(-4096, os.SEEK_END)
        file.write(b"\xff" * 4096)
    done = macbook.run("doctor")
    assert done.returncode == 1
    assert "Stop the daemon first" in done.stdout


def test_running_out_of_descriptors_is_named(db):
    usual = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, usual[1]))
    try:
        for use in (lambda: db.recall("anything"), lambda: Database(db.path)):
            with pytest.raises(StoreError, match="no file descriptors left"):
                use()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, usual)


_AS_A_USER = """
import os, sys, tempfile
from pathlib import Path
from relay.errors import StoreError
from relay.store.database import Database

with tempfile.TemporaryDirectory() as folder:
    Database(path := Path(folder, "relay.db")).close()
    for each in (path, path.parent):
        each.chmod(0o555)
    if is_root := os.geteuid() == 0:  # No mode stops root.
        os.seteuid(65534)
    try:
        Database(path).remember("a", 1)
    except StoreError as error:
        print(error)
    if is_root:
        os.seteuid(0)
"""


def test_a_read_only_folder_is_named():
    done = subprocess.run([sys.executable, "-c", _AS_A_USER], capture_output=True, text=True)
    assert "The folder is read-only for this process" in done.stdout, done.stderr
