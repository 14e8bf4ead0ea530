"""A question about an order from the chat is asked where the order was given."""

from concurrent.futures import ThreadPoolExecutor

from relay.sandbox.machine import eventually
from relay.sandbox.telegram import GROUP, OWNER
from tests.features.questions.asking import acquaint, card, ending, tap


def test_it_comes_to_the_orders_chat_by_mailbox_though_both_daemons_restart(
    macbook, wsl, telegram, join
):
    acquaint(wsl, macbook)
    api = join("api")
    typed = telegram.say("macbook", "wsl/api: deploy it")
    api.begin()
    macbook.stop()
    asking = api.ask("Bash", command="make deploy")
    eventually(lambda: wsl.rows("questions", "--json"))
    wsl.kill()
    wsl.start()
    macbook.start()
    post = card(telegram, "macbook", "make deploy")
    assert post.reply_to == typed
    assert tap(telegram, "macbook", post, "Allow") == "On its way: Allow"
    assert asking.result() == {"behavior": "allow"}
    ending(telegram, "macbook", post, "Answered: Allow")
    assert not telegram.find("wsl", "asks")

    api.ask("Bash", command="make clean")
    post = card(telegram, "macbook", "make clean")
    telegram.say("macbook", "/stop", reply_to=post.id)
    eventually(lambda: api.turn is None)


def test_a_group_gets_its_orders_questions_and_never_an_approval(wsl, telegram, join):
    wsl.set(TELEGRAM_CHAT_ID=GROUP, RELAY_OWNER_ID=OWNER)
    topic, bot = telegram.add_topic(GROUP), telegram.bots["wsl"].username
    wsl.start()
    api = join("api")
    typed = telegram.say("wsl", f"/to@{bot} wsl/api deploy", chat=GROUP, topic=topic)
    api.begin()
    api.ask("Bash", command="make deploy")
    assert card(telegram, "wsl", "make deploy").reply_to is None
    assert not telegram.find("wsl", "make deploy", GROUP)

    with ThreadPoolExecutor() as pool:
        asked = pool.submit(api.ok, "ask", "--wait", "90s", "Which region?")
        post = eventually(lambda: telegram.find("wsl", "Which region?", GROUP))
        assert (post.thread, post.reply_to) == (topic, typed)
        telegram.say("wsl", "Seoul", chat=GROUP, topic=topic, reply_to=post.id)
        assert asked.result() == "Seoul"

        telegram.bots["wsl"].kicked = True
        asked = pool.submit(api.ok, "ask", "--wait", "90s", "--yes-no", "Go on?")
        telegram.tap("wsl", card(telegram, "wsl", "Go on?"), "Yes")
        assert asked.result() == "Yes"
