"""The mailbox lane, between real daemons."""

import shutil

from relay.sandbox.machine import eventually
from relay.sandbox.telegram import GROUP, Fault
from relay.sync.mailbox.format import FILE_NAME
from tests.sandbox.client import Client


def mailboxes(telegram, name):
    return [found for found in telegram.documents(name) if found.name == FILE_NAME]


def published(machine, telegram):
    """Wait until the mailbox is pinned, and holds all that there is to say."""
    waiting = "SELECT 1 FROM outbox WHERE NOT offered"
    count = machine.rt.db.value("SELECT count(*) FROM outbox")
    eventually(lambda: not machine.rt.db.value(waiting))
    said = f"{count} for" if count else "nothing waiting"
    eventually(lambda: (pin := telegram.pinned(machine.name)) and said in (pin.caption or ""))


def test_an_order_goes_there_and_back_without_a_single_get_updates(macbook, wsl, telegram):
    for machine in (macbook, wsl):
        machine.set(RELAY_LISTEN="false")
        machine.start()
    text = "make\ttest\r\n  \x1b[31m들여쓰기\x00 👨‍👩‍👧 "
    order = macbook.ok("send", "macbook", "wsl", "명령", "-", stdin=text)

    got = wsl.take()
    assert (got["id"], got["from"], got["text"]) == (order, "macbook", text)
    eventually(lambda: macbook.status_of(order) == "WAITING taken")
    wsl.ok("reply", order[:6], "통과")

    assert macbook.ok("wait", order, "--wait", 60) == "통과"
    assert macbook.status_of(order) == wsl.status_of(order) == "COMPLETED answered"
    assert macbook.ok("recv") == ""
    assert telegram.count("getUpdates") == 0
    assert len(mailboxes(telegram, "macbook")) == len(mailboxes(telegram, "wsl")) == 1


def test_a_sleeper_gets_everything_from_a_sender_that_has_stopped(macbook, wsl, telegram):
    macbook.start()
    for number in range(3):
        macbook.ok("send", "macbook", "wsl", "알림", number)
    assert macbook.stop() == 0
    telegram.expire_updates()

    wsl.start()
    got = [wsl.take() for _ in range(3)]
    assert [(m["text"], m["backlog"]) for m in got] == [("0", True), ("1", True), ("2", True)]


def test_a_stop_during_the_first_post_still_leaves_a_mailbox(macbook, wsl, telegram):
    macbook.ok("send", "macbook", "wsl", "알림", "떠나기 전에")
    telegram.round_trip = 1
    macbook.start()
    eventually(lambda: mailboxes(telegram, "macbook"))
    macbook.daemon.terminate()
    telegram.round_trip = 0
    assert macbook.daemon.wait() == 0

    assert telegram.pinned("macbook")
    assert telegram.count("sendDocument") == 1
    wsl.start()
    assert wsl.take()["text"] == "떠나기 전에"


def test_lines_in_a_group_leave_the_mailbox_in_the_private_chat(macbook, wsl, telegram):
    for machine in (macbook, wsl):
        machine.set(TELEGRAM_CHAT_ID_WSL=GROUP)
        machine.start()
    macbook.ok("send", "macbook", "wsl", "알림", "여기")
    assert wsl.take()["text"] == "여기"
    assert telegram.documents("wsl", GROUP) == []


def test_a_newer_pin_is_left_alone_and_the_hidden_mailbox_is_replaced(macbook, wsl, telegram):
    macbook.set(RELAY_MAILBOX__CHECK_SECONDS=0.3)
    macbook.start()
    macbook.ok("send", "macbook", "wsl", "알림", "가려짐")
    published(macbook, telegram)
    [old] = mailboxes(telegram, "macbook")
    note = telegram.say("macbook", "장보기", pin=True)

    eventually(lambda: [m for m in mailboxes(telegram, "macbook") if m.id != old.id])
    eventually(lambda: len(mailboxes(telegram, "macbook")) == 1)
    wsl.start()
    assert wsl.take()["text"] == "가려짐"
    touched = telegram.calls("unpinChatMessage") + telegram.calls("deleteMessage")
    assert {int(call.params["message_id"]) for call in touched} == {old.id}
    assert note in [message.id for message in telegram.messages("macbook")]


def test_an_old_mailbox_that_cannot_be_deleted_is_emptied(macbook, telegram):
    macbook.set(RELAY_MAILBOX__CHECK_SECONDS=0.3)
    macbook.start()
    published(macbook, telegram)
    telegram.clock_offset = 3 * 86400
    telegram.unpin_all("macbook")
    eventually(lambda: "old relay mailbox" in mailboxes(telegram, "macbook")[0].caption)
    assert mailboxes(telegram, "macbook")[0].data == b"relay mailbox\n"


def test_a_deleted_mailbox_that_still_shows_as_pinned_is_not_taken_up_again(macbook, telegram):
    telegram.stale_pins = True
    macbook.set(RELAY_MAILBOX__CHECK_SECONDS=0.3, RELAY_LISTEN="false")
    macbook.start()
    published(macbook, telegram)
    telegram.clear_chat("macbook")
    macbook.ok("send", "macbook", "wsl", "알림", "소식")
    eventually(lambda: telegram.pinned("macbook"), 90)
    assert [call.status for call in telegram.calls("editMessageMedia")].count(400) == 3


