"""What the command line prints for a person."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

ZONE = "Asia/Kathmandu"


def test_times_are_in_the_zone_of_the_settings(macbook):
    macbook.set(RELAY_TIMEZONE=ZONE)
    order = macbook.ok("send", "macbook", "wsl", "명령", "x")
    sent = datetime.fromisoformat(macbook.one("show", order, "--json")["created_at"])
    for command in (["history"], ["status"], ["show", order]):
        assert f"{sent.astimezone(ZoneInfo(ZONE)):%m-%d %H:}" in macbook.ok(*command)


@pytest.mark.parametrize(
    ("setting", "shown"), [(ZONE, "05:45"), (None, "02:00"), ("Nowhere", "02:00")]
)
def test_without_that_setting_they_are_in_the_machines_zone(macbook, setting, shown):
    record = {"timestamp": "2026-07-01T00:00:00Z", "level": "info", "event": "daemon.started"}
    macbook.paths.log.parent.mkdir(parents=True, exist_ok=True)
    macbook.paths.log.write_text(json.dumps(record) + "\n")
    macbook.env |= {"TZ": "EET-2"} | ({"RELAY_TIMEZONE": setting} if setting else {})
    assert macbook.shell("service", "logs").stdout.startswith(f"2026-07-01 {shown}:00 info")
