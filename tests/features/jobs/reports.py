"""Writing jobs, and reading what came of them."""

import json

from relay.features.notifications.store import Filter, newest


def job(name, cron, script='echo "$RELAY_JOB $RELAY_SLOT" >> ran', more=""):
    command = json.dumps(["sh", "-c", script], ensure_ascii=False)
    return f'[[jobs]]\nname = "{name}"\ncron = "{cron}"\ncommand = {command}\n{more}\n'


def ran(machine):
    """What the default script has written, as `job MM-DDTHH:MM`."""
    path = machine.home / "ran"
    lines = path.read_text().splitlines() if path.exists() else []
    return [f"{name} {slot[5:16]}" for name, slot in map(str.split, lines)]


def notices(machine, name):
    found = reversed(newest(machine.rt.db, Filter(), 100))
    return [notice for notice in found if notice.source == f"cron:{name}"]


def titles(machine, name):
    return [notice.title for notice in notices(machine, name)]


def listed(machine):
    return {row["name"]: row for row in machine.rows("jobs", "--json")}
