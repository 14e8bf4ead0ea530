"""A state folder that the release wrote opens whole, and what was in flight goes on."""

import json
import shutil
from pathlib import Path

from relay.sandbox.machine import eventually
from relay.sandbox.telegram import Fault
from tests.release.story import REVIEW, SETTINGS, VIEWS, Story, leaves
from tests.release.web import ask

AGENTS = '[agents]\nfar = "macmini"\n'
MEMO = 'from = ["*"]\nto = ["*"]\n[versions.1]\nschema = "{}"\n'
CREATE = ("/api/notifications/create", {"title": "once", "push_channels": []})
KEYED = {"Idempotency-Key": "deploy-1"}


def shown(machine):
    """Return every value that the machine shows of its data, by the command and the key."""
    values = {}
    for view in VIEWS:
        printed = machine.ok(*view, "--json").replace(str(machine.home), "~")
        rows = [json.loads(line) for line in printed.split("\n") if line]
        assert rows, view
        values |= dict(leaves(rows, (view,)))
    return values


def upgrade(released, wsl):
    for folder in ("config", "state"):
        source, target = getattr(released.paths, folder), getattr(wsl.paths, folder)
        shutil.rmtree(target, ignore_errors=True)
        source.rename(target)
    wsl.port = released.port


def test_everything_is_kept_and_what_was_in_flight_arrives_once(
    released, wsl, macbook, macmini, telegram
):
    Story(released).tell()
    for machine in (released, macmini):
        (machine.paths.config / "topics").mkdir(exist_ok=True)
        (machine.paths.config / "topics/note.toml").write_text(MEMO)
        machine.configure(SETTINGS + AGENTS)
    released.launch()
    macbook.start()
    released.start()
    token = released.ok("web", "--token")
    created = eventually(lambda: ask(released, *CREATE, token=token, headers=KEYED))

    # Arriving: one 명령 that was taken and not answered, and one that nobody has taken.
    (macbook.home / "in.txt").write_text("inbound")
    begun = macbook.ok("send", "macbook", "wsl", "명령", "begun")
    untaken = macbook.ok("send", "--file", "in.txt", "macbook", "wsl", "명령", "untaken")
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
    queued = released.ok("send", "--queue", "wsl", "macbook", "알림", "unposted")
    before, books = shown(released), released.ok("ledger", "export")
    runs = {job["name"]: job["last_run"] for job in released.rows("jobs", "--json")}

    upgrade(released, wsl)
    after = shown(wsl)
    assert {key: after.get(key, "gone") for key in before} == before
    assert wsl.ok("ledger", "export") == books
    assert runs["hello"]
    assert (
        runs.items() <= {job["name"]: job["last_run"] for job in wsl.rows("jobs", "--json")}.items()
    )
    assert wsl.one("settle", "--json", "--no-send", "--as-of", "2025-07-01")
    assert wsl.ok("ledger", "export") == books

    telegram.heal()
    wsl.start()
    macmini.start()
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
