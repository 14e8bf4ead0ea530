"""Real daemons watch a check and each other, while Telegram's clock runs fast."""

from relay.sandbox.machine import eventually
from relay.sync import peers
from tests.faces.chat.talking import ask, is_listening

SETTINGS = """
[[checks]]
name = "backup"
device = "macbook"
every = "10m"
grace = "10s"

[devices.macmini]
always_on = true
"""


def titles(*machines):
    rows = (row for machine in machines for row in machine.rows("notify", "recent", "--json"))
    return sorted(row["title"] for row in rows)


def test_one_alert_and_one_recovery_each(macbook, wsl, macmini, telegram):
    machines = macbook, wsl, macmini

    def hasten(condition):
        def tick():
            telegram.clock_offset += 4
            return condition()

        eventually(tick, 120)

    def state_at_wsl(name):
        return {row["name"]: row["state"] for row in wsl.rows("checks", "--json")}.get(name)

    for machine in machines:
        machine.configure(SETTINGS)
        machine.launch()
    eventually(lambda: all(peers.has_been_seen(macbook.rt.db, each.name) for each in machines[1:]))
    wsl.ok("ping", "backup")
    eventually(lambda: state_at_wsl("backup") == "up")

    macmini.kill()
    with wsl.frozen():
        telegram.clock_offset += 3600
        hasten(lambda: len(titles(macbook)) == 2)
    assert titles(macbook) == ["Check backup is down", "Device macmini is down"]
    eventually(lambda: state_at_wsl("macmini") == "down")
    later = telegram.clock_offset + 100
    hasten(lambda: telegram.clock_offset > later)
    eventually(lambda: is_listening(macbook))
    assert "⚠️ backup: down" in ask(telegram, "macbook", "/checks")

    wsl.ok("ping", "backup")
    eventually(lambda: telegram.find("macbook", "Check backup is up again"))
    wsl.stop()
    macmini.start()
    hasten(lambda: telegram.find("macbook", "Device macmini is up again"))
    assert [title for title in titles(*machines) if title.startswith("Device")] == [
        "Device macmini is down",
        "Device macmini is up again",
    ]
