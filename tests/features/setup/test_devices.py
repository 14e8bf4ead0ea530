"""Adding, inviting, renaming and removing devices."""

import shutil
import textwrap
import tomllib
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relay.errors import RelayError
from relay.features.setup.devices import invitations
from relay.features.setup.devices.invitations import Invitation
from relay.sandbox.machine import eventually
from relay.sandbox.telegram import OWNER
from tests.features.setup.checking import diagnose, failures


def emptied(machine):
    shutil.rmtree(machine.paths.config)
    return machine


def peers_of(machine):
    return [peer["name"] for peer in machine.one("status", "--json")["peers"]]


def test_two_machines_of_other_names_go_from_empty_homes_to_a_round_trip(macbook, wsl, telegram):
    laptop, desk = emptied(macbook), emptied(wsl)
    tokens = {name: telegram.add_bot(name).token for name in ("laptop", "desk")}
    laptop.env |= {"RELAY_API_URL": telegram.url, "RELAY_SECRET": "it's a secret"}
    said = laptop.ok("init", "Laptop", "--chat-id", OWNER, stdin=f"{tokens['laptop']}\nn\n")
    assert "relay invite NAME" in said
    del laptop.env["RELAY_API_URL"], laptop.env["RELAY_SECRET"]
    invited = laptop.run("invite", "desk", stdin=f"{tokens['desk']}\n")
    assert "as secret as the tokens" in invited.stderr
    assert "This is desk" in desk.ok("join", stdin=invited.stdout)
    assert "nothing needed changing" in desk.ok("join", stdin=invited.stdout)

    for machine in (laptop, desk):
        machine.set(RELAY_HTTP__PORT=machine.port, RELAY_MAILBOX__READ_SECONDS=0.1)
        machine.start()
    order = laptop.ok("send", "laptop", "desk", "명령", "hello")
    desk.ok("reply", desk.take()["id"], "hi")
    assert laptop.ok("wait", order, "--wait", 60) == "hi"
    assert (peers_of(laptop), failures(diagnose(laptop))) == (["desk"], set())
    far = laptop.ok("--on", "desk", "doctor")
    assert "this is desk" in far
    assert "macbook" not in far.replace(str(desk.home), "")
    assert "daemon.started" in laptop.ok("--on", "desk", "service", "logs")
    for refused in (("doctor", "--live"), ("service", "stop")):
        assert laptop.run("--on", "desk", *refused).returncode == 1
    assert "Known: laptop, desk." in laptop.fails("send", "laptop", "nowhere", "알림", "x")
    laptop.ok("send", "macbook", "desk", "알림", "a built-in is still valid as FROM")


@pytest.mark.parametrize(
    "toml",
    [
        "",
        "# 내 설정\r\nlisten = false # mine\r\n[devices.wsl]\r\n# far\r\n"
        "aliases = ['윈도']\r\n[http]\r\nhost = '::1'",
        "devices = { wsl = { aliases = ['윈도'] } } # inline\n",
        "devices.wsl.aliases = ['윈도'] # dotted\n[http]\nhost = '::1'\n",
    ],
)
def test_adding_and_removing_keep_the_rest_of_the_file(macbook, telegram, toml):
    macbook.paths.toml.write_bytes(toml.encode("cp949"))
    token = telegram.add_bot("pi").token
    said = macbook.ok("device", "add", "pi", stdin=f"{telegram.bots['wsl'].token}\n{token}\n")
    after = tomllib.loads(macbook.paths.toml.read_text())
    emoji = after["devices"].pop("pi")["emoji"]
    assert after == {"devices": {}} | tomllib.loads(toml)
    assert f"relay device add pi --emoji {emoji}" in said
    assert token not in said
    macbook.ok("send", "pi", emoji, "알림", "hello")
    assert telegram.lines("pi") == [f"[{emoji}→{emoji}] [알림] hello"]

    for name in ("pi", "wsl"):
        macbook.ok("device", "remove", name)
    assert peers_of(macbook) == ["macmini"]
    for name in ("pi", "wsl"):
        macbook.ok("device", "add", name)
    assert peers_of(macbook) == ["wsl", "macmini", "pi"]
    comments = [line.partition("#")[2] for line in toml.splitlines()]
    assert all(comment in macbook.paths.toml.read_text() for comment in comments)


def test_a_change_that_would_break_the_settings_writes_nothing(macbook):
    macbook.configure('[board]\nhome = "mini"\n')
    before = macbook.paths.toml.read_bytes(), macbook.paths.env_file.read_bytes()
    assert "board.home" in macbook.fails("device", "remove", "macmini")
    assert "this machine is macbook" in macbook.fails("device", "remove", "본진")
    assert "would mean both" in macbook.fails("device", "add", "pi", "--emoji", "🪟")
    assert "ASCII" in macbook.fails("device", "add", "파이")
    assert "owner" in macbook.fails("device", "add", "owner")
    assert "TELEGRAM_BOT_TOKEN_PI" in macbook.fails("device", "add", "pi")
    assert "Did you mean macbook" in macbook.fails("init", "macbok")
    assert (macbook.paths.toml.read_bytes(), macbook.paths.env_file.read_bytes()) == before