def test_a_pin_that_fails_is_retried_without_a_second_document(macbook, telegram):
    telegram.fail(Fault.bad_gateway(), "pinChatMessage", times=2)
    macbook.start()
    eventually(lambda: telegram.pinned("macbook"))
    assert telegram.count("sendDocument") == 1


def test_a_document_whose_answer_is_lost_is_not_posted_again_soon(macbook, telegram):
    telegram.fail(Fault.lost_answer(), "sendDocument")
    macbook.start()

    def problem():
        return macbook.one("status", "--json")["parts"].get("mailbox", {}).get("problem") or ""

    eventually(lambda: "waiting to post again" in problem())
    macbook.kill()
    macbook.start()
    eventually(lambda: "waiting to post again" in problem())
    assert telegram.count("sendDocument") == 1


def test_an_edit_that_lands_late_is_written_over(macbook, wsl, telegram):
    macbook.set(RELAY_MAILBOX__CHECK_SECONDS=0.5)
    macbook.start()
    macbook.ok("send", "macbook", "wsl", "알림", "하나")
    published(macbook, telegram)
    bot = Client(telegram, "macbook")
    stale = bot.getChat()["pinned_message"]
    macbook.ok("send", "macbook", "wsl", "알림", "둘")
    published(macbook, telegram)

    media = {"type": "document", "media": stale["document"]["file_id"], "caption": stale["caption"]}
    assert "1 for" in bot.editMessageMedia(message_id=stale["message_id"], media=media)["caption"]
    published(macbook, telegram)
    macbook.kill()
    wsl.start()
    assert [wsl.take()["text"] for _ in range(2)] == ["하나", "둘"]


def test_after_a_wipe_the_mailbox_restores_what_was_on_its_way(macbook, wsl, telegram):
    macbook.start()
    order = macbook.ok("send", "macbook", "wsl", "명령", "살아남기")
    published(macbook, telegram)
    macbook.kill()
    shutil.rmtree(macbook.paths.state)

    macbook.start()
    eventually(lambda: macbook.run("show", order).returncode == 0)
    wsl.start()
    wsl.ok("reply", wsl.take()["id"], "됨")
    assert macbook.ok("wait", order, "--wait", 60) == "됨"
    assert telegram.count("sendDocument", "macbook") == 1


def test_after_a_wipe_what_was_acknowledged_is_not_delivered_again(macbook, wsl, telegram):
    macbook.start()
    macbook.ok("send", "macbook", "wsl", "알림", "한 번")
    macbook.stop()
    wsl.start()
    wsl.take()
    wsl.stop()
    shutil.rmtree(wsl.paths.state)

    wsl.start()
    eventually(lambda: wsl.one("status", "--json")["peers"][0]["last_seen"])
    assert wsl.ok("recv") == ""


def test_two_daemons_under_one_name_are_reported_until_one_stops(macbook, macmini, telegram):
    macmini.set(RELAY_DEVICE="macbook")
    for machine in (macbook, macmini):
        machine.set(RELAY_MAILBOX__CHECK_SECONDS=0.3, RELAY_LISTEN="false")
        machine.start()
        eventually(lambda: telegram.pinned("macbook"))
    eventually(lambda: any("Two daemons" in line for line in telegram.lines("macbook")))

    eventually(lambda: "twin" in macbook.one("status", "--json")["parts"])
    macmini.stop()
    eventually(lambda: "twin" not in macbook.one("status", "--json")["parts"])


def test_a_different_secret_is_shown_with_its_fix_and_mending_it_delivers(macbook, wsl, telegram):
    wsl.set(RELAY_SECRET="only-on-wsl")
    macbook.start()
    wsl.start()
    macbook.ok("send", "macbook", "wsl", "알림", "잠김")
    eventually(lambda: "same tokens and RELAY_SECRET" in wsl.ok("status"))
    eventually(lambda: any("cannot get messages" in line for line in telegram.lines("wsl")))

    macbook.set(RELAY_SECRET="only-on-wsl")
    assert wsl.take()["text"] == "잠김"
    eventually(lambda: "cannot be opened" not in wsl.ok("status"))


def test_a_different_device_table_is_told_once_and_stops_nothing(macbook, wsl, telegram):
    wsl.configure('[devices.pi]\nemoji = "🥧"\n')
    macbook.start()
    wsl.start()
    for text in ("하나", "둘"):
        wsl.ok("send", "wsl", "macbook", "알림", text)
        assert macbook.take()["text"] == text

    assert "make the [devices] tables" in macbook.ok("status")
    lines = eventually(lambda: [x for x in telegram.lines("macbook") if "different devices" in x])
    assert len(lines) == 1
    assert not any("different devices" in line for line in telegram.lines("wsl"))


def test_a_long_backlog_crosses_in_a_few_edits_and_its_lines_are_joined(macbook, wsl, telegram):
    texts = [f"번호 {number}" for number in range(120)]
    for text in texts:
        macbook.ok("send", "--queue", "macbook", "wsl", "알림", text)
    telegram.flood_limits = True
    macbook.start()
    wsl.start()

    first = wsl.take()
    assert [m["text"] for m in [first, *wsl.rows("recv", "--all", "--json")]] == texts
    assert telegram.count("editMessageMedia", "macbook") <= 3
    shown = [f"[🍎→🪟] [알림] {text}" for text in texts]
    eventually(lambda: "\n".join(telegram.lines("wsl")).split("\n") == shown)
    assert len(telegram.lines("wsl")) <= 2
