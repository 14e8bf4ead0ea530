"""Starting the real programs in a project that has no entry, and resuming their conversations."""

import os
import signal

import pytest

from relay.features.agents import store
from relay.sandbox.machine import eventually
from tests.features.agents.repository import repository
from tests.features.agents.standin import roster, wait_for_activity
from tests.real_agents.model import Say, Shell, Think, Tool


def joined_from_the_keyboard(desk, wsl, kind, *arguments):
    """The daemon's own environment must lead the program to the scripted model."""
    blog = desk.agent(kind, "blog")
    repository(blog.folder, {"post.md": "hello\n"})
    wsl.env |= dict(word.split("=", 1) for word in blog.command if "=" in word)
    wsl.ok("agent", "install", blog.engine)
    wsl.start()
    return blog.start(*arguments)


def crash(wsl, blog):
    eventually(lambda: roster(wsl)["wsl/blog"] == "idle")
    seat = store.get(wsl.rt, "blog").seat
    # A program saves its conversation a moment after it shows it.
    saved = f".*/**/*{seat.conversation}.jsonl"
    eventually(lambda: any(b"Ready when you are." in f.read_bytes() for f in wsl.home.glob(saved)))
    os.kill(seat.process.pid, signal.SIGKILL)
    eventually(lambda: roster(wsl)["wsl/blog"] == "gone")
    blog.session = "relay-blog"


@pytest.mark.parametrize("kind", ["claude", "codex", "codex-server"])
def test_it_resumes_with_no_more_than_its_users_default_permissions(desk, wsl, kind):
    loose = ["--sandbox", "danger-full-access", "--ask-for-approval", "never"]
    if kind == "claude":
        loose, wsl.env["IS_SANDBOX"] = ["--permission-mode", "bypassPermissions"], "1"
        (wsl.home / ".claude").mkdir()
        (wsl.home / ".claude/settings.json").write_text(
            '{"skipDangerousModePermissionPrompt": true}'
        )
    blog = joined_from_the_keyboard(desk, wsl, kind, *loose)
    crash(wsl, blog)
    assert "in its last conversation" in wsl.ok("agent", "start", "blog", "--resume", "--wait", 40)
    blog.wait_for("Ready when you are.")
    if kind == "claude":
        assert "bypass" not in blog.screen()
        return
    eventually(lambda: blog.model.heard("relay has started you"))
    blog.model.script(Shell("touch made"), Say("Over."))
    wsl.ok("send", "macbook", "wsl/blog", "명령", "make it")
    blog.wait_for("Over.")
    assert not (blog.folder / "made").exists()


@pytest.mark.parametrize("kind", ["claude", "codex"])
def test_it_starts_afresh_if_its_conversation_is_lost(desk, wsl, kind):
    blog = joined_from_the_keyboard(desk, wsl, kind)
    crash(wsl, blog)
    lost = store.get(wsl.rt, "blog").seat.conversation
    for file in wsl.home.glob(f".*/**/*{lost}.jsonl"):
        file.unlink()
    assert "afresh" in wsl.ok("agent", "start", "blog", "--resume", "--wait", 40)


def test_codex_goes_on_with_its_order_after_the_prompt_that_makes_it_join(desk, wsl):
    blog = joined_from_the_keyboard(desk, wsl, "codex")
    blog.model.script(thought := Think())
    order = wsl.ok("send", "wsl", "wsl/blog", "명령", "long work")
    assert thought.begun.wait(40)
    wait_for_activity(wsl, order, "working")
    before = store.get(wsl.rt, "blog").seat
    os.kill(before.process.pid, signal.SIGKILL)
    wait_for_activity(wsl, order, "stalled")
    blog.model.script(Say("Ready."), Tool("reply", {"id": order, "text": "finished"}))
    wsl.ok("retry", order)
    assert wsl.ok("wait", order, "--wait", 40) == "finished"
    assert store.get(wsl.rt, "blog").seat.conversation == before.conversation