def test_an_own_device_may_take_the_signs_of_a_built_in_one_without_a_token(macbook, telegram):
    macbook.set(TELEGRAM_BOT_TOKEN_MACMINI="", TELEGRAM_BOT_TOKEN_NAS=telegram.add_bot("nas").token)
    macbook.configure('[devices.nas]\nemoji = "🏭"\naliases = ["mini"]')
    macbook.ok("send", "macmini", "mini", "알림", "hello")
    assert telegram.lines("nas") == ["[macmini→🏭] [알림] hello"]
    assert peers_of(macbook) == ["wsl", "nas"]


def test_a_removed_device_leaves_no_open_message_and_no_warning(macbook, macmini):
    macbook.start()
    macmini.start()
    taken = macbook.ok("send", "macbook", "macmini", "명령", "begun there")
    theirs = macmini.ok("send", "macmini", "macbook", "명령", "from there")
    macmini.take()
    eventually(lambda: macbook.status_of(taken) == "WAITING taken")
    macbook.ok("recv", "--peek", "--wait", 60)
    macmini.kill()
    unsent = macbook.ok("send", "macbook", "macmini", "알림", "never arrives")
    assert "relay device remove macmini" in macbook.ok("device", "remove", "mini")
    for each in (taken, theirs, unsent):
        shown = macbook.one("show", each, "--json")
        assert (shown["state"], shown["error"]) == (
            "FAILED",
            "macmini was removed from the devices.",
        )
    assert macbook.rows("recv", "--json") == []
    assert "was removed" in macbook.fails("send", "macbook", "macmini", "알림", "x")
    eventually(lambda: "macmini" not in macbook.ok("status"))
    assert not any("macmini" in name for name in diagnose(macbook))


def test_a_renamed_device_gets_what_was_in_flight_under_its_old_name(macbook, wsl, telegram):
    def rename(machine):
        machine.set(TELEGRAM_BOT_TOKEN_DESK=telegram.bots["wsl"].token)
        machine.configure('[devices.desk]\nemoji = "🪟"\naliases = ["wsl"]')

    def send(text):
        return macbook.ok("send", "macbook", "wsl", "명령", text)

    macbook.start()
    wsl.start()
    stored = send("stored there")
    eventually(lambda: macbook.status_of(stored) == "WAITING delivered")
    wsl.stop()
    published = send("in the mailbox")
    macbook.stop()
    waiting = send("in the outbox")

    rename(wsl)
    wsl.start()
    assert [wsl.take()["id"], wsl.take()["id"]] == [stored, published]
    rename(macbook)
    macbook.start()
    assert wsl.take()["id"] == waiting
    wsl.ok("reply", stored, "done")
    assert macbook.ok("wait", stored, "--wait", 60) == "done"
    assert (wsl.rows("recv", "--json"), peers_of(macbook)) == ([], ["macmini", "desk"])


def test_join_takes_the_code_from_no_argument_and_contradicts_nothing_unasked(macbook, wsl):
    macbook.set(RELAY_SECRET="theirs", RELAY_HTTP__TOKEN="only here", TELEGRAM_BOT_TOKEN_X="other")
    macbook.configure('[agents]\ncody = "wsl"\n[[hooks]]\ncommand = ["true"]')
    code = macbook.ok("invite", "wsl")
    invitation = invitations.decode(code)
    assert invitation.tables == {"agents": {"cody": "wsl"}}
    assert not {"only here", "other"} & set(invitation.variables.values())

    assert code[10:30] not in wsl.fails("join", code, code=2)
    assert "not a whole invitation" in wsl.fails("join", stdin=code[:-9])
    wsl.set(RELAY_SECRET="ours")
    assert "RELAY_SECRET" in wsl.fails("join", stdin=code)
    assert not wsl.paths.toml.exists()
    wsl.ok("join", "--force", stdin="```\r\n" + textwrap.fill(code, 60, subsequent_indent="> "))
    assert wsl.rt.settings.secret.get_secret_value() == "theirs"


def test_a_forged_invitation_cannot_set_a_program_to_run():
    tables = {"hooks": [{"command": ["x"]}], "agents": {"a": {"device": "wsl", "command": ["x"]}}}
    forged = Invitation(tables=tables, variables={"RELAY_JOBS": "[]", "PATH": "/tmp"})
    read = invitations.decode(forged.encode())
    assert (read.tables, read.variables) == ({"agents": {"a": {"device": "wsl"}}}, {})


@given(st.integers(0, 90), st.integers(0, 3), st.text(max_size=3))
def test_a_changed_code_is_refused_or_reads_the_same(place, cut, added):
    invitation = Invitation(device="pi", variables={"TELEGRAM_CHAT_ID": "42"})
    code = invitation.encode()
    with suppress(RelayError):
        assert invitations.decode(code[:place] + added + code[place + cut :]) == invitation
