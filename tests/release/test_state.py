"""A state folder that the release wrote opens whole, and what was in flight goes on."""

import json
import os
import shutil
from pathlib import Path

import pytest

from relay.sandbox.machine import Machine, eventually
from relay.sandbox.telegram import Fault
from tests.features.agents.standin import StandIn, wait_for_activity
from tests.release.released import FIRST_RELEASE, RELEASE
from tests.release.story import LATER_VIEWS, REVIEW, SETTINGS, VIEWS, Story, leaves
from tests.release.web import ask

AGENTS = '[agents]\nfar = "macmini"\n'
MEMO = 'from = ["*"]\nto = ["*"]\n[versions.1]\nschema = "{}"\n'
CREATE = ("/api/notifications/create", {"title": "once", "push_channels": []})
KEYED = {"Idempotency-Key": "deploy-1"}


def shown(machine, views):
    """Return every value that the machine shows of its data, by the command and the key."""
    values = {}
    for view in views:
        printed = machine.ok(*view, "--json").replace(str(machine.home), "~")
        rows = [json.loads(line) for line in printed.split("\n") if line]
        assert rows, view
        values |= dict(leaves(rows, (view,)))
    return values


def upgrade(released, machine):
    for folder in ("config", "state"):
        source, target = getattr(released.paths, folder), getattr(machine.paths, folder)
        shutil.rmtree(target, ignore_errors=True)
        source.rename(target)
    machine.port = released.port


@pytest.mark.parametrize("commit", [RELEASE, FIRST_RELEASE], ids=lambda commit: commit[:7])
def test_everything_is_kept_and_what_was_in_flight_arrives_once(
    commit, release, wsl, macbook, macmini, telegram
):
    released, peer = release("wsl", commit), release("macbook", commit)
    Story(released).tell()
    for machine in (released, macmini):
        (machine.paths.config / "topics").mkdir(exist_ok=True)
        (machine.paths.config / "topics/note.toml").write_text(MEMO)
        machine.configure(SETTINGS + AGENTS)
    released.launch()
    peer.start()
    released.start()
    token = released.ok("web", "--token")
    created = eventually(lambda: ask(released, *CREATE, token=token, headers=KEYED))
    eventually(lambda: telegram.pinned("wsl") and telegram.pinned("macbook"))

    # Arriving: one 명령 that was taken and not answered, and one that nobody has taken.
    (peer.home / "in.txt").write_text("inbound")
    begun = peer.ok("send", "macbook", "wsl", "명령", "begun")
    untaken = peer.ok("send", "--file", "in.txt", "macbook", "wsl", "명령", "untaken")
    assert released.take()["id"] == begun
    assert released.one("recv", "--peek", "--json", "--wait", 60)["id"] == untaken
    # Leaving: for a device that is asleep, and for a Telegram that takes no posts.
    leaving = released.ok("send", "--file", "표.txt", "wsl", "macmini", "명령", "leaving")
    note = released.ok("inbox", "send", "main", "far", "note", "-", stdin=REVIEW)
    telegram.fail(Fault.flood(1), "sendMessage")
    telegram.say("wsl", "/status")
    telegram.say("wsl", "typed on the phone")
    eventually(lambda: "typed on the phone" in released.ok("history"))
    released.ok("notify", "create", "--title", "unpushed", "--push-channel", "telegram:private")
    released.kill()
    peer.kill()
    queued = released.ok("send", "--queue", "wsl", "macbook", "알림", "unposted")
    before, books = shown(released, VIEWS), released.ok("ledger", "export")
    runs = {job["name"]: job["last_run"] for job in released.rows("jobs", "--json")}

    upgrade(released, wsl)
    upgrade(peer, macbook)
    after = shown(wsl, VIEWS)
    assert {key: after.get(key, "gone") for key in before} == before
    assert wsl.ok("ledger", "export") == books
    assert runs["hello"]
    assert (
        runs.items() <= {job["name"]: job["last_run"] for job in wsl.rows("jobs", "--json")}.items()
    )
    assert wsl.one("settle", "--json", "--no-send", "--as-of", "2025-07-01")
    assert wsl.ok("ledger", "export") == books

    telegram.heal()
    for machine in (wsl, macbook, macmini):
        machine.start()
    assert eventually(lambda: ask(wsl, *CREATE, token=token, headers=KEYED)) == created
    waiting = [wsl.take(), wsl.take()]
    assert [message["text"] for message in waiting] == ["untaken", "typed on the phone"]
    assert Path(waiting[0]["files"][0]).read_text() == "inbound"
    assert macbook.take()["id"] == queued
    arrived = macmini.take()
    assert (arrived["id"], Path(arrived["files"][0]).read_text()) == (leaving, "attached")
    eventually((macmini.paths.state / f"agents/far/inbox/incoming/{note}.json").exists)
    wsl.ok("reply", begun, "finished")
    assert macbook.ok("wait", begun, "--wait", 60) == "finished"
    for chat, words in (("wsl", "unpushed"), ("wsl", "macmini"), ("macbook", "unposted")):
        found = eventually(
            lambda c=chat, w=words: [line for line in telegram.lines(c) if w in line]
        )
        assert len(found) == 1
    assert wsl.rows("recv", "--all", "--json") == []
    assert len(telegram.documents("wsl")) == 3  # Two attachments, and still one mailbox.


