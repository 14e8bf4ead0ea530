import json
import threading
from contextlib import suppress
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from relay.protocol.times import DAY
from relay.sandbox.machine import eventually
from relay.sandbox.telegram import Fault
from relay.sync import peers
from tests.crashing import Fuse
from tests.faces.chat.talking import ask, chat_health, is_listening, listen


def call(telegram, name, method):
    with urlopen(f"{telegram.url}/bot{telegram.bots[name].token}/{method}") as reply:
        return json.load(reply)["result"]


def reason_for_not_listening(machine):
    health = chat_health(machine)
    said = health.problem or health.note or ""
    return said.startswith("not listening:") and said


def give_to_plugin(machine, token):
    machine.paths.plugin_env_file.parent.mkdir(parents=True)
    machine.paths.plugin_env_file.write_text(f"TELEGRAM_BOT_TOKEN={token}\n")


def test_only_its_own_bot_is_polled_and_gets_a_menu(telegram, wsl):
    give_to_plugin(wsl, telegram.bots["macbook"].token)
    listen(wsl)
    menu = eventually(lambda: telegram.bots["wsl"].commands)
    names = {entry["command"] for entry in menu}
    assert names >= {"status", "pending", "recent", "inbox", "board", "jobs", "stop", "help"}
    assert not names & {"send", "start"}
    assert {each.bot for each in telegram.calls("getUpdates")} == {"wsl"}


@pytest.mark.parametrize("obstacle", ["listen", "plugin", "webhook"])
def test_a_bot_that_is_not_free_is_never_polled(telegram, wsl, obstacle):
    bot = telegram.bots["wsl"]
    if obstacle == "listen":
        wsl.set(RELAY_LISTEN="false")
    elif obstacle == "plugin":
        give_to_plugin(wsl, bot.token)
    else:
        bot.webhook = "https://hooks.invalid/bot"
    wsl.start()
    assert obstacle in eventually(lambda: reason_for_not_listening(wsl))
    assert chat_health(wsl).problem is None
    assert telegram.count("getUpdates") == telegram.count("setMyCommands") == 0


def test_a_webhook_stays_even_when_the_settings_insist_on_listening(telegram, wsl):
    wsl.set(RELAY_LISTEN="true")
    give_to_plugin(wsl, telegram.bots["wsl"].token)
    listen(wsl)
    call(telegram, "wsl", "setWebhook?url=https://hooks.invalid/bot")
    eventually(lambda: "never deletes" in (chat_health(wsl).problem or ""))
    assert telegram.bots["wsl"].webhook
    assert telegram.count("deleteWebhook") == 0


def test_a_plugin_that_is_set_up_later_gets_the_bot_and_its_menu_back(telegram, wsl):
    listen(wsl)
    eventually(lambda: telegram.bots["wsl"].commands)
    give_to_plugin(wsl, telegram.bots["wsl"].token)
    telegram.inject_update("wsl", {})
    assert "plugin" in eventually(lambda: reason_for_not_listening(wsl))
    eventually(lambda: telegram.bots["wsl"].commands == [])


def test_it_yields_to_a_rival_poller_and_tells_its_peers(telegram, macbook, wsl):
    telegram.echo_pins = False  # The rival stops at the first update that it hears.
    listen(macbook, wsl)

    def peer_thinks_it_listens():
        presence = peers.load(macbook.rt.db, "wsl").presence
        return presence and presence.listens

    eventually(peer_thinks_it_listens)
    heard = []

    def rival():
        while not heard:
            with suppress(HTTPError):
                heard.extend(call(telegram, "wsl", "getUpdates?timeout=30"))

    threading.Thread(target=rival, daemon=True).start()
    eventually(lambda: "yields" in wsl.ok("status"))
    eventually(lambda: not peer_thinks_it_listens())
    telegram.say("wsl", "for the rival")
    assert eventually(lambda: heard)[0]["message"]["text"] == "for the rival"
    assert wsl.ok("recv") == ""


def test_one_conflict_ends_the_listening_only_in_the_first_minutes(telegram, macbook, wsl):
    listen(macbook, wsl)
    conflict = Fault.refuse(409, "Conflict: terminated")
    telegram.fail(conflict, "getUpdates", bot="macbook", times=1)
    telegram.inject_update("macbook", {})
    eventually(lambda: "yields" in (chat_health(macbook).problem or ""))

    telegram.clock_offset = 600
    ask(telegram, "wsl", "/help")
    telegram.fail(conflict, "getUpdates", bot="wsl", times=1)
    ask(telegram, "wsl", "/help")
    assert "/send" in ask(telegram, "wsl", "/help")


