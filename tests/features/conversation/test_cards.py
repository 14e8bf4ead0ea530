"""Cards and trouble in the chat, with real daemons and a stand-in for the agent's program."""

import time

from relay.features.conversation.routing import known_agents
from relay.sandbox.machine import eventually
from relay.sandbox.telegram import GROUP, OWNER
from tests.features.agents.standin import roster


def posts(telegram, bot, chat=OWNER):
    return [m for m in telegram.messages(bot, chat) if m.sender != OWNER and m.text]


def showing(telegram, bot, words, button=None):
    """Wait for the newest of the bot's posts with these words, and perhaps that button."""

    def find():
        found = [m for m in posts(telegram, bot) if words in m.text]
        return found and (button is None or button in found[-1].buttons) and found[-1]

    return eventually(find)


def toast(telegram, bot, message, label="", **options):
    tap = telegram.tap(bot, message, label, **options)
    eventually(lambda: tap.answered)
    return tap.text


def test_a_card_follows_work_on_another_device_across_restarts(macbook, wsl, join, telegram):
    macbook.set(RELAY_DEVICES__WSL__URL=wsl.url)
    api = join()
    wsl.start()
    macbook.start()
    eventually(lambda: roster(macbook))
    typed = telegram.say("macbook", "wsl/api: fix the discount")
    api.begin()
    api.plan(("Reproduce it", "completed"), ("Fix the rounding", "in_progress"))
    api.say("It rounds **twice**.")
    api.step(command=f"TOKEN={telegram.bots['wsl'].token} pytest")
    api.step("Edit", file_path=api.folder / "cart.py")
    telegram.say("macbook", "wsl/api: leave the coupons alone")
    assert "coupons" in api.hear()

    card = showing(telegram, "macbook", "cart.py", "Stop")
    assert (card.reply_to, card.silent) == (typed, True)
    assert all(each in card.text for each in ("api is working", "▶ Fix the", "It rounds twice."))
    assert telegram.bots["wsl"].token not in card.text
    # A post that is not yet recorded would be repeated after the crash.
    eventually(lambda: macbook.rt.db.value("SELECT 1 FROM posted WHERE kind = 'card'"))
    for machine in (macbook, wsl):
        machine.kill()
        machine.start()
    api.end("Fixed.")
    ended = showing(telegram, "macbook", "finished in", "Diff")
    assert (ended.id, list(ended.buttons)) == (card.id, ["Diff"])
    assert ended.text.endswith("changed cart.py")
    assert "no longer applies" in toast(telegram, "macbook", card, "Stop")
    showing(telegram, "macbook", "Fixed.")
    assert len(posts(telegram, "macbook")) == 2
    assert not posts(telegram, "wsl")


def test_trouble_is_told_once_and_its_buttons_act_once(wsl, join, telegram):
    api, web = join("api"), join("web")
    wsl.start()
    eventually(lambda: len(roster(wsl)) == 2)
    typed = telegram.say("wsl", "wsl/api: migrate the users")
    api.begin()
    api.say("Half are done.")
    api.end("", "error", error="authentication_failed", last_assistant_message="Run /login")
    stall = showing(telegram, "wsl", "has stalled")
    assert (stall.reply_to, stall.silent) == (typed, False)
    assert list(stall.buttons) == ["Go on", "Hand over", "Stop"]
    assert "Run /login" in stall.text
    assert "Half are done." in stall.text
    assert "no longer applies" in toast(telegram, "wsl", stall, data="order:launch")
    toast(telegram, "wsl", stall, "Go on")
    assert "no longer applies" in toast(telegram, "wsl", stall, "Go on")
    assert "migrate the users" in api.begin()

    wsl.ok("send", "wsl", "wsl/api", "명령", "a script's order")
    api.meet_limit(time.time() + 3600)
    limit = showing(telegram, "wsl", "The work goes on by itself at", "Hand over")
    assert "no longer applies" in toast(telegram, "wsl", stall, "Stop")
    assert "no longer applies" in toast(telegram, "wsl", limit, data="order:go")
    toast(telegram, "wsl", limit, "Hand over")
    choices = showing(telegram, "wsl", "Who should go on", "→ wsl/web")
    assert list(choices.buttons) == ["→ wsl/web", "Back"]
    toast(telegram, "wsl", choices, "→ wsl/web")
    assert "migrate the users" in web.begin()
    web.end("All migrated.")
    showing(telegram, "wsl", "All migrated.")
    assert not showing(telegram, "wsl", "The order was handed over to wsl/web").buttons
    loud = [each for each in posts(telegram, "wsl") if not each.silent and "→" not in each.text]
    assert [each.id for each in loud] == [stall.id, limit.id]
    assert not any(each.buttons for each in loud)


