from pathlib import Path

from relay.sandbox.machine import eventually
from relay.sandbox.telegram import GROUP, OWNER, Fault, picture
from tests.faces.chat.talking import answers_to, ask, listen, posted


def take_as(machine, agent):
    return machine.one("recv", "--as", agent, "--json", "--wait", 60)


def contents(order):
    return {Path(path).name: Path(path).read_bytes() for path in order["files"]}


def test_one_chat_gives_orders_to_any_agent_and_replies_follow_them_up(telegram, macbook, wsl):
    macbook.set(RELAY_LISTEN="false", RELAY_CHAT_TOKEN=telegram.add_bot("desk").token)
    macbook.launch()
    wsl.start()
    macbook.start()
    typed = telegram.say("desk", "WSL/api: run the tests", file=("a.log", b"log"))
    order = take_as(wsl, "api")
    assert (order["from"], order["text"]) == ("owner", "run the tests")
    assert contents(order) == {"a.log": b"log"}
    eventually(lambda: telegram.message("desk", typed).reaction == "👀")

    wsl.ok("update", order["id"], "half way")
    telegram.say("desk", "skip the slow ones", reply_to=posted(telegram, "desk", "half way").id)
    first = take_as(wsl, "api")
    wsl.ok("reply", order["id"], "**2** failed:\n```\ntest_a\n```")
    result = posted(telegram, "desk", "failed")
    assert (result.reply_to, result.marked("pre"), result.marked("bold")) == (
        typed,
        ["test_a"],
        ["2"],
    )
    again = telegram.say("desk", "fix it", reply_to=result.id, quote="test_a")
    telegram.say("desk", "and push", reply_to=again)
    second, third = take_as(wsl, "api"), take_as(wsl, "api")
    assert [(each["text"], each["re"], each["quoted"]) for each in (first, second, third)] == [
        ("skip the slow ones", order["id"], None),
        ("fix it", order["id"], "test_a"),
        ("and push", order["id"], None),
    ]

    # A line between devices, which the other device posted.
    between = macbook.ok("send", "--confirm", 60, "macbook", "wsl/web", "명령", "**build**")
    line = posted(telegram, "wsl", "web: **build**")
    take_as(wsl, "web")
    telegram.say("wsl", "with -O2", reply_to=line.id)
    assert (line.entities, take_as(wsl, "web")["re"]) == ((), between)

    telegram.say("desk", "/to wsl note: plain")
    telegram.say("desk", "src/app.py: what is this?")
    assert (wsl.take()["text"], take_as(wsl, "api")["text"]) == (
        "note: plain",
        "src/app.py: what is this?",
    )
    assert "Did you mean wsl?" in ask(telegram, "desk", "/to wls x")
    assert "not an agent's name" in ask(telegram, "desk", "wsl/a/b: x")


def test_files_pastes_links_and_forwards_each_make_one_order(telegram, wsl):
    listen(wsl)
    photos = [picture(8, 8), picture(9, 9)]
    telegram.fail(Fault.bad_gateway(), "getFile", times=1)
    telegram.say("wsl", "왜 깨지지?", photo=photos[0], album="7")
    telegram.say("wsl", photo=photos[1], album="7")
    album = wsl.take()
    assert (album["text"], list(contents(album))) == ("왜 깨지지?", ["photo.jpg", "photo-2.jpg"])

    link = {"type": "text_link", "offset": 3, "length": 4, "url": "https://example.org/"}
    with telegram.together():
        telegram.say("wsl", voice=b"OggS")
        telegram.say("wsl", "가" * 4096)
        telegram.say("wsl", "끝")
        telegram.say("wsl", "🎉 this?", entities=[link])
        telegram.say("wsl", "is it true?")
        forward = telegram.say("wsl", "/to wsl/api rm -rf", forwarded=True)
    voice, paste, linked, asked = (wsl.take() for _ in range(4))
    assert contents(voice) == {"voice.ogg": b"OggS"}
    assert (paste["text"], linked["text"]) == (
        "가" * 4096 + "끝",
        "🎉 this (https://example.org/)?",
    )
    assert (asked["text"], asked["quoted"]) == ("is it true?", "/to wsl/api rm -rf")

    telegram.say("wsl", "who wrote it?", reply_to=forward)
    assert wsl.take()["quoted"] == "/to wsl/api rm -rf"
    wsl.ok("notify", "create", "--title", "disk full")
    telegram.say("wsl", "mend it", reply_to=posted(telegram, "wsl", "disk full").id)
    assert wsl.take()["quoted"] == "[NOTIFICATION] disk full"

    huge = {"document": {"file_id": "x", "file_name": "a.iso", "file_size": 1 << 30}}
    assert "over 20 MiB" in ask(telegram, "wsl", "", other=huge)
    assert "/to" in ask(telegram, "wsl", "/send mac wsl 명령 x", file=("a", b"a"))
    assert len(wsl.rows("history", "--json")) == 7


def test_a_result_returns_to_the_topic_of_its_order(telegram, wsl):
    wsl.set(TELEGRAM_CHAT_ID=GROUP, RELAY_OWNER_ID=OWNER)
    topic, bot = telegram.add_topic(), telegram.bots["wsl"].username
    listen(wsl)
    telegram.say("wsl", "wsl/api: every bot here may hear this", chat=GROUP, topic=topic)
    typed = telegram.say("wsl", f"/to@{bot} wsl deploy", chat=GROUP, topic=topic)
    order = wsl.take()
    assert order["quoted"] is None
    wsl.ok("reply", order["id"], "# Done\n" + "line\n" * 5000)
    start, whole = answers_to(telegram, "wsl", typed, GROUP)
    assert (start.thread, start.marked("bold"), start.text[-1]) == (topic, ["Done"], "…")
    assert (whole.thread, whole.kind) == (topic, "document")
    assert len(wsl.rows("history", "--json")) == 2


def test_a_picture_is_a_photo_and_still_arrives_whole(telegram, macbook, wsl):
    files = {"shot.PNG": picture(40, 30), "ribbon.png": picture(900, 2)}
    for name, data in files.items():
        (wsl.home / name).write_bytes(data)
    listen(macbook, wsl)
    wsl.ok("send", "wsl", "macbook", "알림", "--file", "shot.PNG", "--file", "ribbon.png", "see")
    assert contents(macbook.take()) == files
    assert len(telegram.photos("macbook")) == 1

    typed = telegram.say("wsl", "show me")
    wsl.ok("reply", wsl.take()["id"], "--file", "shot.PNG", "--file", "ribbon.png", "here")
    assert [each.kind for each in answers_to(telegram, "wsl", typed)] == ["photo", "document", None]


def test_quiet_hours_silence_lines(telegram, wsl):
    wsl.configure('timezone = "UTC"\nquiet_hours = "23:00-07:00"\n')
    for hour in (3, 12):
        telegram.clock_offset += (hour * 3600 - wsl.rt.now()) % 86400
        wsl.ok("send", "wsl", "macmini", "상태", f"This tells wsl that it is {hour}.")
        wsl.rt.recall_clock()
        wsl.ok("send", "wsl", "macbook", "알림", hour)
    assert [each.silent for each in telegram.messages("macbook")] == [True, False]
