"""`relay doctor`, which only reads."""

import subprocess
import sys

import pytest

from relay import __version__
from relay.sandbox.machine import eventually
from relay.sandbox.telegram import OWNER, Fault
from relay.sync import drift
from relay.sync.parcel import Presence
from tests.features.setup.checking import diagnose, failures, publish
from tests.machines import QuickMachine


def test_a_sound_device_passes_with_one_line_a_check_and_nothing_sent(macbook, telegram):
    lines = macbook.ok("doctor").splitlines()
    assert len(lines) == len(diagnose(macbook)) + 2
    assert {call.method for call in telegram.calls()} == {"getMe", "getChat", "getWebhookInfo"}


def test_it_does_not_load_aiogram(macbook):
    code = (
        "import sys, relay.main as m; m.main(['doctor', '--live'], None, ());"
        "sys.exit('aiogram' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], env=macbook.env, capture_output=True, text=True, input=""
    )
    assert (done.returncode, "0 failed" in done.stdout) == (0, True)


def test_each_bad_token_is_named_and_never_shown(macbook, telegram):
    telegram.bots["wsl"].revoked = True
    macbook.env["TELEGRAM_BOT_TOKEN_MACMINI"] = half = telegram.bots["macmini"].token[:25]
    checks = diagnose(macbook)
    assert failures(checks) == {"token wsl", "token macmini"}
    assert f"TELEGRAM_BOT_TOKEN_WSL (from {macbook.paths.env_file})" in checks["token wsl"]
    assert "(from the environment) is not a whole" in checks["token macmini"]
    assert not any(secret[-12:] in str(checks) for secret in (half, telegram.bots["wsl"].token))


def test_a_device_that_the_user_does_not_have_is_no_fault(macbook):
    macbook.set(TELEGRAM_BOT_TOKEN_MACMINI="")
    assert "token macmini" not in diagnose(macbook)
    macbook.set(TELEGRAM_BOT_TOKEN_MACBOOK="")
    assert failures(diagnose(macbook)) == {"token macbook"}


def test_a_shared_bot_and_a_wrong_chat_fail(macbook, telegram):
    macbook.set(TELEGRAM_BOT_TOKEN_MACMINI=telegram.bots["wsl"].token, TELEGRAM_CHAT_ID_WSL=-4242)
    checks = diagnose(macbook)
    assert failures(checks) == {"own bots", "chat wsl"}
    assert "-1004242" in checks["chat wsl"]


def test_an_outage_is_one_failure_and_not_one_for_each_token(macbook, telegram):
    telegram.go_offline()
    assert failures(diagnose(macbook)) == {"Telegram"}


@pytest.mark.parametrize("method", ["getMe", "getChat", "getWebhookInfo"])
def test_nonsense_from_the_network_is_a_failed_check(macbook, telegram, method):
    telegram.fail(Fault.garbage(), method)
    assert failures(diagnose(macbook))


def test_a_webhook_fails_only_a_device_that_must_listen(macbook, telegram):
    telegram.bots["macbook"].webhook = "https://hooks.example/private-path"
    assert diagnose(macbook)["listening"].startswith("ok: off, since this bot has a webhook")
    macbook.set(RELAY_LISTEN="true")
    checks = diagnose(macbook)
    assert failures(checks) == {"listening"}
    assert "private-path" not in checks["listening"]


def test_competing_with_the_plugin_is_pointed_out(macbook, telegram):
    macbook.paths.plugin_env_file.parent.mkdir(parents=True)
    macbook.paths.plugin_env_file.write_text(f"TELEGRAM_BOT_TOKEN={telegram.bots['macbook'].token}")
    macbook.set(RELAY_LISTEN="true")
    assert diagnose(macbook)["listening"].startswith("warn")


def test_the_fix_for_file_modes_works_and_spares_a_file_without_secrets(macbook):
    macbook.configure("history_days = 5")
    macbook.paths.state.mkdir()
    macbook.ok("status")
    for path in (macbook.paths.env_file, macbook.paths.toml, macbook.paths.state):
        path.chmod(0o755)
    line = diagnose(macbook)["file modes"]
    assert line.startswith("fail")
    assert "relay.toml" not in line
    subprocess.run(line.split("`")[1], shell=True, check=True)
    assert diagnose(macbook)["file modes"].startswith("ok")


