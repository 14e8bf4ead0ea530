"""The story that the demo tells. Each step is a real command, and its real output is shown."""

import re
import shlex
import shutil
import subprocess
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

from relay.errors import RelayError
from relay.faces.cli.console import Console
from relay.sandbox.machine import Machine, eventually
from relay.sandbox.pretend_agent import PretendAgent
from relay.sandbox.telegram import Simulator
from relay.sandbox.telegram.chats import Message

AGENTS = '[agents]\nstock = "macbook"\nbudget = "macmini"\n'
# A script stands where `claude -p` or `codex exec` would.
WORKER = '[[hooks]]\nagent = "api"\ncommand = ["sh", "work.sh"]\nreply = true\n'
WORK = '{relay} update "$RELAY_MESSAGE_ID" "Built; testing" >&2\nsleep 3\necho 97 passed\n'
ACCOUNTS = "계좌,예수금,평가액\n일반,50000,31000000\n"
QUESTION = "Deploy 2.4 to production?"
CART = "def total(price, discount):\n    return {}\n"
PLAN = ("Reproduce the bug", "Fix the rounding", "Run the tests")
LIMIT_SECONDS = 3


def run(
    console: Console, telegram: Simulator, macbook: Machine, wsl: Machine, macmini: Machine
) -> None:
    console.out("Starting three daemons, which takes a few seconds. Nothing leaves this machine.")
    machines = (macbook, wsl, macmini)
    for machine in machines:
        machine.configure(AGENTS + WORKER * (machine is wsl))
        machine.launch()
    try:
        for machine in machines:
            machine.start()
        eventually(lambda: all(telegram.pinned(machine.name) for machine in machines), 120)
        _order_work(console, macbook, wsl)
        _order_an_agent(console, macbook, wsl)
        _ask(console, telegram, wsl)
        _settle(console, macbook, macmini)
        console.out("\n── The three chats, as the phone shows them ──")
        for machine in machines:
            _show_chat(console, telegram, machine.name)
        _fix_a_bug(console, telegram, wsl)
    except (RuntimeError, OSError, subprocess.CalledProcessError) as error:
        raise RelayError(f"the demo went wrong: {error}") from None
    console.out("\nTo do this with your own bots: relay init")


def _order_work(console: Console, macbook: Machine, wsl: Machine) -> None:
    console.out("\n── The MacBook orders work from WSL, and gets the result ──")
    command = _type(console, macbook, "send", "macbook", "wsl", "명령", "make test")
    _type(console, wsl, "recv", "--wait", "60")
    _type(console, wsl, "reply", command[:8], "412 passed")
    _type(console, macbook, "wait", command[:8], "--wait", "60")
    for machine in (macbook, wsl):
        _type(console, machine, "history", "--type", "명령")
        if (state := machine.one("show", command, "--json")["state"]) != "COMPLETED":
            raise RuntimeError(f"the 명령 is {state} on {machine.name}.")


def _order_an_agent(console: Console, macbook: Machine, wsl: Machine) -> None:
    console.out("\n── An order goes to one named agent, which reports on its way to the result ──")
    (wsl.home / "work.sh").write_text(WORK.format(relay=shlex.join(wsl.program)))
    eventually(lambda: macbook.rows("agents", "--json"))
    _type(console, macbook, "agents")
    command = _type(console, macbook, "send", "macbook/lead", "wsl/api", "명령", "make check")
    _type(console, macbook, "wait", command[:8], "--wait", "60")
    if "Built; testing" not in _type(console, macbook, "show", command[:8]):
        raise RuntimeError("the agent's update did not arrive.")


def _ask(console: Console, telegram: Simulator, wsl: Machine) -> None:
    console.out("\n── WSL asks its owner, who taps a button on the phone ──")
    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(_type, console, wsl, "ask", "--yes-no", "--wait", "2m", QUESTION)
        card = eventually(lambda: next((m for m in telegram.messages(wsl.name) if m.buttons), None))
        console.out(f"  (the phone shows {' '.join(f'[{label}]' for label in card.buttons)}; tap)")
        telegram.tap(wsl.name, card, "Yes")
        asking.result()
    eventually(lambda: not telegram.message(wsl.name, card.id).buttons)


