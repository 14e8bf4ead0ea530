"""What reaches the chat, and what reaches a destination."""

import re

from hypothesis import given
from hypothesis import strategies as st

from relay.features.messages import store
from relay.features.messages.holding import confirmation
from relay.protocol.credentials import MARK
from relay.protocol.text import LINE_LIMIT, units
from relay.sandbox.machine import eventually
from relay.sandbox.telegram.entities import covered
from relay.settings.routing import owner_route
from relay.telegram.masking import masked_request
from relay.telegram.post import Button, Post, Upload
from tests.faces.chat.talking import ask, listen

SECRET = "correct🐴horse"
GITHUB = "ghp_" + "a1B2" * 9
PARTS = st.lists(st.sampled_from(["가", "🎉", " ", SECRET]), max_size=5).map("".join)


def chat(telegram):
    posts = telegram.messages("wsl")
    files = [post.document.data.decode() for post in posts if post.name == "message.txt"]
    return "\n".join([*(f"{p.words} {p.entities} {p.keyboard} {p.name}" for p in posts), *files])


@given(PARTS, PARTS.filter(bool), PARTS)
def test_an_entity_keeps_its_words(before, inside, after):
    bold = {"type": "bold", "offset": units(before), "length": units(inside)}
    sent = masked_request({"text": before + inside + after, "entities": [bold]}, [SECRET])
    assert covered(sent["text"], sent["entities"][0]) == inside.replace(SECRET, "<secret>")


def test_an_entity_on_part_of_a_secret_covers_its_mark():
    parts = [{"type": "bold", "offset": n, "length": 4} for n in (0, 4, 14)]
    sent = masked_request({"caption": f"a {SECRET} z", "caption_entities": parts}, [SECRET])
    marked = [covered(sent["caption"], each) for each in sent["caption_entities"]]
    assert marked == ["a <secret>", "<secret>", "<secret> z"]


def test_no_part_of_a_request_shows_one_of_relays_secrets(wsl, macbook, telegram):
    (file := wsl.home / "shared.env").write_text("CLAW_WEBHOOK_SECRET=from-a-file\n")
    wsl.set(RELAY_HTTP__TOKEN_FILE=file)
    poster, route = wsl.rt.poster, owner_route(wsl.rt.settings)
    first = poster.post(route, Post("before there are any tokens"))
    secrets = [
        wsl.ok("web", "--token"),
        wsl.ok("web", "--orders-token"),
        (wsl.rt.paths.state / "page-token").read_text(),
        macbook.ok("web", "--orders-token"),
        telegram.bots["macbook"].token.partition(":")[2],
        re.findall(r"relay1\.[\w-]+", wsl.ok("invite"))[0],
    ]
    for secret in secrets:
        link = {"type": "text_link", "offset": 0, "length": 1, "url": f"https://a.org/{secret}"}
        poster.post(route, Post(f"a {secret}", [link], [[Button(secret, "x")]]))
        poster.post(route, Post(secret, file=Upload(secret, b"x")))
    edit = {"message_id": first.number, "text": " ".join(secrets)}
    poster.call(route, "editMessageText", edit)
    assert [secret for secret in secrets if secret[-10:] in chat(telegram)] == []


def test_a_line_is_masked_before_it_is_split_and_its_destination_gets_it_whole(wsl, telegram):
    token = wsl.ok("web", "--orders-token")
    for more in ("", "y" * 5 * LINE_LIMIT):
        text = f"{GITHUB} {'x' * (LINE_LIMIT - 53)}{token} {token[:9]}\x1b[1m{token[9:]} {more}"
        wsl.ok("send", "macbook", "wsl", "알림", "-", stdin=text)
        assert wsl.take()["text"] == text
    shown = chat(telegram)
    assert [at for at in range(len(token) - 7) if token[at : at + 8] in shown] == []
    assert GITHUB not in shown


def test_a_worker_keeps_its_variables_and_its_result_is_masked_only_in_the_chat(wsl, telegram):
    values = f"20451:calculate_monthly_total_now {GITHUB} 2234567890:AA{'b' * 33}"
    wsl.env["MINE"] = values
    wsl.configure('[[hooks]]\nagent = "w"\ncommand = ["printenv", "MINE"]\nreply = true\n')
    wsl.start()
    order = wsl.one("send", "wsl", "wsl/w", "명령", "print it", "--json")["id"]
    assert wsl.ok("wait", order) == values
    posted = eventually(lambda: telegram.find("wsl", "[결과]")).text
    assert posted.endswith(f"20451:calculate_monthly_total_now {MARK} <token>")


def test_a_failed_workers_output_is_masked_only_in_the_chat_too(wsl, telegram):
    wsl.env["MINE"] = GITHUB
    failing = '["sh", "-c", "echo out $MINE; echo err $MINE >&2; exit 1"]'
    wsl.configure(f'[[hooks]]\nagent = "w"\ncommand = {failing}\nreply = true\n')
    wsl.start()
    done = wsl.run("wait", wsl.ok("send", "wsl", "wsl/w", "명령", "fail"))
    assert done.stdout.startswith(f"out {GITHUB}\nerr {GITHUB}\n")
    assert f"out {MARK}\nerr {MARK}" in eventually(lambda: telegram.find("wsl", "[결과]")).text
    assert GITHUB not in chat(telegram)


def test_a_commands_credentials_are_neither_logged_nor_pushed(wsl, telegram):
    coloured = f"\\033[31m{GITHUB[:4]}\\033[0m{GITHUB[4:]}"
    wsl.shell("run", "--", "printf", f"{coloured}%.0s", "postgres://app:s3cretpw@db/app")
    [logged] = wsl.rows("notify", "recent", "--json")
    assert f"stdout:\n```\n{MARK}\n" in logged["body"]
    assert f"postgres://app:{MARK}@db/app" in telegram.find("wsl", "succeeded").text
    assert "s3cretpw" not in str(logged)


def test_an_approval_shows_its_target_and_says_what_is_masked(wsl, telegram, join):
    command = f"GH={GITHUB} x a://b:c1$(reboot)@d sns:123456789012:production-payment-alerts"
    wsl.configure("[approvals]\nafter = 0")
    wsl.start()
    join().ask("Bash", command=command)
    card = eventually(lambda: telegram.find("wsl", "asks"))
    assert card.marked("pre") == [command.replace(GITHUB, MARK).replace("c1", MARK)]
    assert "relay has masked credentials" in card.text
    assert not any(GITHUB.encode() in f.read_bytes() for f in wsl.rt.paths.state.glob("relay.db*"))


def test_a_credential_is_masked_in_any_line_and_whole_at_its_destination(wsl, telegram):
    sent = wsl.ok("send", "wsl", "wsl", "상태", f"using {GITHUB}")
    assert telegram.find("wsl", "using").text.endswith(MARK)
    assert wsl.one("show", sent, "--json")["text"].endswith(GITHUB)


def test_a_post_that_quotes_a_message_shows_no_part_of_a_credential(wsl, telegram):
    # Every quote of the first text is cut inside the credential.
    order = wsl.ok("send", "wsl", "wsl", "명령", f"{'x' * 25} {GITHUB} and more")
    with store.editing(wsl.rt, order) as message:
        confirmation.ask(wsl.rt, message, "It may have been done.")
    wsl.ok("update", order, f"using {GITHUB}")
    listen(wsl)
    for words in ("Run this order", "· using"):
        eventually(lambda words=words: telegram.find("wsl", words))
    for command in ("/recent", f"/cancel_{order}"):
        assert "xxx" in ask(telegram, "wsl", command)
    assert GITHUB[:8] not in chat(telegram)