def test_a_limit_with_no_time_a_script_and_an_agent_that_is_not_running(wsl, join, telegram):
    api, web = join("api"), join("web")
    wsl.start()
    eventually(lambda: len(roster(wsl)) == 2)
    web.quit()
    telegram.say("wsl", "wsl/web: deploy")
    order = wsl.ok("send", "wsl", "wsl/api", "명령", "nightly report")
    api.begin()
    api.meet_limit(continues=False)
    limit = showing(telegram, "wsl", "has not said when", "Stop")
    assert "nightly report" in limit.text
    assert "usage limit" in wsl.ok("notify", "recent")
    wsl.ok("retry", order)
    api.begin()
    assert not showing(telegram, "wsl", "The work went on").buttons
    api.meet_limit(continues=False)
    assert showing(telegram, "wsl", "has not said when", "Stop").id == limit.id
    toast(telegram, "wsl", limit, "Stop")
    eventually(lambda: wsl.status_of(order) == "FAILED cancelled")

    absent = showing(telegram, "wsl", "wsl/web is not running")
    assert absent.buttons["Start"].startswith("start:")
    assert sum("not running" in each.text for each in posts(telegram, "wsl")) == 1


def test_a_watched_turn_and_an_order_from_a_group_show_in_private(macbook, wsl, join, telegram):
    macbook.set(RELAY_DEVICES__WSL__URL=wsl.url, TELEGRAM_CHAT_ID_MACBOOK=GROUP)
    api, web = join("api"), join("web")
    wsl.start()
    macbook.start()
    eventually(lambda: len(roster(macbook)) == 2)
    api.begin("unseen")
    api.end("Nobody watched this.")
    telegram.say("macbook", "/watch wsl/api")
    watching = showing(telegram, "macbook", "You now see", "Stop watching")
    bot = telegram.bots["macbook"].username
    telegram.say("macbook", f"/to@{bot} wsl/web tidy up", chat=GROUP)
    web.begin()
    telegram.say("macbook", "wsl/web: /unwatch")
    showing(telegram, "macbook", "Nothing was being watched.")
    api.begin("typed")
    api.step(command="make lint")
    api.measure(42, time.time() + 3600, context=31, model="opus")
    card = showing(telegram, "macbook", "make lint")
    api.end("Lint is **clean**.")
    assert showing(telegram, "macbook", "wsl/api: Lint is clean.").id > card.id
    assert showing(telegram, "macbook", "worked for").id == card.id
    assert "no longer watched" in toast(telegram, "macbook", watching, "Stop watching")
    assert not telegram.find("macbook", "Nobody watched")

    assert "“tidy up”" in showing(telegram, "macbook", "wsl/web is working", "Stop").text
    assert not posts(telegram, "macbook", GROUP)

    def has_heard():
        known = {each.agent: entry for each, entry in known_agents(macbook.rt).items()}
        is_free = known["api"].activity == "idle" and not known["api"].message_id
        return is_free and known["api"].usage.context == 31 and known["web"].message_id

    eventually(has_heard)
    telegram.say("macbook", "/usage")
    assert "31% of the conversation" in showing(telegram, "macbook", "42% of 5h, resets").text
    telegram.say("macbook", "/agents")
    listed = showing(telegram, "macbook", "wsl/api is free")
    toast(telegram, "macbook", listed, "Stop wsl/web's order")
    showing(telegram, "macbook", "wsl/web was stopped after")

    unknown_here = wsl.ok("send", "wsl", "wsl/api", "명령", "from a script")
    api.begin()
    eventually(lambda: unknown_here in macbook.ok("agents", "--json"))
    telegram.say("macbook", "/agents")
    listed = showing(telegram, "macbook", "wsl/api is working", "Stop wsl/api's order")
    toast(telegram, "macbook", listed, "Stop wsl/api's order")
    eventually(lambda: wsl.status_of(unknown_here) == "FAILED cancelled")


def test_a_refusal_after_a_hand_over_comes_with_ways_that_work(macbook, wsl, join, telegram):
    macbook.set(RELAY_DEVICES__WSL__URL=wsl.url)
    wsl.configure('[agents.bad]\ndevice = "wsl"\ncommand = ["false"]\n')
    api, web = join("api"), join("web")
    wsl.start()
    macbook.start()
    eventually(lambda: len(roster(macbook)) == 3)
    telegram.say("macbook", "wsl/api: migrate the users")
    api.begin()
    api.end("", "aborted")
    for words, heir in ("has stalled", "→ wsl/bad"), ("stuck with wsl/bad", "→ wsl/web"):
        toast(telegram, "macbook", showing(telegram, "macbook", words, "Hand over"), "Hand over")
        toast(telegram, "macbook", showing(telegram, "macbook", words, heir), heir)
    assert "migrate the users" in web.begin()
