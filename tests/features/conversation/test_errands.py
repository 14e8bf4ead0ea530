"""Errands, by way of `/new`, `Start` and `/get`."""

import shutil
import time

import pytest

from relay.sandbox.machine import eventually
from relay.sandbox.telegram import GROUP, OWNER
from tests.faces.chat.talking import answers_to, ask, listen
from tests.features.agents.hooking import lines
from tests.features.agents.launching import with_projects
from tests.features.agents.standin import roster


@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
def test_new_starts_an_agent_by_buttons_and_start_resumes_it(telegram, macbook, wsl):
    def choose(*labels):
        number = telegram.say("macbook", "/new")
        [menu] = eventually(lambda: answers_to(telegram, "macbook", number))
        for label in labels:
            eventually(lambda label=label: label in telegram.message("macbook", menu.id).buttons)
            telegram.tap("macbook", telegram.message("macbook", menu.id), label)
        return menu

    def shows(menu, words):
        return eventually(lambda: telegram.message("macbook", menu.id).text == words)

    with with_projects(wsl, '[agents.a]\ndevice = "wsl"\ncommand = ["true"]\n'):
        macbook.set(RELAY_DEVICES__WSL__URL=wsl.url)
        listen(macbook, wsl)
        eventually(lambda: "wsl/a" in roster(macbook))
        (wsl.home / "code/blog/untrusted").touch()
        menu = choose("wsl", "blog", "Claude Code")
        screen = eventually(lambda: telegram.find("macbook", "Do you trust this folder?"))
        (wsl.home / "code/blog/untrusted").unlink()
        enter = next(data for data in screen.buttons.values() if data.endswith("Enter"))
        telegram.tap("macbook", screen, data=enter)
        assert shows(menu, "wsl/blog has started.")
        forged = telegram.tap("macbook", menu, data=f"{menu.buttons['wsl']}:../..:claude")
        assert "nothing was done" in eventually(lambda: forged.text)

        wsl.ok("agent", "quit", "blog")
        menu = choose("wsl", "blog", "Claude Code", "The last one")
        assert shows(menu, "wsl/blog is back in its last conversation.")

        wsl.ok("agent", "quit", "blog")
        order = macbook.ok("send", "macbook", "wsl/blog", "명령", "write")
        with telegram.together():  # Once the agent has taken the order, a tap is too late.
            for _ in range(2):
                telegram.tap("macbook", menu, data=f"start:{order}")
        eventually(lambda: answers_to(telegram, "macbook", menu.id)[1:])

        assert "/new wsl/blog fix" in ask(telegram, "macbook", "/new wsl/blog")
        assert "up to 40 letters" in ask(telegram, "macbook", "/new wsl/blog ../up")
        assert ask(telegram, "macbook", "/new wsl/blog fix") == "wsl/blog-fix has started."
        telegram.say("macbook", "proofread")
        eventually(lambda: "blog-fix" in wsl.ok("history", "--search", "proofread"))
    resumed = ["blog blog --resume"] * 2
    assert lines(wsl, "launches") == ["blog blog", *resumed, "blog-fix blog-fix"]


def test_an_errand_holds_nothing_up_outlasts_both_daemons_and_expires(telegram, macbook, wsl, join):
    def answers(number):
        return [each.words for each in answers_to(telegram, "desk", number)]

    macbook.set(
        RELAY_CHAT_TOKEN=telegram.add_bot("desk").token,
        TELEGRAM_CHAT_ID=GROUP,
        RELAY_OWNER_ID=OWNER,
    )
    listen(macbook, wsl)
    (join().folder / "a.txt").write_text("a\n")
    eventually(lambda: "wsl/api" in roster(macbook))
    wsl.stop()
    eventually(lambda: macbook.one("status", "--json")["peers"][0]["stopped"])

    fresh, brief = telegram.say("desk", "/get a.txt"), telegram.say("desk", "/get b.txt", age=118)
    assert "too late" in ask(telegram, "desk", "/get a.txt", age=600)
    assert "wsl seems to be asleep" in eventually(lambda: answers(fresh))[0]
    command = f"/get@{telegram.bots['macbook'].username} a.txt"
    assert "private chat" in ask(telegram, "macbook", command, chat=GROUP)
    macbook.kill()
    eventually(lambda: time.time() > telegram.message("desk", brief).date + 120)
    wsl.start()
    macbook.start()
    assert eventually(lambda: answers(fresh)[1:]) == ["wsl/api · a.txt"]
    assert not any("no such file" in words for words in answers(brief))
