"""Asking through another device, when relay does not listen to this one's bot."""

from relay.sandbox.machine import eventually
from relay.sandbox.telegram import Fault
from tests.features.questions.asking import acquaint, card, ending, knows_listener, open_ids, tap
from tests.features.setup.checking import Terminal


def through(peer, asking):
    asking.set(RELAY_LISTEN="false")
    acquaint(asking, peer)
    eventually(lambda: knows_listener(asking, peer))


def test_a_peer_asks_and_both_daemons_may_restart(macbook, wsl, telegram, ask):
    through(macbook, wsl)
    deploy, leaver = ask(wsl, "--yes-no", "Deploy?"), ask(wsl, "--yes-no", "Still there?")
    post, left = card(telegram, "macbook", "Deploy?"), card(telegram, "macbook", "Still there?")
    assert "wsl asks" in post.text
    leaver.process.kill()
    ending(telegram, "macbook", left, "its asker has left")
    wsl.kill()
    macbook.kill()
    macbook.start()
    assert tap(telegram, "macbook", post, "Yes") == "On its way: Yes"
    assert "too late" in tap(telegram, "macbook", post, "No")
    wsl.start()
    assert deploy.result() == (0, "Yes")
    ending(telegram, "macbook", post, "Answered: Yes")
    assert (telegram.lines("wsl"), telegram.count("getUpdates", "wsl")) == ([], 0)


def test_the_device_that_asked_has_the_last_word(macbook, wsl, telegram, ask):
    through(macbook, wsl)
    asker = ask(wsl, "--yes-no", "Deploy?")
    post = card(telegram, "macbook", "Deploy?")
    wsl.kill()
    assert Terminal(wsl, "answer", *open_ids(wsl), "No").finish() == 0
    assert tap(telegram, "macbook", post, "Yes") == "On its way: Yes"
    wsl.start()
    assert asker.result() == (3, "No")
    ending(telegram, "macbook", post, "Answered: No")


def test_all_questions_prefer_the_chat_bot(macmini, wsl, telegram, ask):
    macmini.set(RELAY_CHAT_TOKEN=telegram.add_bot("desk").token, RELAY_LISTEN="false")
    acquaint(wsl, macmini)
    afar, near = ask(wsl, "Which branch?"), ask(macmini, "--yes-no", "Merge?")
    telegram.tap("desk", card(telegram, "desk", "Merge?"), "Yes")
    post = eventually(lambda: telegram.find("desk", "Which branch?"))
    telegram.say("desk", "main", reply_to=post.id)
    assert (afar.result(), near.result()) == ((0, "main"), (0, "Yes"))
    assert telegram.lines("wsl") == telegram.lines("macmini") == []


def test_a_peer_whose_post_is_refused_gives_the_question_back(macbook, wsl, telegram, ask):
    through(macbook, wsl)
    telegram.fail(Fault.refuse(403, "Forbidden: bot was blocked"), "sendMessage", "macbook")
    asker = ask(wsl, "--yes-no", "Deploy?")
    assert not eventually(lambda: telegram.find("wsl", "not listening")).buttons
    assert (asker.is_waiting, open_ids(macbook)) == (True, open_ids(wsl))


def test_every_device_lists_a_question_and_can_answer_it(macbook, wsl, macmini, telegram, ask):
    acquaint(wsl, macbook, macmini)
    asker = ask(wsl, "--yes-no", "Deploy?")
    post = card(telegram, "wsl", "Deploy?")
    eventually(lambda: open_ids(macbook) == open_ids(macmini) == open_ids(wsl))
    assert Terminal(macbook, "answer", *open_ids(wsl), "no").finish() == 0
    assert asker.result() == (3, "No")
    ending(telegram, "wsl", post, "Answered: No")
    eventually(lambda: open_ids(macmini) == [])
    assert not telegram.find("macbook", "Deploy?")


def test_a_sleeping_peer_is_given_up_and_never_asks_late(macbook, wsl, telegram, ask):
    through(macbook, wsl)
    macbook.kill()
    ask(wsl, "--yes-no", "Deploy?")
    eventually(lambda: wsl.one("status", "--json")["peers"][0]["backlog"])
    telegram.clock_offset = 120
    assert not eventually(lambda: telegram.find("wsl", "Deploy?")).buttons
    macbook.start()
    wsl.ok("send", "wsl", "macbook", "알림", "after it")
    macbook.take()
    assert (open_ids(macbook), telegram.find("macbook", "Deploy?")) == ([], None)
