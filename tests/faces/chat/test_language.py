"""The chat follows the owner's language, on every device."""

from relay.sandbox.machine import eventually
from relay.sandbox.telegram import OWNER
from tests.faces.chat.talking import ask, listen


def speaking(language, user=OWNER):
    sender = {"id": user, "is_bot": False, "first_name": "Someone", "language_code": language}
    return {"user": user, "other": {"from": sender}}


def menu(telegram):
    return [each["description"] for each in telegram.bots["wsl"].commands]


def newest_title(machine):
    machine.ok("run", "--name", "build", "--", "true")
    return machine.rows("notify", "recent", "--json")[0]["title"]


def test_the_owners_telegram_decides_here_and_on_a_device_that_hears_no_chat(
    macbook, wsl, telegram
):
    macbook.set(RELAY_LISTEN="false", RELAY_DEVICES__WSL__URL=wsl.url)
    listen(wsl)
    macbook.start()
    telegram.say("wsl", "/recent", **speaking("ko", user=77))
    assert ask(telegram, "wsl", "/recent") == "No messages yet."

    assert ask(telegram, "wsl", "/recent", **speaking("ko")) == "아직 메시지가 없어요."
    eventually(lambda: "도움말" in menu(telegram))
    refusal = ask(telegram, "wsl", "/send wsl macbok 명령 x")
    assert refusal.startswith("오류: 'macbok' 기기를 찾을 수 없어요. 혹시 macbook인가요?")
    assert "no device is named 'macbok'" in wsl.fails("send", "wsl", "macbok", "명령", "x")
    eventually(lambda: newest_title(macbook) == "build 성공")

    assert "🪟 wsl · relay" in (status := ask(telegram, "wsl", "/status", **speaking("de")))
    assert "0 open" in status
    eventually(lambda: "What you can type here" in menu(telegram))
    eventually(lambda: newest_title(macbook) == "build succeeded")


def test_the_setting_outranks_telegram_and_no_secret_is_in_a_refusal(wsl, telegram):
    wsl.set(RELAY_LANGUAGE="ko")
    listen(wsl)
    assert ask(telegram, "wsl", "/recent", **speaking("en")) == "아직 메시지가 없어요."
    assert ask(telegram, "wsl", "/stauts").endswith("혹시 /status인가요?")
    token = telegram.bots["wsl"].token
    refusal = ask(telegram, "wsl", f"/unmute {token}")
    assert refusal.startswith("오류: ")
    assert token.partition(":")[2] not in refusal
