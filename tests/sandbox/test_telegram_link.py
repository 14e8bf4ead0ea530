"""The simulator as a server: encodings, connections, faults, and a real client library."""

import http.client
import json
import socket
import ssl
import threading
import time
from contextlib import ExitStack, closing
from email.utils import parsedate_to_datetime
from urllib.parse import urlencode, urlsplit

import pytest
import trustme
from aiogram import Bot, types
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer

from relay.sandbox.machine import eventually
from relay.sandbox.telegram import GROUP, OWNER, Fault, Simulator

LINE = {"chat_id": OWNER, "text": "안녕 a&b=c+d"}
JSON = {"Content-Type": "application/json"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@pytest.fixture
def telegram():
    with Simulator(["wsl", "macbook"], flood_limits=False) as simulator:
        yield simulator


@pytest.fixture
def link(telegram):
    with closing(http.client.HTTPConnection(urlsplit(telegram.url).netloc)) as connection:
        yield connection


def path(telegram, method="sendMessage"):
    return f"/bot{telegram.bots['wsl'].token}/{method}"


def send(telegram, link):
    link.request("POST", path(telegram), json.dumps(LINE), JSON)
    response = link.getresponse()
    return response.status, response.read()


def test_every_encoding_gives_the_same_line_on_one_connection(telegram, link):
    body = json.dumps(LINE).encode()
    for request in [
        ("GET", f"{path(telegram, 'sendmessage')}?{urlencode(LINE)}"),
        ("POST", path(telegram), urlencode(LINE), FORM),
        ("POST", path(telegram), body, JSON),
        ("POST", path(telegram), body, {**JSON, "Expect": "100-continue"}),
        ("POST", path(telegram), iter([body[:9], body[9:]]), JSON),
    ]:
        link.request(*request)
        assert json.load(link.getresponse())["ok"]
    assert telegram.lines("wsl") == [LINE["text"]] * 5
    assert (telegram.connections, telegram.count("sendMessage", "wsl")) == (1, 5)
    assert telegram.count(bot="macbook") == 0


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        ("{", JSON),
        ("[]", JSON),
        (json.dumps({**LINE, "text": "\ud800"}), JSON),
        (f"chat_id={OWNER}&text=%ff", FORM),
        ("--cut\r\nunfinished", {"Content-Type": "multipart/form-data; boundary=cut"}),
        ("", {"Content-Length": "many"}),
    ],
)
def test_an_unreadable_request_is_a_400(telegram, link, body, headers):
    link.request("POST", path(telegram), body, headers)
    assert link.getresponse().status == 400
    assert telegram.lines("wsl") == []


def test_half_a_request_has_no_effect(telegram, link):
    link.request("POST", path(telegram), urlencode(LINE), {**FORM, "Content-Length": "999"})
    link.sock.shutdown(socket.SHUT_WR)
    with pytest.raises(ConnectionError):
        link.getresponse()
    assert telegram.count() == 0


def test_the_clock_offset_moves_the_date_header_and_message_dates(telegram, link):
    telegram.clock_offset = -6 * 3600
    earliest = int(time.time() + telegram.clock_offset)
    link.request("POST", path(telegram), json.dumps(LINE), JSON)
    response = link.getresponse()
    header = parsedate_to_datetime(response.headers["Date"]).timestamp()
    dated = json.load(response)["result"]["date"]
    assert earliest <= dated <= header <= time.time() + telegram.clock_offset


def test_a_round_trip_holds_the_request_back(telegram, link):
    telegram.round_trip = 3600
    link.timeout = 0.05
    with pytest.raises(TimeoutError):
        send(telegram, link)
    assert telegram.count() == 0


def test_it_serves_tls():
    authority = trustme.CA()
    server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").configure_cert(server)
    authority.configure_trust(client)
    with Simulator(tls=server) as telegram:
        address = telegram.url.removeprefix("https://")
        with closing(http.client.HTTPSConnection(address, context=client)) as link:
            assert send(telegram, link)[0] == 200
            with telegram.offline(), pytest.raises((ConnectionError, ssl.SSLError)):
                send(telegram, link)


@pytest.mark.parametrize(("fault", "posted"), [(Fault.hang_up(), 0), (Fault.lost_answer(), 1)])
def test_a_connection_can_drop_before_or_after_the_effect(telegram, link, fault, posted):
    telegram.fail(fault)
    with pytest.raises(ConnectionError):
        send(telegram, link)
    assert len(telegram.lines("wsl")) == posted


@pytest.mark.parametrize(
    ("fault", "status", "part", "posted"),
    [
        (Fault.bad_gateway(), 502, b"<html>", 0),
        (Fault.bad_gateway(acted=True), 502, b"<html>", 1),
        (Fault.flood(7), 429, b'"retry_after":7', 0),
        (Fault.refuse(500, "Internal Server Error"), 500, b"Internal Server Error", 0),
        (Fault.garbage(), 200, b"\xff", 0),
    ],
)
def test_a_fault_replaces_the_answer(telegram, link, fault, status, part, posted):
    telegram.fail(fault, times=1)
    answered, body = send(telegram, link)
    assert (answered, len(telegram.lines("wsl"))) == (status, posted)
    assert part in body
    send(telegram, link)
    assert [call.status for call in telegram.calls()] == [status, 200]


