from relay.features.messages import store
from relay.features.messages.holding import confirmation
from relay.features.messages.receiving import untaken
from relay.sandbox.machine import eventually
from tests.faces.chat.talking import listen
from tests.features.questions.asking import card, ending, open_ids, tap


def held(machine, text):
    message_id = machine.one("send", "wsl", "wsl", "명령", text, "--json")["id"]
    with store.editing(machine.rt, message_id) as message:
        confirmation.ask(machine.rt, message, "It may have been done already.")
    return message_id


def test_a_held_order_reaches_a_reader_only_after_run(wsl, telegram):
    ids = {text: held(wsl, text) for text in ("pay 1", "pay 2", "pay 3")}
    listen(wsl)
    cards = {text: card(telegram, "wsl", text) for text in ids}
    assert "It may have been done already." in cards["pay 1"].text
    assert "waits for the owner" in wsl.one("show", ids["pay 1"], "--json")["stuck"]

    tap(telegram, "wsl", cards["pay 2"], "Drop")
    wsl.ok("cancel", ids["pay 3"])
    ending(telegram, "wsl", cards["pay 3"], "Withdrawn")
    telegram.say("wsl", "what is this?", reply_to=cards["pay 1"].id)
    eventually(lambda: card(telegram, "wsl", "pay 1").id != cards["pay 1"].id)
    assert not untaken.has_untaken(wsl.rt)

    tap(telegram, "wsl", card(telegram, "wsl", "pay 1"), "Run")
    assert wsl.take()["text"] == "pay 1"
    assert wsl.status_of(ids["pay 2"]) == "FAILED cancelled"
    assert not untaken.has_untaken(wsl.rt)
    assert open_ids(wsl) == []
