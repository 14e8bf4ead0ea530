"""`relay.Client`."""

import subprocess
import sys

import pytest

import relay


def test_an_order_and_its_result_cross_between_two_clients(macbook, wsl):
    macbook.set(RELAY_DEVICES__WSL__URL=wsl.url)
    wsl.start()
    macbook.start()
    (report := macbook.home / "report.txt").write_text("보고")
    with relay.Client(macbook.env) as lead, relay.Client(wsl.env) as worker:
        assert worker.recv() is None
        order = lead.send("macbook", "wsl", "명령", "make test", files=[report])
        with pytest.raises(relay.TimedOut):
            lead.wait(order.id, timeout=0)
        taken = worker.recv(wait=60)
        assert (taken.id, taken.text, len(taken.files)) == (order.id, "make test", 1)
        worker.reply(taken.id, "3 failed", failed=True)
        outcome = lead.wait(order.id, timeout=60)
    assert (outcome.command.state, outcome.result.text) == ("FAILED", "3 failed")


def test_errors_and_warnings_are_pythons_own(macbook):
    with relay.Client(macbook.env) as client:
        with pytest.raises(relay.RelayError, match="Did you mean wsl"):
            client.send("macbook", "wls", "알림", "x")
        with pytest.warns(UserWarning, match="no daemon"):
            client.send("macbook", "wsl", "알림", "x")
        made = client.notify("배포 완료", source="ci", metadata={"build": 7})
    [logged] = macbook.rows("notify", "recent", "--json")
    assert (logged["id"], logged["metadata"]) == (made, {"build": 7})


def test_importing_relay_imports_nothing_else():
    script = "import sys; had = set(sys.modules); import relay; print(set(sys.modules) - had)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "{'relay'}\n"