@pytest.mark.parametrize("acted", [False, True])
def test_a_stalled_call_is_dropped_on_heal(telegram, link, acted):
    telegram.fail(Fault.stall(acted))
    link.request("POST", path(telegram), json.dumps(LINE), JSON)
    eventually(telegram.count)
    telegram.heal()
    with pytest.raises(ConnectionError):
        link.getresponse()
    assert len(telegram.lines("wsl")) == acted
    assert send(telegram, link)[0] == 200


def test_a_late_call_hangs_up_first_and_acts_later(telegram, link):
    for seconds in (3600, 0.01):
        telegram.fail(Fault.late(seconds), times=1)
        with pytest.raises(ConnectionError):
            send(telegram, link)
    eventually(lambda: telegram.lines("wsl"))
    telegram.close()
    assert len(telegram.lines("wsl")) == 1


def test_a_fault_strikes_only_its_method_and_bot(telegram, link):
    telegram.fail(Fault.hang_up(), bot="macbook")
    telegram.fail(Fault.bad_gateway(), method="download")
    assert send(telegram, link)[0] == 200
    link.request("GET", f"/file{path(telegram, 'documents/x')}")
    assert link.getresponse().status == 502
    with pytest.raises(ValueError, match="'sendMesage' is not one of"):
        telegram.fail(Fault.hang_up(), method="sendMesage")


def test_chance_repeats_with_the_seed(telegram, link):
    def run():
        telegram.random.seed(5)
        return [send(telegram, link)[0] for _ in range(20)]

    telegram.fail(Fault.flood(1), chance=0.5)
    first = run()
    assert set(first) == {200, 429}
    assert run() == first


def test_offline_cuts_and_refuses_then_comes_back_on_the_same_port(telegram, link):
    send(telegram, link)
    with telegram.offline():
        with pytest.raises(ConnectionError):
            send(telegram, link)
        link.close()
        with pytest.raises(ConnectionRefusedError):
            link.connect()
    assert send(telegram, link)[0] == 200
    assert len(telegram.lines("wsl")) == 2


def test_closing_leaves_no_thread_behind():
    before = set(threading.enumerate())
    with ExitStack() as links, Simulator() as telegram:
        telegram.fail(Fault.stall(), method="getMe")
        for method in ("getMe", "getUpdates?timeout=50", "getWebhookInfo"):
            link = http.client.HTTPConnection(urlsplit(telegram.url).netloc)
            links.callback(link.close)
            link.request("GET", path(telegram, method))
        eventually(lambda: telegram.count() == 3)
    eventually(lambda: set(threading.enumerate()) <= before)
    with pytest.raises(ConnectionRefusedError):
        link.connect()


async def test_aiogram_accepts_every_answer(telegram):
    # `import_aiogram` has left these unbuilt, and aiogram's own client cannot build them.
    for name in ("User", "ChatFullInfo", "File", "Update", "BotCommand", "WebhookInfo"):
        getattr(types, name).model_rebuild()
    session = AiohttpSession(api=TelegramAPIServer.from_base(telegram.url))
    async with Bot(telegram.bots["wsl"].token, session) as bot:
        assert (await bot.get_me()).username == telegram.bots["wsl"].username
        sent = await bot.send_document(OWNER, types.BufferedInputFile(b"first", "a.bin"))
        target = {"chat_id": OWNER, "message_id": sent.message_id}
        await bot.pin_chat_message(**target)
        data = bytes(range(256)) * 1000 + b"\r\n--"
        upload = types.BufferedInputFile(data, "우편함 1.bin")
        await bot.edit_message_media(types.InputMediaDocument(media=upload), **target)
        await bot.edit_message_caption(caption="card", **target)
        pin = (await bot.get_chat(OWNER)).pinned_message
        assert (pin.caption, pin.document.file_name) == ("card", "우편함 1.bin")
        assert (await bot.download(pin.document)).read() == telegram.pinned("wsl").data == data

        telegram.say("wsl", "/status now", reply_to=sent.message_id, forwarded=True)
        service, command = [update.message for update in await bot.get_updates()]
        assert service.pinned_message.message_id == command.reply_to_message.message_id
        assert command.entities[0].extract_from(command.text) == "/status"
        assert command.forward_origin

        line = await bot.send_message(GROUP, "one", message_thread_id=3)
        assert (await line.edit_text("two")).edit_date
        assert (await bot.get_chat(GROUP)).type == "supergroup"
        assert await bot.unpin_chat_message(**target)
        assert await bot.delete_message(**target)
        await bot.set_my_commands([types.BotCommand(command="status", description="Status")])
        assert [entry.command for entry in await bot.get_my_commands()] == ["status"]
        await bot.set_webhook("https://hook.invalid/")
        assert (await bot.get_webhook_info()).pending_update_count == 2
        assert await bot.delete_webhook()
