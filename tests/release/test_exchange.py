"""Until all devices are upgraded, plain messages flow, and the owner is told what is behind."""

from pathlib import Path

from relay import __version__
from relay.sandbox.machine import eventually
from tests.release.test_state import upgrade


def order_and_answer(sender, receiver):
    for machine in (sender, receiver):
        (machine.home / "첨부.bin").write_bytes(machine.name.encode() + b"\0\xff")
    route = (sender.name, receiver.name)
    order = sender.ok("send", "--file", "첨부.bin", *route, "명령", "해 줘 🙏")
    taken = receiver.take()
    assert (taken["id"], taken["from"], taken["text"]) == (order, sender.name, "해 줘 🙏")
    assert Path(taken["files"][0]).read_bytes() == sender.name.encode() + b"\0\xff"
    receiver.ok("reply", "--file", "첨부.bin", order, "했음")
    assert sender.one("wait", order, "--json", "--wait", 60)["result"]["text"] == "했음"
    assert sender.one("show", order, "--json")["state"] == "COMPLETED"


def warnings(machine):
    return " ".join(machine.run("doctor").stdout.split())


def test_plain_messages_cross_both_ways_and_the_older_peer_is_named(released, macbook):
    released.launch()
    macbook.start()
    released.start()
    order_and_answer(macbook, released)
    order_and_answer(released, macbook)
    for machine in (macbook, released):
        assert machine.rows("recv", "--all", "--json", "--type", "명령") == []
        assert "On wsl, run" in " ".join(machine.ok("status").split())
    assert f"wsl runs relay 0.1.0, and macbook runs {__version__}" in warnings(macbook)


def test_addressed_orders_reach_only_their_agents_and_none_is_lost(released, wsl, macbook):
    # It leaves before the release has seen this peer, so it is still queued at the upgrade.
    held = released.ok("send", "wsl/lead", "macbook/api", "명령", "기다림")
    local = released.ok("send", "macmini/lead", "wsl", "알림", "여기서")
    released.launch()
    macbook.start()
    released.start()
    sent = macbook.ok("send", "--confirm", 60, "macbook", "wsl/api", "명령", "api만")
    assert [each["id"] for each in released.rows("recv", "--all", "--peek", "--json")] == [local]
    assert released.one("recv", "--as", "api", "--json")["id"] == sent
    released.kill()

    upgrade(released, wsl)
    origins = [wsl.one("show", each, "--json")["origin"] for each in (held, local, sent)]
    assert origins == ["wsl", "wsl", "macbook"]
    wsl.start()
    arrived = macbook.one("recv", "--as", "api", "--json", "--wait", 60)
    assert (arrived["id"], arrived["to_agent"], arrived["origin"]) == (held, "api", "wsl")
    assert wsl.one("recv", "--from", "wsl", "--json")["id"] == local


def test_a_daemon_that_still_runs_the_release_is_noticed_and_loses_nothing(released, wsl, macbook):
    released.launch()
    macbook.start()
    released.start()
    wsl.env, wsl.paths = released.env, released.paths
    status = wsl.one("status", "--json")
    assert (status["daemon_version"], status["daemon_outdated"]) == ("0.1.0", True)
    assert "relay service install" in wsl.ok("status")
    assert "Run `relay service install`" in warnings(wsl)
    order = macbook.ok("send", "macbook", "wsl", "명령", "meanwhile")
    eventually(lambda: not macbook.rt.db.value("SELECT 1 FROM outbox WHERE id = ?", (order,)))
    released.stop()
    wsl.start()
    assert wsl.take()["id"] == order
