"""The simulator keeps the Bot API's rules."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relay.sandbox.telegram import GROUP, OWNER
from relay.sandbox.telegram.files import MAX_DOWNLOAD, MAX_UPLOAD, REPLACED_FILES_KEPT
from relay.sandbox.telegram.flood import Allowance
from relay.sandbox.telegram.refusals import Refusal
from tests.sandbox.client import Client, refused

HOUR = 3600
STRANGER = 42


@pytest.fixture
def wsl(telegram):
    return Client(telegram, "wsl")


@pytest.fixture
def macbook(telegram):
    return Client(telegram, "macbook")


@pytest.fixture
def long_poll(telegram, wsl):
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(wsl.heard, timeout=50)
        while not telegram.count("getUpdates"):
            time.sleep(0.005)
        yield poll


def test_no_bot_hears_what_a_bot_posts_or_edits(telegram, wsl, macbook):
    wsl.editMessageText(message_id=wsl.post("draft"), text="final")
    wsl.post("to all", chat_id=GROUP)
    assert wsl.getUpdates() == macbook.getUpdates() == []
    assert telegram.lines("wsl") == ["final"]
    assert telegram.lines("wsl", GROUP) == ["to all"]
    assert telegram.messages("macbook", GROUP) == []


def test_a_message_keeps_its_options(telegram, wsl):
    question = telegram.say("wsl", "there?", chat=GROUP)
    wsl.post(
        chat_id=GROUP,
        reply_parameters={"message_id": question},
        message_thread_id=7,
        disable_notification=True,
        link_preview_options={"is_disabled": True},
        parse_mode="HTML",
    )
    asked, answer = telegram.messages("wsl", GROUP)
    assert (asked.sender, answer.sender) == (OWNER, wsl.bot.id)
    assert (answer.reply_to, answer.thread, answer.parse_mode) == (question, 7, "HTML")
    assert answer.silent
    assert not answer.link_preview


def test_a_reply_to_nothing_needs_permission(telegram, wsl):
    with refused("message to be replied not found"):
        wsl.post(reply_parameters={"message_id": 99})
    wsl.post(reply_parameters={"message_id": 99, "allow_sending_without_reply": True})
    assert [message.reply_to for message in telegram.messages("wsl")] == [None]


@pytest.mark.parametrize(
    ("sent", "shown"),
    [
        (" \n a\tb\x00c\r\nd \n", "a b c\nd"),
        ("a\u2028\u202e\u030a\u0333\u033fb", "ab"),
        ("🍎" * 4096, "🍎" * 4096),
    ],
    ids=["controls", "removed", "longest"],
)
def test_text_is_altered(wsl, sent, shown):
    assert wsl.sendMessage(text=sent)["text"] == shown


@pytest.mark.parametrize(
    ("params", "description"),
    [
        ({"text": ""}, "400 .* text is empty"),
        ({"text": " \u200b\t"}, "400 .* must be non-empty"),
        ({"text": "a" * 4097}, "400 .* too long"),
        ({"chat_id": STRANGER}, "400 .* chat not found"),
        ({"chat_id": "@nobody"}, "400 .* chat not found"),
        ({"reply_parameters": "{"}, "400 .* can't parse"),
    ],
)
def test_a_bad_message_is_refused(telegram, wsl, params, description):
    with refused(description):
        wsl.post(**params)
    assert telegram.lines("wsl") == []


@pytest.mark.parametrize(
    ("setting", "value", "chat", "description"),
    [
        ("blocked", True, OWNER, "403 .* blocked by the user"),
        ("kicked", True, GROUP, "403 .* was kicked"),
        ("revoked", True, OWNER, "401 Unauthorized"),
        ("token", "nonsense", OWNER, "404 Not Found"),
    ],
)
def test_a_bot_can_lose_its_access(wsl, setting, value, chat, description):
    setattr(wsl.bot, setting, value)
    with refused(description):
        wsl.post(chat_id=chat)


def test_unknown_tokens_and_methods_are_refused(wsl):
    assert wsl.request("/bot1:wrong/getMe")[0] == 401
    with refused("404 Not Found"):
        wsl.sendPigeon()


def test_a_bot_writes_only_to_people_who_started_it(telegram, wsl, macbook):
    telegram.say("wsl", "/start", user=STRANGER)
    wsl.post(chat_id=STRANGER)
    with refused("403 .* can't initiate conversation"):
        macbook.post(chat_id=STRANGER)


def test_an_upgraded_group_names_its_new_id(telegram, wsl):
    telegram.add_group(-77)
    new_id = telegram.upgrade_group(-77)
    with refused("upgraded to a supergroup") as refusal:
        wsl.post(chat_id=-77)
    assert refusal.value.parameters == {"migrate_to_chat_id": new_id}
    assert wsl.getChat(chat_id=new_id)["type"] == "supergroup"


@pytest.mark.parametrize("enabled", ["wsl", "macbook"])
def test_bot_to_bot_needs_the_mode_on_both(telegram, wsl, macbook, enabled):
    telegram.bots[enabled].bot_to_bot = True
    with refused("USER_BOT_TO_BOT_DISABLED"):
        macbook.post(chat_id=f"@{wsl.bot.username}")


def test_a_bot_receives_another_bots_document_under_its_own_file_id(wsl, macbook):
    wsl.bot.bot_to_bot = macbook.bot.bot_to_bot = True
    sent = macbook.sendDocument(chat_id=f"@{wsl.bot.username}", document=b"parcel")
    [update] = wsl.getUpdates()
    message = update["message"]
    assert message["from"]["id"] == message["chat"]["id"] == macbook.bot.id
    assert wsl.download(message["document"]["file_id"]) == b"parcel"
    with refused("wrong file_id"):
        wsl.download(sent["document"]["file_id"])
    assert macbook.getUpdates() == []


def test_the_pin_that_was_sent_last_wins(telegram, wsl):
    older, newer = wsl.post(), wsl.post()
    wsl.pinChatMessage(message_id=newer)
    wsl.pinChatMessage(message_id=older)
    assert wsl.shown_pin() == telegram.pinned("wsl").id == newer
    wsl.unpinChatMessage(message_id=newer)
    assert wsl.shown_pin() == older
    wsl.deleteMessage(message_id=older)
    assert wsl.shown_pin() is None


def test_every_pin_adds_a_service_line_which_may_come_back(telegram, wsl):
    message = wsl.post()
    wsl.pinChatMessage(message_id=message)
    telegram.echo_pins = False
    wsl.pinChatMessage(message_id=message)
    [update] = wsl.getUpdates()
    assert update["message"]["pinned_message"]["message_id"] == message
    assert len(telegram.service_lines("wsl")) == 2


def test_the_owner_can_cover_unpin_and_clear(telegram, wsl):
    ours = wsl.post()
    wsl.pinChatMessage(message_id=ours)
    theirs = telegram.say("wsl", "shopping list", pin=True)
    assert wsl.shown_pin() == theirs
    telegram.unpin_all("wsl")
    assert wsl.shown_pin() is None
    telegram.clear_chat("wsl")
    with refused("message to edit not found"):
        wsl.editMessageText(message_id=ours, text="new")


def test_a_stale_pin_hides_the_owners_change_but_not_an_edit(telegram, wsl):
    telegram.stale_pins = True
    message = wsl.post()
    wsl.pinChatMessage(message_id=message)
    telegram.unpin_all("wsl")
    wsl.editMessageText(message_id=message, text="edited")
    assert wsl.getChat()["pinned_message"]["text"] == "edited"
    telegram.clock_offset = 60
    assert wsl.shown_pin() is None


def test_an_edit_must_change_a_message_of_the_bots_own(telegram, wsl):
    message = wsl.sendDocument(document=b"x", caption="same")
    target = {"message_id": message["message_id"]}
    media = {"type": "document", "media": message["document"]["file_id"], "caption": "same"}
    with refused("message is not modified"):
        wsl.editMessageCaption(caption=" same ", **target)
    with refused("message is not modified"):
        wsl.editMessageMedia(media=media, **target)
    with refused("caption is too long"):
        wsl.editMessageCaption(caption="a" * 1025, **target)
    with refused("no text in the message"):
        wsl.editMessageText(text="text", **target)
    with refused("can't be edited"):
        wsl.editMessageText(message_id=telegram.say("wsl", "mine"), text="ours")


def test_after_48_hours_a_message_can_be_edited_but_not_deleted(telegram, wsl):
    first, second = wsl.post(), wsl.post()
    telegram.clock_offset = 47 * HOUR
    wsl.deleteMessage(message_id=first)
    telegram.clock_offset = 49 * HOUR
    with refused("can't be deleted"):
        wsl.deleteMessage(message_id=second)
    wsl.editMessageText(message_id=second, text="emptied")
    assert telegram.lines("wsl") == ["emptied"]


def test_each_upload_has_its_own_ids_which_belong_to_one_bot(wsl, macbook):
    message = wsl.sendDocument(document=b"same")
    first, second = message["document"], wsl.replace(message["message_id"], b"same")
    assert first["file_unique_id"] != second["file_unique_id"]
    assert wsl.download(first["file_id"]) == b"same"
    with refused("wrong file identifier"):
        macbook.sendDocument(document=first["file_id"])
    path = wsl.getFile(file_id=first["file_id"])["file_path"]
    assert macbook.request(f"/file/bot{macbook.bot.token}/{path}")[0] == 404


def test_files_have_size_limits(wsl):
    def upload(size):
        return wsl.sendDocument(document=bytes(size))["document"]["file_id"]

    assert len(wsl.download(upload(MAX_DOWNLOAD))) == MAX_DOWNLOAD
    too_big_to_fetch = upload(MAX_DOWNLOAD + 1)
    with refused("file is too big"):
        wsl.download(too_big_to_fetch)
    with refused("must be non-empty"):
        upload(0)
    for size in (MAX_UPLOAD + 1, MAX_UPLOAD + 2**21):
        with refused("413"):
            upload(size)


def test_old_versions_are_forgotten_unless_a_message_still_shows_them(telegram, wsl):
    message = wsl.sendDocument(document=b"shown twice")
    shared = wsl.sendDocument(document=message["document"]["file_id"])["document"]
    versions = [wsl.replace(message["message_id"], b"v") for _ in range(REPLACED_FILES_KEPT + 2)]
    with refused("wrong file_id"):
        wsl.download(versions[0]["file_id"])
    assert wsl.download(versions[1]["file_id"]) == b"v"
    assert wsl.download(shared["file_id"]) == b"shown twice"
    assert telegram.calls("editMessageMedia")[0].params["new"] == {"name": "a.bin", "size": 1}


def test_an_offset_deletes_updates_for_every_client(telegram, wsl):
    for text in "abcd":
        telegram.say("wsl", text)
    [first] = wsl.getUpdates(limit=1)
    assert wsl.heard(offset=first["update_id"] + 1) == wsl.heard() == ["b", "c", "d"]
    assert wsl.heard(offset=-1) == wsl.heard() == ["d"]


def test_a_batch_holds_at_most_100_updates_however_malformed(telegram, wsl):
    ids = [telegram.inject_update("wsl", {"message": 5}) for _ in range(101)]
    assert wsl.getUpdates(limit=500) == [{"update_id": n, "message": 5} for n in ids[:100]]


def test_allowed_updates_outlives_the_call(telegram, wsl):
    wsl.getUpdates(allowed_updates=["callback_query"])
    wsl.getUpdates()
    telegram.say("wsl", "dropped")
    wsl.getUpdates(allowed_updates=[])
    telegram.say("wsl", "kept")
    assert wsl.heard() == ["kept"]


def test_updates_expire_and_after_a_week_their_ids_go_down(telegram, wsl):
    before = telegram.inject_update("wsl", {})
    telegram.clock_offset = 25 * HOUR
    assert wsl.getUpdates() == []
    telegram.clock_offset = 8 * 24 * HOUR
    assert telegram.inject_update("wsl", {}) < before
    telegram.expire_updates()
    assert wsl.getUpdates() == []


def test_a_long_poll_returns_when_someone_writes(telegram, wsl, long_poll):
    wsl.getWebhookInfo()
    telegram.say("wsl", "wake up")
    assert long_poll.result() == ["wake up"]


def test_the_older_of_two_pollers_gets_the_conflict(wsl, long_poll):
    assert wsl.getUpdates() == []
    with refused("409 .* terminated by other getUpdates"):
        long_poll.result()


def test_a_webhook_shuts_pollers_out(wsl, long_poll):
    wsl.setWebhook(url="https://hook.invalid/")
    with refused("409 .* terminated by setWebhook"):
        long_poll.result()
    with refused("409 .* webhook is active"):
        wsl.getUpdates()
    assert wsl.getWebhookInfo()["url"] == "https://hook.invalid/"
    wsl.deleteWebhook()
    assert wsl.getUpdates() == []


def test_commands_are_checked_and_kept_by_scope(wsl):
    commands = [{"command": "status", "description": "How things are"}]
    scope = {"type": "chat", "chat_id": OWNER}
    wsl.setMyCommands(commands=commands, scope=scope)
    with refused("BOT_COMMAND_INVALID"):
        wsl.setMyCommands(commands=[{"command": "Status", "description": "x"}])
    assert wsl.getMyCommands(scope=scope) == wsl.bot.commands == commands
    assert wsl.getMyCommands() == []


def test_edits_use_up_the_allowance_for_sends(telegram, wsl, macbook):
    def edit_until_refused(message):
        for number in range(1000):
            wsl.editMessageText(message_id=message, text=str(number))

    telegram.flood_limits = True
    with refused("429 Too Many Requests: retry after 1") as refusal:
        edit_until_refused(wsl.post())
    macbook.post()
    wsl.post(chat_id=GROUP)
    telegram.clock_offset += refusal.value.parameters["retry_after"]
    wsl.post("after the wait")
    assert telegram.lines("wsl")[1:] == ["after the wait"]


def admitted(attempts):
    allowance, times = Allowance(), []
    for chat, now in attempts:
        try:
            allowance.spend(chat, now)
        except Refusal:
            continue
        times.append(now)
    return times


def test_the_flood_limits_of_a_chat_a_group_and_a_bot():
    assert admitted((OWNER, second) for second in range(3) for _ in range(20)) == [0] * 10 + [1, 2]
    assert admitted((GROUP, second) for second in range(61)) == [*range(20), 60]
    assert len(admitted((chat, 0) for chat in range(1, 50))) == 30


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.sampled_from([OWNER, GROUP]), st.lists(st.integers(0, 8), min_size=40, max_size=80))
def test_waiting_as_long_as_told_is_always_enough(chat, eighths):
    allowance, now = Allowance(), 0.0
    for gap in eighths:
        now += gap / 8
        try:
            allowance.spend(chat, now)
        except Refusal as refusal:
            wait = refusal.parameters["retry_after"]
            with refused("Too Many Requests"):
                allowance.spend(chat, now + wait - 1)
            now += wait
            allowance.spend(chat, now)
