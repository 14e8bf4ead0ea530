"""The simulator keeps the rules for buttons, reactions, entities, pictures and topics."""

import pytest

from relay.sandbox.telegram import GROUP, picture
from relay.sandbox.telegram.pictures import MAX_BYTES, sides
from relay.telegram.post import Post
from tests.sandbox.client import Client, refused


@pytest.fixture
def wsl(telegram):
    return Client(telegram, "wsl")


def buttons(**data):
    return {"inline_keyboard": [[{"text": k, "callback_data": v} for k, v in data.items()]]}


def heard(client):
    return [update["message"] for update in client.getUpdates()]


def test_a_buttons_data_is_1_to_64_bytes(wsl):
    wsl.post(reply_markup=buttons(Yes="x" * 64))
    for data in ("", "x" * 65, "가" * 22):
        with refused("BUTTON_DATA_INVALID"):
            wsl.post(reply_markup=buttons(Yes=data))


def test_an_edit_drops_the_buttons_and_an_old_screen_can_still_tap(telegram, wsl):
    asked = telegram.message("wsl", wsl.post("go?", reply_markup=buttons(Yes="y", No="n")))
    wsl.editMessageReplyMarkup(message_id=asked.id, reply_markup=buttons(No="n"))
    assert telegram.find("wsl", "go?").buttons == {"No": "n"}
    wsl.editMessageText(message_id=asked.id, text="go?")
    assert not telegram.find("wsl", "go?").buttons
    telegram.tap("wsl", asked, "Yes")
    telegram.tap("wsl", asked, data="forged", user=42)
    stale, forged = (update["callback_query"] for update in wsl.getUpdates())
    assert (stale["data"], forged["data"], forged["from"]["id"]) == ("y", "forged", 42)
    assert "reply_markup" not in stale["message"]


def test_a_tap_is_answered_once_and_waits_for_150_seconds(telegram, wsl):
    asked = telegram.message("wsl", wsl.post(reply_markup=buttons(Yes="y")))
    telegram.say("wsl", "words wait for a day")
    first, second = telegram.tap("wsl", asked, "Yes"), telegram.tap("wsl", asked, "Yes")
    telegram.clock_offset = 140
    assert len(wsl.getUpdates()) == 3
    wsl.answerCallbackQuery(callback_query_id=first.id, text="Done")
    assert (first.answered, first.text, second.answered) == (True, "Done", False)
    with refused("query is too old"):
        wsl.answerCallbackQuery(callback_query_id=first.id)
    telegram.clock_offset = 151
    assert wsl.heard() == ["words wait for a day"]
    with refused("query is too old"):
        wsl.answerCallbackQuery(callback_query_id=second.id)


def test_a_tap_needs_to_be_an_allowed_update(telegram, wsl):
    wsl.getUpdates(allowed_updates=["message"])
    telegram.tap("wsl", telegram.message("wsl", wsl.post()), data="y")
    assert wsl.getUpdates() == []


def test_only_some_emoji_are_reactions(telegram, wsl):
    line = wsl.post()

    def react(emoji):
        chosen = [{"type": "emoji", "emoji": each} for each in emoji]
        wsl.setMessageReaction(message_id=line, reaction=chosen)
        return telegram.message("wsl", line).reaction

    assert [react("👀"), react("👍"), react("")] == ["👀", "👍", None]
    for emoji in ("✅", "❌", "⏳", "👍👎"):
        with refused("REACTION"):
            react(emoji)


def test_entities_count_utf16_units_and_follow_the_altered_text(telegram, wsl):
    line = wsl.post("  🍎\r\nls -l\n", entities=[{"type": "pre", "offset": 6, "length": 6}])
    assert telegram.message("wsl", line).marked("pre") == ["ls -l"]
    for entity in (
        {"type": "bold", "offset": 1, "length": 1},
        {"type": "bold", "offset": 2, "length": 2},
        {"type": "heading", "offset": 0, "length": 2},
        {"type": "text_link", "offset": 0, "length": 2, "url": "docs/a.md"},
    ):
        with refused("400"):
            wsl.post("🍎a", entities=[entity])


def test_a_photo_is_recompressed_and_has_limits(telegram, wsl):
    *_, largest = wsl.sendPhoto(photo=picture(40, 2), caption="graph")["photo"]
    kept = wsl.download(largest["file_id"])
    assert kept != picture(40, 2)
    assert sides(kept) == (largest["width"], largest["height"]) == (40, 2)
    assert ([p.caption for p in telegram.photos("wsl")], telegram.documents("wsl")) == (
        ["graph"],
        [],
    )
    for data in (picture(41, 2), picture(9500, 501), b"text", picture() + bytes(MAX_BYTES)):
        with refused("400"):
            wsl.sendPhoto(photo=data)
    with refused("can't use file of type Photo as Document"):
        wsl.sendDocument(document=largest["file_id"])


