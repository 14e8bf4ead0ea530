"""Getting a limited agent's orders done from the chat."""

import time

from relay.sandbox.machine import eventually
from tests.features.agents.standin import roster
from tests.features.conversation.test_cards import posts, showing, toast


def test_a_correction_follows_a_hand_over_and_so_can_the_next_order(macbook, wsl, join, telegram):
    def hand_over(typed):
        def offering(label):
            found = (each for each in posts(telegram, "macbook") if each.reply_to == typed)
            return next((each for each in found if label in each.buttons), None)

        for label in ("Hand over", "→ wsl/web"):
            toast(telegram, "macbook", post := eventually(lambda at=label: offering(at)), label)
        return post

    telegram.flood_limits = False
    macbook.set(RELAY_DEVICES__WSL__URL=wsl.url)
    api, web = join("api"), join("web")
    wsl.start()
    macbook.start()
    eventually(lambda: len(roster(macbook)) == 2)
    first = telegram.say("macbook", "wsl/api: refactor the cart")
    api.begin()
    api.meet_limit(time.time() + 3600)
    showing(telegram, "macbook", "usage limit", "Hand over")
    telegram.say("macbook", "keep its interface")
    second = telegram.say("macbook", "/next write the docs")
    eventually(lambda: len(wsl.rows("history", "--open", "--json")) == 3)

    assert not hand_over(first).silent
    prompt = web.begin()
    assert "Your user later added:\nkeep its interface" in prompt
    assert "write the docs" not in prompt
    web.end("Refactored.")
    assert hand_over(second).silent
    assert "write the docs" in web.begin()
    web.end("Written.")
    eventually(lambda: not macbook.rows("history", "--open", "--json"))
