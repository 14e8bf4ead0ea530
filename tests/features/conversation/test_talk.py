"""The owner talks to agents in the chat."""

import sys
from pathlib import Path

from relay.features.messages.orders import expiry
from relay.protocol.times import DAY
from relay.sandbox.machine import eventually
from relay.sandbox.telegram import Fault, picture
from tests.faces.chat.talking import ask, listen
from tests.features.agents.standin import roster, wait_for_activity
from tests.features.questions.asking import card, tap


def shown(telegram, words, bot="wsl"):
    return eventually(lambda: telegram.find(bot, words))


def orders(machine):
    """Return the owner's orders, oldest first."""
    found = sorted(machine.rows("history", "--json"), key=lambda each: each["created_at"])
    return [(each["to_agent"], each["text"]) for each in found if each["from"] == "owner"]


def test_a_question_holds_the_words_across_a_restart_and_gives_them_once(
    join, telegram, macbook, wsl
):
    _, web = join("api"), join("web")
    telegram.bots["macbook"].bot_to_bot = telegram.bots["wsl"].bot_to_bot = True
    listen(macbook, wsl)
    eventually(lambda: len(roster(macbook)) == 2)
    typed = telegram.say("macbook", "첫째 일", file=("a.log", b"log"))
    question = card(telegram, "macbook", "Who should get this?")
    assert (question.reply_to, [*question.buttons]) == (typed, ["wsl/api", "wsl/web", "Drop"])
    macbook.kill()
    listen(macbook)
    with telegram.together():
        telegram.tap("macbook", question, "wsl/web")
        second = telegram.tap("macbook", question, "wsl/api")
    prompt = web.begin()
    assert "첫째 일" in prompt
    assert Path(prompt.split("file: ")[1].splitlines()[0]).read_bytes() == b"log"
    assert "closed" in eventually(lambda: second.text)

    # The tap has addressed web, and what follows joins its turn.
    telegram.say("macbook", "쿠폰은 빼고")
    assert "쿠폰은 빼고" in web.hear()
    (web.folder / "shot.png").write_bytes(picture(8, 8))
    web.ok("reply", web.prompt["message_id"], "--file", web.folder / "shot.png", "됐어요")
    assert shown(telegram, "[🪟→👤] [결과] web: 됐어요", "macbook").reply_to == typed
    assert eventually(lambda: telegram.photos("macbook"))[0].reply_to == typed
    assert orders(wsl) == [("web", "첫째 일"), ("web", "쿠폰은 빼고")]


def test_a_reply_outranks_use_and_a_slip_reaches_nobody(join, telegram, wsl):
    api, _ = join("api"), join("web")
    listen(wsl)
    api.ok("notify", "create", "--title", "disk full")
    api.ok("send", "wsl", "wsl", "알림", "from api")
    alert, notice = shown(telegram, "disk full"), shown(telegram, "from api")
    with telegram.together():
        telegram.say("wsl", "/use web")
        telegram.say("wsl", "one")
        telegram.say("wsl", "two", reply_to=alert.id)
        telegram.say("wsl", "three", reply_to=notice.id)
        telegram.say("wsl", "four")
        slip = telegram.say("wsl", "wsl/api five")
    question = card(telegram, "wsl", "almost like an address")
    telegram.edit("wsl", slip, "wsl/api: five")
    eventually(lambda: len(orders(wsl)) == 5)
    assert "closed" in tap(telegram, "wsl", question, "wsl/web")
    expected = {"one": "web", "two": "api", "three": "api", "four": "web", "five": "api"}
    assert {text: to for to, text in orders(wsl)} == expected


def test_a_waiting_reader_comes_before_the_only_agent_and_a_pause_is_told(join, telegram, wsl):
    join()
    listen(wsl)
    reader = wsl.fork("recv", "--wait", 60)
    eventually(lambda: [*wsl.paths.locks.glob("waiting-*")])
    telegram.say("wsl", "for the reader")
    assert reader.wait() == 0
    wsl.ok("pause")
    telegram.say("wsl", "for the agent")
    shown(telegram, "relay is paused")
    assert dict(orders(wsl)) == {None: "for the reader", "api": "for the agent"}


