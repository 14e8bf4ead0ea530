"""What the command line prints for a person."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

ZONE = "Asia/Kathmandu"


def test_times_are_in_the_zone_of_the_settings(macbook):
    macbook.set(RELAY_TIMEZONE=ZONE)
    order = macbook.ok("send", "macbook", "wsl", "명령", "x")
    sent = datetime.fromisoformat(macbook.one("show", order, "--json")["created_at"])
    for command in (["history"], ["status"], ["show", order]):
        assert f"{sent.astimezone(ZoneInfo(ZONE)):%m-%d %H:}" in macbook.ok(*command)


def test_the_log_is_in_that_zone_too_and_names_its_offset_if_the_settings_are_wrong(macbook):
    record = {"timestamp": "2026-07-01T00:00:00Z", "level": "info", "event": "daemon.started"}
    macbook.paths.log.parent.mkdir(parents=True, exist_ok=True)
    macbook.paths.log.write_text(json.dumps(record) + "\n")
    macbook.set(RELAY_TIMEZONE=ZONE)
    assert macbook.ok("service", "logs").startswith("2026-07-01 05:45:00 info")
    macbook.set(RELAY_TIMEZONE="Nowhere")
    shown = macbook.ok("service", "logs").partition(" info")[0]
    assert datetime.strptime(shown, "%Y-%m-%d %H:%M:%S %z") == datetime.fromisoformat(
        record["timestamp"]
    )


def test_status_names_the_recv_that_takes_each_message(wsl):
    assert "0 to take, " in wsl.ok("status")
    wsl.ok("send", "macbook", "wsl/api", "명령", "for api")
    assert "1 to take (1 with `relay recv --as api`)" in wsl.ok("status")
    wsl.ok("send", "macbook", "wsl", "명령", "for anyone")
    assert "2 to take (1 with `relay recv`, 1 with `relay recv --as api`)" in wsl.ok("status")
    assert "for anyone" in wsl.ok("recv")
    assert "for api" in wsl.ok("recv", "--as", "api")


def test_a_built_in_device_with_no_token_is_refused_with_the_names_in_use(macbook):
    macbook.set(TELEGRAM_BOT_TOKEN_WSL="")
    error = macbook.fails("send", "macbook", "wsl", "명령", "x")
    assert "TELEGRAM_BOT_TOKEN_WSL is not set" in error
    assert "Your devices are: macbook, macmini." in error


def test_a_memo_that_repeats_the_item_is_listed_once(macmini):
    for account in ("은행", "증권"):
        macmini.ok("ledger", "open", account, "1000")
    for memo in ("이체", "적금"):
        macmini.ok("ledger", "move", "10", "--from", "은행", "--to", "증권", "--memo", memo)
    listed = macmini.ok("ledger", "entries")
    assert (listed.count("이체"), listed.count("이체 적금")) == (2, 1)
