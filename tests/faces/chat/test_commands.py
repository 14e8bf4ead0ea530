import json

from relay.sandbox.machine import eventually
from relay.sandbox.telegram import GROUP, OWNER, Fault
from tests.faces.chat.talking import answers_to, ask, listen
from tests.features.inbox.samples import REVIEW


def test_strangers_forwards_and_pins_get_nothing(telegram, wsl):
    listen(wsl)
    for text in ("/status", "/send mac wsl 명령 x", "[🍎→🪟] [명령] x", "x"):
        telegram.say("wsl", text, user=42)
        telegram.say("wsl", text, forwarded=True)
    telegram.say("wsl", "/help", pin=True)
    ask(telegram, "wsl", "/help")
    assert telegram.lines("wsl", chat=42) == []
    assert len(telegram.lines("wsl")) == 2
    assert wsl.ok("history", "--json") == ""


def test_other_text_is_an_order_from_the_owner_and_is_answered_in_the_chat(telegram, wsl):
    listen(wsl)
    telegram.say("wsl", "/var/log 정리해 줘")
    got = wsl.take()
    assert (got["from"], got["type"], got["text"]) == ("owner", "명령", "/var/log 정리해 줘")
    wsl.ok("reply", got["id"], "했어요")
    assert "[🪟→👤] [결과] 했어요" in telegram.lines("wsl")
    assert "Did you mean /status?" in ask(telegram, "wsl", "/stauts")
    assert wsl.ok("recv") == ""


def test_a_send_takes_its_identity_from_its_words_alone(telegram, macbook, wsl):
    listen(macbook, wsl)
    answer = ask(telegram, "macbook", "/send mini wsl 명령 —silent ls -la\n둘째 줄")
    ask(telegram, "macbook", "[🏭->wsl] [알림] 줄")
    first, second = wsl.take(), wsl.take()
    assert first["id"] in answer
    assert (first["from"], first["text"]) == ("macmini", "ls -la\n둘째 줄")
    assert (second["from"], second["type"]) == ("macmini", "알림")
    lines = [each for each in telegram.messages("wsl") if each.text]
    assert [(each.text, each.silent) for each in lines] == [
        ("[🏭→🪟] [명령] ls -la\n둘째 줄", True),
        ("[🏭→🪟] [알림] 줄", False),
    ]


def test_mistakes_are_explained_and_send_nothing(telegram, wsl):
    listen(wsl)
    assert "Did you mean wsl?" in ask(telegram, "wsl", "/send mac wls 명령 x")
    assert "not a message type" in ask(telegram, "wsl", "[mac->wsl] [order] x")
    assert "empty" in ask(telegram, "wsl", "[mac->wsl] [명령]")
    assert "/send FROM TO TYPE" in ask(telegram, "wsl", "/send")
    assert "cannot read" in ask(telegram, "wsl", "", other={"dice": {"emoji": "🎲", "value": 3}})
    assert wsl.ok("history", "--json") == ""


def test_every_command_of_the_menu_reports_what_is_there(telegram, wsl):
    wsl.configure('[[jobs]]\nname = "backup"\ncron = "0 3 1 1 *"\ncommand = ["true"]\n')
    listen(wsl)
    assert ask(telegram, "wsl", "/recent") == "No messages yet."
    order = wsl.ok("send", "wsl", "macbook", "명령", "빌드 " + "가" * 5000)
    wsl.ok("board", "post", "--title", "게시판 일", stdin="하기")
    wsl.ok("inbox", "send", "main", "cody", "improvement_review", "-", stdin=json.dumps(REVIEW))
    expected = {
        "/status@wsl_bot": ["🪟 wsl", "1 open", "🍎 macbook: never seen"],
        "/pending": ["빌드", "on its way", f"/cancel_{order}"],
        "/recent": ["[🪟→🍎] [명령] 빌드", order],
        "/inbox": ["cody: 1 incoming", REVIEW["summary"]],
        "/board": ["open 1", "게시판 일"],
        "/jobs": ["backup: next 01-01 03:00", "gc"],
    }
    for text, phrases in expected.items():
        answer = ask(telegram, "wsl", text)
        assert [phrase for phrase in phrases if phrase not in answer] == [], answer
        assert len(answer) < 1000


def test_the_board_is_read_at_its_home(telegram, macmini, wsl):
    wsl.configure('[board]\nhome = "mini"\n')
    macmini.ok("board", "post", "--title", "본가의 일", stdin="하기")
    listen(macmini, wsl)
    assert "본가의 일" in ask(telegram, "wsl", "/board")


def test_a_flood_wait_delays_the_answer_and_no_order(telegram, wsl):
    listen(wsl)
    telegram.fail(Fault.flood(1), "sendMessage")
    number = telegram.say("wsl", "/help")
    telegram.say("wsl", "behind it")
    assert wsl.take()["text"] == "behind it"
    eventually(lambda: telegram.count("sendMessage"))
    telegram.heal()
    eventually(lambda: answers_to(telegram, "wsl", number))


def test_in_a_group_only_the_bot_that_is_named_acts(telegram, wsl):
    wsl.set(TELEGRAM_CHAT_ID=GROUP, RELAY_OWNER_ID=OWNER)
    listen(wsl)
    bot = telegram.bots["wsl"].username
    telegram.say("wsl", f"/recent@{bot}", chat=-77)
    for text in ("small talk", "[mac->wsl] [알림] x", "/send@other_bot mac wsl 알림 x"):
        telegram.say("wsl", text, chat=GROUP)
    assert f"/send@{bot}" in ask(telegram, "wsl", "/send mac wsl 알림 x", chat=GROUP)
    assert "Sent to wsl" in ask(telegram, "wsl", f"/send@{bot} mac wsl 알림 named", chat=GROUP)
    assert "🪟 wsl" in ask(telegram, "wsl", "/status", chat=GROUP)
    assert [each["text"] for each in wsl.rows("history", "--json")] == ["named"]
    assert telegram.lines("wsl", chat=-77) == []
