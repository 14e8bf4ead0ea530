"""A released daemon and a new one work together, since devices upgrade one at a time."""

from pathlib import Path

from relay.sandbox.machine import eventually
from tests.release.story import REVIEW

SETTINGS = '[notify]\nhome = "{home}"\n[agents]\ncody = "{home}"\n'


def order_and_answer(sender, receiver):
    for machine in (sender, receiver):
        (machine.home / "첨부.bin").write_bytes(machine.name.encode() + b"\0\xff")
    route = (sender.name, receiver.name)
    order = sender.ok("send", "--file", "첨부.bin", *route, "명령", "해 줘 🙏")
    taken = receiver.take()
    assert (taken["id"], taken["from"], taken["text"]) == (order, sender.name, "해 줘 🙏")
    assert Path(taken["files"][0]).read_bytes() == sender.name.encode() + b"\0\xff"
    eventually(lambda: sender.one("show", order, "--json")["detail"] == "taken")
    receiver.ok("reply", "--file", "첨부.bin", order, "했음")
    assert sender.one("wait", order, "--json", "--wait", 60)["result"]["text"] == "했음"
    assert sender.one("show", order, "--json")["state"] == "COMPLETED"


def cancel(sender, receiver):
    order = sender.one(
        "send", "--json", "--confirm", 60, sender.name, receiver.name, "명령", "말자"
    )["id"]
    sender.ok("cancel", order)
    for machine in (receiver, sender):
        eventually(lambda m=machine: m.one("show", order, "--json")["detail"] == "cancelled")


def leave_an_envelope(sender, receiver):
    review = sender.ok("inbox", "send", "main", "cody", "improvement_review", "-", stdin=REVIEW)
    eventually((receiver.paths.state / f"agents/cody/inbox/incoming/{review}.json").exists)
    assert "고침" in sender.ok("--on", receiver.name, "inbox", "show", "cody", review)


def call(sender, receiver):
    there = ("--on", receiver.name)
    assert sender.one(*there, "status", "--json")["device"] == receiver.name
    assert "해 줘" in sender.ok(*there, "history", "--search", "해 줘")
    assert "gc" in sender.ok(*there, "jobs")
    item = sender.ok(*there, "board", "post", "--title", "From afar", stdin="Do it.")
    assert receiver.one("board", "claim", item, "--by", "cody")["title"] == "From afar"
    sender.ok("notify", "create", "--title", f"from {sender.name}")
    eventually(lambda: f"from {sender.name}" in receiver.ok("notify", "recent"))
    assert f"from {sender.name}" in sender.ok("notify", "recent")


def test_messages_files_envelopes_and_calls_cross_both_ways(released, macbook):
    # Mailboxes are written a few seconds apart, so only the first round trip each way uses them.
    released.launch()
    macbook.start()
    released.start()
    pairs = ((macbook, released), (released, macbook))
    for sender, receiver in pairs:
        order_and_answer(sender, receiver)
    for sender, receiver in pairs:
        direct = f'[devices.{receiver.name}]\nurl = "{receiver.url}"\n'
        receiver.configure(SETTINGS.format(home=receiver.name))
        sender.configure(SETTINGS.format(home=receiver.name) + direct)
        eventually(
            lambda s=sender: (
                "direct" in [peer["lane"] for peer in s.one("status", "--json")["peers"]]
            )
        )
        cancel(sender, receiver)
        leave_an_envelope(sender, receiver)
        call(sender, receiver)
    for machine in (macbook, released):
        peers = machine.one("status", "--json")["peers"]
        assert [peer["problem"] for peer in peers if peer["name"] != "macmini"] == [None]