def test_state_in_a_synced_folder_fails_and_a_long_path_does_not(telegram, tmp_path):
    checks = diagnose(QuickMachine("wsl", tmp_path / "Dropbox" / ("가" * 35), telegram))
    assert failures(checks) == {"state"}
    assert "synced by Dropbox" in checks["state"]
    assert "reached through /tmp/" in checks["socket"]


def test_state_on_a_windows_drive_fails_before_anything_is_made(macbook):
    macbook.env |= {"XDG_STATE_HOME": "/mnt/c/relay-test", "XDG_CONFIG_HOME": str(macbook.home)}
    macbook.paths.config.rename(macbook.home / "relay")
    del macbook.env["RELAY_HOME"]
    checks = diagnose(macbook, "--live")
    assert failures(checks) == {"state"}
    assert "Windows drive" in checks["state"]


def test_a_database_that_cannot_be_opened_is_a_finding(macbook):
    macbook.paths.state.mkdir(0o700)
    macbook.paths.database.write_bytes(b"rubbish" * 1000)
    checks = diagnose(macbook)
    assert "state" in failures(checks)
    assert "relay restore" in checks["state"]


def test_a_wrong_clock_is_measured(macbook, telegram):
    telegram.clock_offset = 3.5 * 3600
    assert diagnose(macbook)["clock"].startswith("warn: this machine's clock is 3h behind")


def test_what_only_the_daemon_knows_is_passed_on(macbook, wsl):
    wsl.set(RELAY_HTTP__PORT=macbook.port)
    macbook.start()
    eventually(lambda: "http" in macbook.one("status", "--json")["parts"])
    wsl.start()
    assert "is taken" in eventually(lambda: diagnose(wsl).get("daemon: http"))


def test_a_daemon_that_cannot_pin_is_quoted_and_not_told_to_start(macbook, telegram):
    telegram.fail(Fault.refuse(400, "Bad Request: no pins today"), "pinChatMessage")
    macbook.start()
    assert "no pins today" in eventually(lambda: diagnose(macbook).get("daemon: mailbox"))
    assert diagnose(macbook)["mailbox macbook"].startswith("skip")


def test_a_peers_mailbox_is_read_without_a_daemon_here(macbook, wsl, telegram):
    publish(telegram, wsl)
    checks = diagnose(macbook)
    assert f"by relay {__version__}" in checks["mailbox wsl"]
    assert checks["mailbox macmini"].startswith("warn: macmini has no mailbox")
    macbook.set(RELAY_SECRET="only-on-the-macbook")
    assert "same tokens and RELAY_SECRET" in diagnose(macbook)["mailbox wsl"]


def test_drift_is_shown_with_its_fix_and_told_once(macbook, wsl, telegram):
    wsl.configure("[devices.macmini]\nemoji = '🍏'")
    publish(telegram, macbook, wsl)
    difference, fix = "have different devices", "make the [devices] tables of relay.toml the same"

    def told():
        return [line for name in telegram.bots for line in telegram.lines(name, OWNER)]

    for machine in (macbook, wsl):
        eventually(lambda machine=machine: fix in machine.ok("status"))
    assert fix in diagnose(macbook)["drift wsl"]
    eventually(lambda: difference in str(told()))
    for machine in (macbook, wsl):
        machine.stop()
        machine.start()
    wsl.ok("send", "wsl", "macbook", "알림", "still works", "--confirm", 60)
    macbook.ok("send", "macbook", "wsl", "알림", "both ways", "--confirm", 60)
    assert sum(difference in line for line in told()) == 1


@pytest.mark.parametrize(("version", "older"), [("0.0.1", "wsl"), ("10.0.0", "macbook")])
def test_the_older_device_is_the_one_to_upgrade(macbook, version, older):
    settings = macbook.rt.settings
    theirs = Presence(
        boot="b", sequence=1, at=0, version=version, tokens=drift.token_marks(settings)
    )
    (difference,) = drift.differences("wsl", theirs, settings)
    assert difference.fix.startswith(f"On {older}, ")