def test_the_sides_of_other_formats():
    jpeg = b"\xff\xd8\xff\xe0\x00\x04ab\xff\xc0\x00\x11\x08\x00\x03\x00\x07"
    assert [sides(jpeg), sides(b"GIF89a\x07\x00\x03\x00"), sides(jpeg[:9])] == [
        (7, 3),
        (7, 3),
        None,
    ]


def test_a_person_sends_an_album_a_voice_note_and_a_file(telegram, wsl):
    with telegram.together():
        telegram.say("wsl", "why?", photo=b"one", album="7")
        telegram.say("wsl", photo=b"two", album="7")
    telegram.say("wsl", voice=b"ogg")
    telegram.say("wsl", file=("a.log", b"log"), forwarded=True)
    first, second, voice, file = heard(wsl)
    assert (first["caption"], first["media_group_id"], second["media_group_id"]) == (
        "why?",
        "7",
        "7",
    )
    assert not {"text", "caption"} & second.keys()
    assert [wsl.download(size["file_id"]) for size in first["photo"]] == [b"thumbnail", b"one"]
    assert wsl.download(voice["voice"]["file_id"]) == b"ogg"
    assert (file["document"]["file_name"], "forward_origin" in file) == ("a.log", True)


def test_a_reply_can_quote(telegram, wsl):
    telegram.say("wsl", "fix it", reply_to=wsl.post("🍎 disk full"), quote="disk")
    [reply] = heard(wsl)
    assert reply["reply_to_message"]["text"] == "🍎 disk full"
    assert reply["quote"] == {"text": "disk", "position": 3, "is_manual": True}


def test_a_forum_knows_its_topics(telegram, wsl):
    topic = telegram.add_topic()
    telegram.say("wsl", "hello", chat=GROUP, topic=topic)
    [said] = heard(wsl)
    assert said["message_thread_id"] == said["reply_to_message"]["message_id"] == topic
    assert "forum_topic_created" in said["reply_to_message"]
    wsl.post(chat_id=GROUP, message_thread_id=topic)
    assert [message.thread for message in telegram.messages("wsl", GROUP)] == [topic, topic]
    for unknown in (1, topic + 1):
        with refused("message thread not found"):
            wsl.post(chat_id=GROUP, message_thread_id=unknown)


def test_a_private_chat_has_topics_only_once_they_are_switched_on(telegram, wsl):
    with refused("not a forum"):
        wsl.createForumTopic(name="api")
    wsl.bot.has_topics = True
    topic = wsl.createForumTopic(name="api")["message_thread_id"]
    first = wsl.post(message_thread_id=topic)
    wsl.post(reply_parameters={"message_id": first})
    wsl.post("outside")
    assert [message.thread for message in telegram.messages("wsl")] == [topic, topic, None]
    telegram.delete_topic("wsl", topic)
    assert (telegram.lines("wsl"), heard(wsl)) == (["outside"], [])
    with refused("message thread not found"):
        wsl.post(message_thread_id=topic)


def test_of_too_many_entities_a_post_keeps_its_link(telegram, wsl):
    marks = [{"type": "bold", "offset": n, "length": 1} for n in range(150)]
    marks.append({"type": "text_link", "offset": 150, "length": 1, "url": "https://a.example"})
    as_given = telegram.message("wsl", wsl.post("a" * 151, entities=marks))
    fitted = telegram.message("wsl", wsl.post(**Post("a" * 151, marks).request()[1]))
    assert (as_given.marked("text_link"), fitted.marked("text_link")) == ([], ["a"])


def test_a_bot_can_be_added(telegram):
    telegram.add_bot("desk")
    Client(telegram, "desk").post("here")
    assert telegram.lines("desk") == ["here"]


def test_a_persons_edit_keeps_the_date_and_obeys_the_filter(telegram, wsl):
    telegram.say("wsl", "gone by now", age=25 * 3600)
    number = telegram.say("wsl", "prod", age=3600)
    telegram.edit("wsl", number, "staging")
    first, second = wsl.getUpdates(allowed_updates=["message"])
    typed, edited = first["message"], second["edited_message"]
    assert (typed["text"], edited["text"], edited["date"]) == ("prod", "staging", typed["date"])
    assert edited["edit_date"] >= typed["date"] + 3600

    telegram.edit("wsl", number, "unheard")
    assert wsl.getUpdates(offset=second["update_id"] + 1) == []
