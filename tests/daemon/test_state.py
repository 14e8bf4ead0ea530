"""The state folder changes under a running daemon."""

import os
import resource
import shutil
import sys

import pytest

from relay.sandbox.machine import eventually

HARMS = {
    "database moved": lambda paths: paths.database.rename(paths.state.parent / "moved.db"),
    "WAL deleted": lambda paths: os.unlink(f"{paths.database}-wal"),
    "folder deleted": lambda paths: shutil.rmtree(paths.state, ignore_errors=True),
}


def test_a_daemon_that_loses_its_database_acknowledges_nothing_stops_and_says_why(macbook, wsl):
    macbook.start()
    for name, harm in HARMS.items():
        wsl.start()
        macbook.ok("send", "--confirm", 60, "macbook", "wsl", "알림", f"before: {name}")
        wsl.take()
        harm(wsl.paths)
        macbook.ok("send", "macbook", "wsl", "명령", name)
        assert wsl.daemon.wait() == 1
        assert "was moved, deleted or replaced" in wsl.daemon_output.read_text()
        assert "Traceback" not in wsl.daemon_output.read_text()
        wsl.daemon_output.unlink()
        wsl.daemon = None

        wsl.start()
        eventually(lambda name=name: f"[명령] {name}" in wsl.ok("recv", "--all"))


def test_a_command_waits_for_the_daemon_to_let_go_of_a_deleted_wal(wsl):
    wsl.start()
    wsl.ok("notify", "create", "--title", "kept")
    os.unlink(f"{wsl.paths.database}-wal")
    assert "kept" in wsl.ok("notify", "recent")


def test_after_a_clean_stop_there_is_one_file(wsl):
    wsl.start()
    wsl.ok("notify", "create", "--title", "kept")
    assert wsl.stop() == 0
    assert not any(wal.stat().st_size for wal in wsl.paths.state.glob("relay.db-wal"))


@pytest.mark.skipif(sys.platform != "linux", reason="it needs prlimit")
def test_a_daemon_with_no_descriptors_left_stops_cleanly(wsl, telegram):
    wsl.start()
    eventually(lambda: telegram.pinned("wsl"))
    resource.prlimit(wsl.daemon.pid, resource.RLIMIT_NOFILE, (0, 0))
    wsl.ok("send", "--queue", "wsl", "macbook", "알림", "x")
    assert wsl.stop() == 0
    assert "Traceback" not in wsl.daemon_output.read_text()
    assert "free space" not in wsl.daemon_output.read_text()