def test_a_further_bot_is_listened_to_whoever_has_this_devices(telegram, wsl):
    desk = telegram.add_bot("desk")
    wsl.set(RELAY_LISTEN="false", RELAY_CHAT_TOKEN=desk.token)
    wsl.start()
    assert "🪟 wsl" in ask(telegram, "desk", "/status")
    eventually(lambda: desk.commands)
    assert {each.bot for each in telegram.calls("getUpdates")} == {"desk"}
    assert desk.token not in wsl.ok("config")
    wsl.set(RELAY_CHAT_TOKEN=telegram.bots["macbook"].token)
    eventually(lambda: "is macbook's bot" in wsl.run("status").stdout)
    assert telegram.count("getUpdates", bot="macbook") == 0


@pytest.mark.parametrize("fault", [Fault.bad_gateway(), Fault.garbage()], ids=["502", "garbage"])
def test_it_is_not_healthy_while_deaf_and_recovers(telegram, wsl, fault):
    listen(wsl)
    telegram.fail(fault, "getUpdates")
    telegram.inject_update("wsl", {})
    eventually(lambda: not wsl.one("status", "--json")["parts"]["chat"]["ok"])
    telegram.say("wsl", "meanwhile")
    telegram.heal()
    assert wsl.take()["text"] == "meanwhile"
    eventually(lambda: is_listening(wsl))


def test_a_start_with_no_network_recovers(telegram, wsl):
    with telegram.offline():
        wsl.start()
        assert "cannot reach" in eventually(lambda: reason_for_not_listening(wsl))
    assert "/send" in ask(telegram, "wsl", "/start")


def test_an_update_that_comes_twice_is_obeyed_once(telegram, wsl):
    wsl.start()  # What was typed before the first start would wait for the owner's yes.
    wsl.stop()
    telegram.say("wsl", "once")
    (update,) = call(telegram, "wsl", "getUpdates")
    telegram.fail(Fault.lost_answer(), "getUpdates", times=1)
    wsl.start()
    assert wsl.take()["text"] == "once"
    telegram.inject_update("wsl", update)
    ask(telegram, "wsl", "/help")
    assert wsl.ok("recv") == ""


def test_update_ids_that_restart_lower_lose_nothing(telegram, wsl):
    listen(wsl)
    ask(telegram, "wsl", "/help")
    wsl.stop()
    telegram.clock_offset = 8 * DAY
    telegram.say("wsl", "after a quiet week")
    wsl.start()
    assert wsl.take()["text"] == "after a quiet week"


def test_malformed_updates_hold_up_nothing(telegram, wsl):
    bot = {"id": telegram.bots["macbook"].id, "is_bot": True, "first_name": "x"}
    pushed = {"message_id": 1, "date": 1, "from": bot, "chat": {"id": 1, "type": "private"}}
    for message in (None, 7, {}, {"from": []}, {"from": bot}, pushed | {"text": "relay:?"}):
        telegram.inject_update("wsl", {"message": message})
    wsl.start()
    assert "/send" in ask(telegram, "wsl", "/help")
    assert len(telegram.lines("wsl")) == 1


def test_a_filter_that_another_client_left_on_the_bot_is_widened(telegram, wsl):
    call(telegram, "wsl", "getUpdates?allowed_updates=%5B%22poll%22%5D")
    listen(wsl)
    assert "/send" in ask(telegram, "wsl", "/help")
    assert call(telegram, "wsl", "getWebhookInfo")["allowed_updates"] == [
        "poll",
        "message",
        "edited_message",
        "callback_query",
    ]


def test_a_crash_at_any_commit_neither_loses_nor_repeats_the_owners_words(telegram, wsl):
    fuse = Fuse(wsl)
    for steps in range(1, 5):
        listen(wsl)
        ask(telegram, "wsl", "/help")
        eventually(lambda: not wsl.rt.db.value("SELECT count(*) FROM posts"))
        fuse.light(steps)
        telegram.say("wsl", f"word {steps}")
        eventually(fuse.has_blown)
        wsl.kill()
    listen(wsl)
    ask(telegram, "wsl", "/help")
    texts = [each["text"] for each in wsl.rows("recv", "--all", "--json")]
    assert texts == [f"word {steps}" for steps in range(1, 5)]
