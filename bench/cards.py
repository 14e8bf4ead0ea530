"""How soon a card shows a step and the owner's words reach the model, and what cards cost."""

import random
import statistics
import time
from itertools import product

from bench.agents import with_programs
from bench.harness import QUICK, fleet, ms, start, table
from relay.sandbox.machine import eventually
from relay.sandbox.pretend_agent import PretendAgent
from relay.sandbox.telegram import Simulator
from tests.features.conversation.hour import simulate
from tests.real_agents.model import Say
from tests.real_agents.programs import Desk

# Whose bot the owner writes to. The agent is on wsl, and the devices have only their mailboxes.
WAYS = {"On the bot's device": "wsl", "On another, by mailbox": "macbook"}
STEP_SECONDS, STEPS, ORDERS = 3.7, 11, 1 if QUICK else 4


def step_delays(bot: str) -> list[float]:
    """Return how long each of the first steps of some turns took to reach their card."""
    telegram, delays = Simulator(), []
    with fleet(telegram) as (macbook, wsl, _):
        start(macbook, wsl)
        (wsl.home / "api").mkdir()
        agent = PretendAgent(wsl, wsl.home / "api")
        eventually(lambda: macbook.rows("agents", "--json"))
        for order in range(ORDERS):
            telegram.say(bot, f"wsl/api: order {order}")
            agent.begin()
            made = []
            for step in range(STEPS):
                made.append(time.monotonic())
                agent.step("Bash", command=f"step {order}.{step}.")
                time.sleep(STEP_SECONDS)
            eventually(lambda order=order: telegram.find(bot, f"step {order}.{STEPS - 1}."))
            agent.finish("Done.")
            for step, at in enumerate(made):
                names = [f"step {order}.{later}." for later in range(step, STEPS)]
                calls = (c for c in telegram.calls(bot=bot) if "text" in c.params)
                first = next(c for c in calls if any(name in c.params["text"] for name in names))
                delays.append(first.at - at)
        agent.close()
    return delays


def owners_words() -> None:
    """Time the owner's message to the model's request, in Claude Code."""
    telegram, rows, chance = Simulator(), [], random.Random(1)
    with fleet(telegram) as (macbook, wsl, _):
        desk = Desk(wsl)
        try:
            agent = desk.agent("claude")
            wsl.ok("agent", "install")
            start(macbook, wsl)
            agent.start()
            eventually(lambda: macbook.rows("agents", "--json"))
            for way, bot in WAYS.items():
                samples = []
                for number in range(3 if QUICK else 12):
                    # Any faster would measure the mailbox's pace, and a fixed pause its beat.
                    time.sleep(chance.uniform(12, 13))
                    heard: list[float] = []
                    agent.model.script(lambda _, to=heard: to.append(time.monotonic()) or Say())
                    began = time.monotonic()
                    telegram.say(bot, f"wsl/api: sample {number}")
                    samples.append(eventually(heard.copy)[0] - began)
                rows.append((way, ms(statistics.median(samples[1:])), ms(max(samples[1:]))))
        finally:
            desk.close()
    table(("From the owner's message to the model", "Median", "Slowest"), rows)


def _spread(delays: list[float]) -> str:
    return f"{statistics.median(delays):.0f} s, at most {max(delays):.0f} s"


def main() -> None:
    rows = []
    for (way, where), minutes in product(zip(WAYS, ("home", "away"), strict=True), (5, 15)):
        tally = simulate([where] * 5, minutes)
        calls = f"{max(tally.busiest(chat) for chat in tally.calls):.1f}"
        delays = _spread(tally.early[where]), _spread(tally.late[where])
        rows.append((way, f"{minutes} min", calls, *delays))
    table(("Five agents", "An order", "Calls a minute (bar: 8)", "Early step", "Later step"), rows)
    print()
    bars = zip(WAYS.items(), ("15 s", "30 s"), strict=True)
    table(
        ("One agent", "An early step reaches its card", "Bar"),
        [(way, _spread(step_delays(bot)), bar) for (way, bot), bar in bars],
    )
    with_programs(owners_words)