def test_commands_reach_the_program_and_a_lost_conversation_is_made_up_for(join, telegram, wsl):
    api = join()
    listen(wsl)
    api.measure(model="opus", models=["opus", "haiku"])
    telegram.say("wsl", "remember blue")
    api.begin()
    telegram.say("wsl", "/next then this")
    eventually(lambda: len(orders(wsl)) == 2)
    api.end("Blue it is.")
    assert "then this" in api.begin()
    api.end()
    result = shown(telegram, "api: Blue it is.")

    telegram.say("wsl", "/model")
    models = card(telegram, "wsl", "Which model")
    assert not tap(telegram, "wsl", models, "haiku")
    assert "out of date" in tap(telegram, "wsl", models, "opus")
    assert api.command() == ("model", "haiku")
    telegram.say("wsl", "api: /code-review all")
    assert api.command() == ("code-review", "all")
    telegram.say("wsl", "/clear wsl/api")
    assert api.command() == ("clear", "")

    telegram.say("wsl", "why?", reply_to=result.id)
    assert "no longer have.)\n> \n> [🪟→👤] [결과] api: Blue it is." in api.begin()
    eventually(lambda: "starts afresh" in wsl.ok("history", "--json"))


def test_a_command_that_no_program_would_run_is_refused(join, telegram, wsl):
    wsl.configure('[[hooks]]\nagent = "ci"\ncommand = ["true"]\n')
    join()
    listen(wsl)
    refusals = {
        "/to wsl /clear": "is a device",
        "wsl/ci: /clear": "is a hook",
        "/compact wsl/reader": "no agent that has joined",
        "/clear everything": "only an agent's address",
        "/review it": "/review was not sent",
    }
    with telegram.together():
        typed = {telegram.say("wsl", text): why for text, why in refusals.items()}
    for number, why in typed.items():
        assert shown(telegram, why).reply_to == number
    assert orders(wsl) == []


def test_a_command_that_names_an_agent_addresses_it(join, telegram, wsl):
    join("api"), join("web")
    listen(wsl)
    with telegram.together():
        for text in ("web: one", "/clear api", "/clear wsl/apj", "wsl/reader: /clear", "two"):
            telegram.say("wsl", text)
    eventually(lambda: len(orders(wsl)) == 3)
    assert {*orders(wsl)} == {("web", "one"), ("api", "/clear"), ("api", "two")}


def test_stop_finds_work_past_its_deadline_and_from_an_approval(join, telegram, wsl):
    api = join()
    listen(wsl)
    telegram.say("wsl", "build")
    api.begin()
    order = api.prompt["message_id"]
    api.ask("Bash", command="make deploy")
    approval = card(telegram, "wsl", "make deploy")
    expiry.expire_overdue(wsl.rt, wsl.rt.now() + 2 * DAY)
    telegram.say("wsl", "/stop")
    only = shown(telegram, "out of time")
    assert (order in only.text, [*only.buttons]) == (True, ["Stop"])
    telegram.say("wsl", "/stop", reply_to=approval.id)
    eventually(lambda: wsl.status_of(order) == "FAILED cancelled")
    late = telegram.tap("wsl", only, "Stop")
    assert "no longer applies" in eventually(lambda: late.text)