def test_a_backup_and_a_state_folder_keep_mutes_checks_books_and_the_pause(released, wsl):
    Story(released).tell().go_on()
    released.ok("pause")
    released.ok("backup", "--secrets", "last.tar.gz")
    views = (*VIEWS[2:], *LATER_VIEWS, ("history", "--state", "COMPLETED"))
    before = shown(released, views)

    def check():
        after = shown(wsl, views)
        assert {key: after.get(key, "gone") for key in before} == before
        assert wsl.one("status", "--json")["paused"]

    wsl.ok("restore", released.home / "last.tar.gz")
    check()
    upgrade(released, wsl)
    check()


def test_an_agent_keeps_its_name_and_its_orders(released, wsl):
    (folder := released.home / "api").mkdir()
    released.env |= {"CLAUDE_PID": str(os.getpid())}
    event = {"hook_event_name": "SessionStart", "session_id": "s1", "cwd": str(folder)}
    Machine.run(released, "hook", "claude", "SessionStart", stdin=json.dumps(event))
    begun, waiting = (released.ok("send", "wsl", "wsl/api", "명령", text) for text in "ab")
    assert released.one("recv", "--as", "api", "--json")["id"] == begun

    upgrade(released, wsl)
    [agent] = wsl.rows("agents", "--json")
    assert (agent["address"], agent["engine"]) == ("wsl/api", "claude")
    assert [each["id"] for each in wsl.rows("recv", "--as", "api", "--all", "--json")] == [waiting]
    wsl.ok("reply", begun, "finished")
    assert wsl.ok("wait", begun) == "finished"


def test_orders_that_an_agent_had_become_runs_and_are_not_begun_again(released, wsl):
    def fire(name, **fields):
        event = {"hook_event_name": name, "session_id": api.conversation, "cwd": str(api.folder)}
        Machine.run(released, "hook", "claude", name, stdin=json.dumps(event | fields))

    api = StandIn(wsl, "api")
    released.env |= api.variables
    fire("SessionStart")
    del released.env["CLAUDE_PID"]
    begun, offered, waiting = (
        released.ok("send", "wsl", "wsl/api", "명령", text) for text in "abc"
    )
    fire("UserPromptSubmit", prompt=f"relay message {begun}, from wsl")
    fire("Stop", background_tasks=["build"])
    released.start()  # It offers the second, which may or may not have reached the model.
    eventually(lambda: "no inbox socket" in released.ok("status"))
    released.kill()
    released.ok("agent", "install", "claude")

    upgrade(released, wsl)
    assert "Run `relay agent install`" in wsl.ok("status")
    wsl.start()
    try:
        assert f"{begun}, an order that you were given" in api.join().begin()
        assert wait_for_activity(wsl, offered, "stalled")
        api.ok("reply", begun, "finished")
        api.end()
        assert waiting in api.begin()
        api.ok("reply", offered, "finished")
        for order in (begun, offered):
            assert wsl.ok("wait", order) == "finished"
    finally:
        api.kill()
