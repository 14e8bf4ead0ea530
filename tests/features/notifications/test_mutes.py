from relay.features.notifications import store
from relay.sandbox.machine import eventually


def test_a_mute_reaches_a_device_that_is_added_later(macbook, wsl):
    macbook.ok("device", "remove", "wsl")
    macbook.ok("notify", "mute", "ops", "2h")
    macbook.ok("device", "add", "wsl")
    for machine in (macbook, wsl):
        machine.launch()
    (mute,) = eventually(lambda: store.mutes(wsl.rt.db, wsl.rt.now()))
    assert mute.name == "ops"