def test_a_mistyped_start_leaves_the_last_address_and_the_lists_say_what_is_whose(
    join, telegram, wsl
):
    telegram.flood_limits = False
    api, _ = join("api"), join("web")
    listen(wsl)
    telegram.say("wsl", "for whom?")
    assert "who should get it:\nfor whom?" in ask(telegram, "wsl", "/pending")
    telegram.say("wsl", "api: one")
    api.begin()
    api.end("It is **done**.")
    shown(telegram, "It is done.")
    assert "[결과] api: It is done." in ask(telegram, "wsl", "/recent")
    assert "⚠️" in ask(telegram, "wsl", "/new wsl/shpo")
    telegram.say("wsl", "two")
    assert "two" in api.begin()
    wait_for_activity(wsl, order := api.prompt["message_id"], "working")
    telegram.say("wsl", "/stop")
    telegram.tap("wsl", shown(telegram, "being worked on"), "Stop")
    eventually(lambda: wsl.status_of(order) == "FAILED cancelled")


def test_each_agent_has_a_topic_which_is_made_again(join, telegram, wsl):
    telegram.bots["wsl"].has_topics = True
    api, web = join("api"), join("web")
    listen(wsl)
    opened = telegram.open_topic("wsl")
    telegram.say("wsl", "api: one", topic=opened)
    telegram.say("wsl", "web: two")
    own = eventually(lambda: "wsl/web" in telegram.topics("wsl") and telegram.topics("wsl"))
    # A topic that the owner opened stays with its agent, whoever was addressed since.
    telegram.say("wsl", "three", topic=opened)
    telegram.say("wsl", "/next four", topic=own["wsl/web"])
    eventually(lambda: len(orders(wsl)) == 4)
    expected = {"one": "api", "two": "web", "three": "api", "four": "web"}
    assert {text: to for to, text in orders(wsl)} == expected

    telegram.say("wsl", "/use api", topic=own["wsl/web"])
    shown(telegram, "In this topic it still goes to wsl/web")

    for topic in (opened, own["wsl/api"]):
        telegram.delete_topic("wsl", topic)
    api.begin()
    api.end("Done with one.")
    assert shown(telegram, "Done with one.").thread == telegram.topics("wsl")["wsl/api"]

    telegram.bots["wsl"].has_topics = False
    for words in ("Done with two.", "Done with four."):
        web.begin()
        web.end(words)
    shown(telegram, "Done with four.")
    assert len(telegram.service_lines("wsl")) == 1


def test_a_voice_note_becomes_words_or_the_chat_says_that_it_has_not(join, telegram, wsl):
    script = (
        "import sys, time; a = open(sys.argv[1]).read(); time.sleep(99 * (a == 'slow')); print(a)"
    )
    command = [sys.executable, "-I", "-S", "-c", script]
    wsl.configure(f"transcribe = {command!r}\n")
    join()
    listen(wsl)
    telegram.fail(Fault.bad_gateway(), "getFile", times=1)
    telegram.say("wsl", voice="/clear 말고 고쳐 줘".encode())
    telegram.say("wsl", "api: after it")
    shown(telegram, "🎤 /clear 말고 고쳐 줘")
    eventually(lambda: len(orders(wsl)) == 2)

    wsl.stop()
    wsl.configure(f"transcribe = {command!r}\ntranscribe_timeout = 0.1\n")
    listen(wsl)
    slow = telegram.say("wsl", voice=b"slow")
    assert shown(telegram, "only the voice note's file").reply_to == slow
    sql = "SELECT text, manner FROM messages WHERE sender = 'owner' ORDER BY position"
    assert [tuple(row.values()) for row in wsl.rt.db.all(sql)] == [
        ("/clear 말고 고쳐 줘", "joins"),
        ("after it", "joins"),
        ("📎 voice.ogg", "joins"),
    ]


def test_help_opens_with_agents_and_the_chat_says_that_nobody_reads(telegram, wsl):
    listen(wsl)
    telegram.say("wsl", "/help")
    summary = shown(telegram, "/status")
    [folded] = summary.marked("expandable_blockquote")
    assert "wsl/api: run the tests" in summary.text.removesuffix(folded)
    assert "/send FROM TO" in folded
    telegram.say("wsl", "anyone?")
    shown(telegram, "Nothing is reading on wsl")
    assert wsl.take()["text"] == "anyone?"
