"""Writing hooks, and seeing what they did."""

import json

from relay.sandbox.machine import eventually


def hook(**keys):
    rows = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in keys.items())
    return f"[[hooks]]\n{''.join(rows)}"


def script(text, **keys):
    return hook(command=["sh", "-c", text], **keys)


def lines(machine, name):
    path = machine.home / name
    return path.read_text().split("\n")[:-1] if path.exists() else []


def texts(machine, name):
    return [json.loads(line)["text"] for line in lines(machine, name)]


def send(machine, text, kind="알림", sender="macbook"):
    return machine.ok("send", sender, machine.name, kind, "-", stdin=text)


def wait_until_taken(machine, message_id):
    eventually(lambda: machine.status_of(message_id).endswith("taken"))


def alerts(telegram, machine):
    return [line for line in telegram.lines(machine.name) if "stays for `relay recv`" in line]