def _fix_a_bug(console: Console, telegram: Simulator, wsl: Machine) -> None:
    def shown(words: str) -> Message:
        return eventually(lambda: telegram.find(wsl.name, words))

    def say(words: str) -> None:
        console.out(f"\nyou> {words}")
        telegram.say(wsl.name, words)

    console.out("\n── From the phone: a bug fix, with a pretend agent ──")
    cart = wsl.home / "shop/cart.py"
    cart.parent.mkdir()
    cart.write_text(CART.format("round(price) * round(1 - discount, 1)"))
    if has_git := shutil.which("git", path=wsl.env["PATH"]):
        commit = "-c user.name=demo -c user.email=demo@example.com commit -qm cart"
        for words in ("init -q", "add .", commit):
            subprocess.run(["git", *words.split()], cwd=cart.parent, env=wsl.env, check=True)
    with closing(PretendAgent(wsl, cart.parent)) as agent:
        say("wsl/shop: a 15% discount gives the wrong total. Fix it")
        agent.begin()
        agent.step("Bash", command="pytest tests/test_cart.py")
        agent.step("Read", file_path=str(cart))
        agent.tell("words", text="`total` rounds the discount before it multiplies.")
        agent.plan(*PLAN, done=1)
        _show(console, shown(PLAN[1]))
        say("leave the coupons alone")
        agent.hear()
        console.out("  (that joins the running turn)")
        agent.step("Edit", file_path=str(cart))
        cart.write_text(CART.format("round(price * (1 - discount))"))
        agent.meet_limit(time.time() + LIMIT_SECONDS)
        _show(console, shown("has met a usage limit."))
        time.sleep(LIMIT_SECONDS)
        agent.go_on()
        agent.step("Bash", command="pytest")
        agent.finish("It now rounds once, at the end. The coupons are untouched; 31 tests pass.")
        _show(console, shown("31 tests pass"))
        _show(console, card := shown("finished in"))
        if has_git:
            console.out("  (tap)")
            telegram.tap(wsl.name, card, "Diff")
            _show(console, shown("+    return round("))


def _settle(console: Console, macbook: Machine, macmini: Machine) -> None:
    console.out("\n── The MacBook's balance is settled in the Mac mini's books ──")
    (macbook.home / "accounts.csv").write_text(ACCOUNTS, encoding="utf-8")
    first = f"{datetime.now(UTC):%Y-%m}-01"
    _type(console, macmini, "ledger", "open", "증권", "30,000,000", "--date", "2020-01-01")
    _type(console, macbook, "balance", "send", "--file", "accounts.csv", "--as-of", first)
    eventually(lambda: list(macmini.paths.state.glob("agents/budget/inbox/*/*.json")))
    _type(console, macmini, "settle", "--as-of", first)


def _type(console: Console, machine: Machine, *words: str) -> str:
    typed = (word if re.fullmatch(r"[\w,.-]+", word) else shlex.quote(word) for word in words)
    console.out(f"\n{machine.name}$ relay {' '.join(typed)}")
    if output := machine.ok(*words):
        console.out(output)
    return output


def _show_chat(console: Console, telegram: Simulator, name: str) -> None:
    console.out(f"\n{name}'s bot")
    for message in telegram.messages(name):
        console.out(_drawn(message))


def _show(console: Console, message: Message) -> None:
    console.out(f"\n{_drawn(message)}")


def _drawn(message: Message) -> str:
    text = message.text or f"📌 {(message.caption or '').splitlines()[0]}"
    buttons = " ".join(f"[{label}]" for label in message.buttons)
    return textwrap.indent(f"{text}\n{buttons}".rstrip(), "  │ ", lambda _: True)
