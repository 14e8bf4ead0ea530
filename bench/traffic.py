"""What the mailbox lane asks of Telegram, beside the release: bytes, and requests for each bot.

These are counts, so the two versions run at the same time.
"""

import base64
import random
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from bench.harness import QUICK, fleet, start, table
from relay.sandbox.machine import Machine, eventually
from relay.sandbox.telegram import Simulator

NAMES = ("macbook", "wsl", "macmini", *(f"pi{number}" for number in range(7)))
DEVICES = "".join(
    f'[devices.{name}]\nemoji = "{emoji}"\n'
    for name, emoji in zip(NAMES[3:], "🥧🍋🍇🍑🍐🥝🍒", strict=True)
)
# One device gives an order every 3 s, to each of the others in turn.
ROUND_SECONDS = 3 * (len(NAMES) - 1)
# Ten devices read each other every 22.5 s, so a window is a multiple of that.
IDLE_SECONDS, ROUNDS, COMMANDS = (45, 1, 3) if QUICK else (90, 2, 10)


def converse(sender: Machine, recipient: Machine, text: object) -> None:
    order = sender.ok("send", sender.name, recipient.name, "명령", text)
    recipient.ok("recv", "--wait", 120)
    recipient.ok("reply", order, f"done {text}")
    sender.ok("wait", order, "--wait", 120)


def bytes_per_order(released: bool) -> float:
    """A third device is away, and a text of 1 MiB that hardly compresses waits for it."""
    telegram = Simulator(flood_limits=False)
    with fleet(telegram, released=released) as (macbook, wsl, macmini):
        start(macbook, wsl, macmini)
        macmini.stop()
        converse(macbook, wsl, "first")
        text = base64.b64encode(random.Random(1).randbytes(3 << 18))
        macbook.ok("send", "macbook", "macmini", "알림", "-", stdin=text)
        eventually(lambda: len(telegram.pinned("macbook").data) > len(text) / 2)
        began = time.monotonic()
        for number in range(COMMANDS):
            converse(macbook, wsl, number)
        time.sleep(4)  # For the last acknowledgement.
        uploaded = sum(call.size for call in telegram.calls() if call.at > began)

        macbook.kill()
        macmini.start()
        assert macmini.one("recv", "--json", "--wait", 120)["text"] == text.decode()
    return uploaded / COMMANDS


def requests_an_hour(released: bool) -> tuple[float, float]:
    """Return the busiest bot's rate with ten devices: idle, and in conversation."""
    telegram = Simulator(NAMES)

    def busiest(seconds: float) -> float:
        before = {name: telegram.count(bot=name) for name in NAMES}
        time.sleep(seconds)
        return max(telegram.count(bot=name) - before[name] for name in NAMES) / seconds * 3600

    def keep_talking(hub: Machine, number: int, peer: Machine) -> None:
        first = time.monotonic() + 3 * number
        for turn in range(ROUNDS + 1):
            time.sleep(max(0, first + turn * ROUND_SECONDS - time.monotonic()))
            order = hub.ok("send", hub.name, peer.name, "명령", turn)
            peer.ok("recv", "--wait", 120)
            peer.ok("reply", order, f"done {turn}")

    with fleet(telegram, released=released) as machines, ThreadPoolExecutor(len(NAMES)) as pool:
        for machine in machines:
            machine.configure(DEVICES)
            machine.launch()
        for machine in machines:
            eventually(partial(telegram.pinned, machine.name), 600)
        time.sleep(25)  # Each has then fetched every mailbox once.
        idle = busiest(IDLE_SECONDS)
        hub, *others = machines
        talks = [pool.submit(keep_talking, hub, *each) for each in enumerate(others)]
        time.sleep(ROUND_SECONDS)  # The first round draws each peer in.
        busy = busiest(ROUNDS * ROUND_SECONDS)
        for talk in talks:
            talk.result()
    return idle, busy


def main() -> None:
    with ThreadPoolExecutor(4) as pool:
        sizes = pool.map(bytes_per_order, (False, True))
        idle, busy = zip(*pool.map(requests_an_hour, (False, True)), strict=True)
    found = {
        "Bytes for each command, while 1 MiB waits for an absent peer": tuple(sizes),
        "Requests an hour on the busiest of ten bots, idle": idle,
        "The same, in conversation with all nine": busy,
    }
    rows = [
        (name, f"{now:,.0f}", f"{release:,.0f}", f"{now / release:.3f}")
        for name, (now, release) in found.items()
    ]
    table(("The mailbox lane", "Now", "The release", "Ratio"), rows)
