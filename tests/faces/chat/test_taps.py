from relay.sandbox.machine import eventually
from relay.sandbox.telegram import Fault
from relay.telegram import post_queue
from relay.telegram.post import Button, Place, Post
from relay.telegram.post_queue import Kind, Priority
from tests.faces.chat.talking import listen, posted


def test_only_the_owners_tap_is_answered_and_no_download_holds_it_up(telegram, wsl):
    post = Post("pick", buttons=[[Button("Go", "retired:1")]])
    post_queue.add(wsl.rt, Kind("retired", Priority.QUESTION), "1", Place(), post)
    listen(wsl)
    card = posted(telegram, "wsl", "pick")
    telegram.fail(Fault.bad_gateway(), "getFile", bot="wsl")
    telegram.say("wsl", "look", file=("a.txt", b"a"))
    eventually(lambda: telegram.count("getFile", bot="wsl"))
    strangers, owners = telegram.tap("wsl", card, "Go", user=42), telegram.tap("wsl", card, "Go")
    eventually(lambda: owners.answered)
    assert ("nothing was done" in owners.text, strangers.answered) == (True, False)
    assert wsl.ok("history", "--json") == ""
    telegram.heal()
    assert wsl.take()["text"] == "look"
