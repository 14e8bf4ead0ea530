"""What other devices learn of an agent's work and usage."""

import time

from relay.features.agents.api import trail_of
from relay.sandbox.machine import eventually


def test_a_typed_turn_usage_and_an_orders_trail_reach_another_device(macbook, wsl, join):
    macbook.set(RELAY_DEVICES__WSL__URL=wsl.url)
    for machine in (macbook, wsl):
        machine.start()
    agent = join()
    agent.begin("typed at the keyboard")
    agent.measure(42.4, time.time() + 3600, context=31, model="opus")

    def listed():
        return [a for a in macbook.rows("agents", "--json") if a["usage"]["model"]]

    [shown] = eventually(listed)
    assert shown["activity"] == "working"
    assert (shown["usage"]["windows"][0]["percent"], shown["usage"]["context"]) == (42, 31)
    assert "5h 42% used (resets " in macbook.ok("agents")
    agent.end()

    order = macbook.ok("send", "macbook", "wsl/api", "명령", "fix it")
    agent.begin()
    agent.step("Edit", file_path=agent.folder / "cart.py")
    agent.say("Fixed.")
    agent.ok("reply", order, "done")
    trail = eventually(lambda: (told := trail_of(macbook.rt, order)) and told.words and told)
    assert (trail.files, trail.words) == (("cart.py",), "Fixed.")
    assert trail == trail_of(wsl.rt, order)
