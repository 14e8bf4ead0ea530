"""A real daemon, and files that appear while it runs."""

import os
import shutil

import pytest

from relay.sandbox.machine import eventually
from relay.system.health import ask_health
from tests.features.inbox.samples import add_topic, drop, envelope, folder, names, note

GATED = "echo $$ > ~/pid.new; mv ~/pid.new ~/pid; until [ -e ~/open ]; do sleep 0.02; done"


def health(machine):
    """The watcher's entry in the daemon's health, once it has one."""
    return ask_health(machine.paths.state).parts.get("inbox")


def start(machine):
    machine.start()
    eventually(lambda: health(machine))


def test_files_are_checked_and_handled_as_they_come(macmini, telegram):
    add_topic(macmini, "cat >> ~/handled")
    drop(macmini, "before.json", note("before"))
    start(macmini)
    assert names(macmini, "processed") == ["before.json"]
    drop(macmini, "review.json", envelope("review"))
    drop(macmini, "after.json", note("after"))
    drop(macmini, "odd.json", envelope("odd", topic="weather"))
    [alert] = eventually(lambda: telegram.lines("macmini"))
    assert "'weather' is not registered" in alert
    eventually(lambda: names(macmini, "incoming") == ["review.json"])
    assert (macmini.home / "handled").read_text().count("message_id") == 2


@pytest.mark.parametrize("removed", ["cody", "cody/inbox/incoming"])
def test_an_inbox_that_is_new_or_made_again_is_watched(macmini, removed):
    add_topic(macmini, "true")
    start(macmini)
    for number in range(4):
        # The pass that a new folder sets off finds its first file, and only a watch the second.
        if number == 2:
            shutil.rmtree(macmini.paths.state / "agents" / removed)
        name = drop(macmini, f"{number}.json", note(f"n{number}")).name
        eventually(lambda name=name: name in names(macmini, "processed"))


def test_a_file_that_is_never_finished_fails_with_no_further_change(macmini):
    start(macmini)
    drop(macmini, "half.json", b'{"message_id": "ha', seconds=0)
    eventually(lambda: "half.json" in names(macmini, "failed"))


def test_mending_a_topic_file_releases_the_envelopes_that_waited(macmini):
    add_topic(macmini, "true", "retension_days = 3")
    drop(macmini, "one.json", note())
    start(macmini)
    eventually(lambda: "retension_days" in str(health(macmini)))
    add_topic(macmini, "true")
    eventually(lambda: names(macmini, "processed") == ["one.json"])


def test_nothing_moves_under_the_users_own_root_until_it_is_watched(macmini):
    root = f'[inbox]\nroot = "{macmini.paths.state / "agents"}"\n'
    macmini.configure(root)
    drop(macmini, "bad.json", b"?")
    start(macmini)
    assert "inbox.watch is off" in str(health(macmini))
    assert names(macmini, "incoming") == ["bad.json"]
    macmini.configure(root + "watch = true")
    eventually(lambda: "bad.json" in names(macmini, "failed"))


def start_gated_handler(machine):
    add_topic(machine, GATED)
    drop(machine, "one.json", note())
    machine.start()
    eventually((machine.home / "pid").exists)
    return int((machine.home / "pid").read_text())


def test_a_handler_outlives_a_change_of_the_settings(macmini):
    start_gated_handler(macmini)
    macmini.configure("[inbox]\nwatch = false")
    eventually(lambda: "inbox.watch is off" in str(health(macmini)))
    (macmini.home / "open").touch()
    eventually(lambda: names(macmini, "processed") == ["one.json"])


def test_a_handler_ends_with_the_daemon_and_is_not_run_again(macmini):
    pid = start_gated_handler(macmini)
    assert macmini.stop() == 0
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    start(macmini)
    assert "cut short" in (folder(macmini, name="failed") / "one.error.txt").read_text()
