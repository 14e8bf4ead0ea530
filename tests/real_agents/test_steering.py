"""Steps, additions and commands. Each test takes one started program through several cases."""

import json
import sqlite3
import threading
import time
from contextlib import closing

import pytest

from relay.sandbox.machine import eventually
from tests.features.agents.standin import roster, wait_for_activity
from tests.real_agents.model import Say, Shell, Think, Tool
from tests.real_agents.test_named import every_kind, join
from tests.real_agents.test_work import is_cancelled, owners_order, result_of


def standing(wsl, name="api"):
    with closing(sqlite3.connect(wsl.paths.database)) as db:
        [(record,)] = db.execute("SELECT record FROM agents WHERE name = ?", (name,))
    return json.loads(record)["standing"]


def trail(wsl):
    return (standing(wsl)["turn"] or {}).get("trail") or {"steps": []}


def until(file):
    return Shell(f"until [ -e {file} ]; do sleep 0.1; done")


def is_at(wsl, move):
    return eventually(lambda: move.command in [step["what"] for step in trail(wsl)["steps"]])


def add(wsl, telegram, *texts):
    """Return the ids of these additions, once the program has been given them."""
    ids = [owners_order(wsl, telegram, text) for text in texts]
    eventually(lambda: {each["message_id"] for each in standing(wsl)["offers"]} == {*ids})
    time.sleep(0.5)
    return ids


def planning_and_editing(api):
    if api.engine == "claude":
        api.command.insert(-2, "--allowedTools=Write")
        return [
            Tool("TaskCreate", {"subject": "Fix", "description": "It"}, None),
            Tool("TaskUpdate", {"taskId": "1", "status": "in_progress"}, None),
            Tool("Write", {"file_path": f"{api.folder}/cart.py", "content": "x"}, None),
        ]
    patch = "*** Begin Patch\n*** Add File: cart.py\n+x\n*** End Patch"
    return [
        Tool("update_plan", {"plan": [{"step": "Fix", "status": "in_progress"}]}, None),
        Shell(f"apply_patch <<'END'\n{patch}\nEND"),
    ]


@every_kind
def test_steps_show_and_each_addition_is_heard_once(desk, wsl, telegram, kind):
    api = desk.agent(kind).set_free()
    work = planning_and_editing(api)
    join(wsl, api)

    def heard(*texts):
        return [api.model.conversation.count(text) for text in texts]

    # Two are open when the daemon dies, and the turn goes on without it.
    api.model.script(*work, until("a"), Shell("true"), gap := Think(), until("b"), Say("Fixed."))
    order = owners_order(wsl, telegram, "fix the cart")
    is_at(wsl, until("a"))
    assert trail(wsl)["plan"]["todos"] == [{"text": "Fix", "state": "doing"}]
    add(wsl, telegram, "no coupons", "be quick")
    wsl.kill()
    (api.folder / "a").touch()
    assert gap.begun.wait(60)
    assert heard("no coupons", "be quick") == [1, 1]
    wsl.start()
    is_at(wsl, Shell("true"))
    gap.done.set()
    is_at(wsl, until("b"))
    assert [step["doing"] for step in trail(wsl)["steps"]] == ["edit", *["run"] * 3]
    assert (trail(wsl)["files"], standing(wsl)["offers"]) == (["cart.py"], [])

    add(wsl, telegram, "and the tax")
    wsl.ok("pause")
    time.sleep(1)
    wsl.ok("resume")
    eventually(lambda: standing(wsl)["offers"])
    time.sleep(1)
    (api.folder / "b").touch()
    assert result_of(wsl, order) == "Fixed."
    assert heard("no coupons", "be quick", "and the tax") == [1, 1, 1]
    assert wsl.one("status", "--json")["open_count"] == 0

    api.model.script(until("never"), Say("Noted."))
    order = owners_order(wsl, telegram, "deploy it")
    is_at(wsl, until("never"))
    [late] = add(wsl, telegram, "to staging")
    wsl.ok("stop", order)
    assert is_cancelled(wsl, order)
    # With no server a stop cannot end the turn, so the addition may enter it.
    eventually(lambda: wsl.status_of(late).startswith(("COMPLETED", "FAILED")))
    assert heard("to staging") == [1]

    # Codex's server lets the model take one more step for an addition.
    if kind != "codex-server":
        eventually(lambda: roster(wsl) == {"wsl/api": "idle"})
        api.model.script(thought := Think(), Say("First."), Say("Second."), Say("Third."))
        order = owners_order(wsl, telegram, "think it over")
        assert thought.begun.wait(60)
        eventually(lambda: standing(wsl)["turn"])
        late = add(wsl, telegram, "too late", "later still")
        thought.done.set()
        assert [result_of(wsl, each) for each in (order, late[0])] == ["First.", "Second."]
        eventually(lambda: wsl.status_of(late[1]).startswith("COMPLETED"))
        assert heard("too late", "later still") == [1, 1]
    usage = standing(wsl)["usage"]
    assert (usage["context"], usage["model"]) == (0, api.model.name)


def test_an_addition_passes_a_subagent_by(desk, wsl, telegram):
    (api,) = join(wsl, desk.agent("claude").set_free())
    api.model.aside, api.model.aside_moves = "Look around", [until("a"), Shell("true")]
    helper = {"description": "A look", "prompt": api.model.aside, "run_in_background": True}
    api.model.script(Tool("Agent", helper, None), until("b"), Say("Looked."))
    order = owners_order(wsl, telegram, "have a look")
    is_at(wsl, until("a"))
    add(wsl, telegram, "skip the docs")
    (api.folder / "a").touch()
    eventually(lambda: len(api.model.asides) == 3)
    time.sleep(1)
    (api.folder / "b").touch()
    assert result_of(wsl, order) == "Looked."
    assert "The user sent a new message" in api.model.inputs[-1]
    assert api.model.heard("skip the docs") == 1
    assert "skip the docs" not in api.model.asides[-1]


def command(wsl, telegram, line):
    """Return what the owner is told."""
    done = wsl.run("wait", owners_order(wsl, telegram, line), "--wait", 60)
    return (done.stdout + done.stderr).strip()


@pytest.mark.parametrize("kind", ["claude", "codex-server"])
def test_commands_run_and_none_reaches_the_model_as_prose(desk, wsl, telegram, kind):
    skill = wsl.home / (".claude" if kind == "claude" else ".agents") / "skills/greet/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: greet\ndescription: Greets.\n---\nGreet them warmly.")
    (fork := wsl.home / ".claude/commands/audit.md").parent.mkdir(parents=True, exist_ok=True)
    fork.write_text("---\ndescription: Audits.\ncontext: fork\n---\nAudit the books.")
    (api,) = join(wsl, desk.agent(kind))
    saved = wsl.home / (".claude/settings.json" if kind == "claude" else ".codex/config.toml")
    before, first, turns = saved.read_text(), api.model.name, len(api.model.inputs)
    other = (
        "haiku" if kind == "claude" else eventually(lambda: standing(wsl)["usage"]["models"])[-2]
    )

    assert other in command(wsl, telegram, "/model nonesuch")
    assert command(wsl, telegram, f"/model {other}") == f"This conversation uses {other}."
    assert "no /nonesuch" in command(wsl, telegram, "/nonesuch at all")
    if kind == "claude":
        assert "only at its keyboard" in command(wsl, telegram, "/config")
        assert "Context Usage" in command(wsl, telegram, "/context")
    assert len(api.model.inputs) == turns

    api.model.script(Say("Hello, Ada."))
    assert command(wsl, telegram, "/greet Ada") == "Hello, Ada."
    assert "Greet them warmly." in api.model.inputs[-1]
    assert other in api.model.name != first
    assert (standing(wsl)["usage"]["model"], saved.read_text()) == (other, before)

    if kind == "claude":  # This one runs in the background.
        api.model.aside, api.model.aside_may_end = "Audit the books", threading.Event()
        api.model.script(Say("The books are sound."))
        audit = owners_order(wsl, telegram, "/audit")
        assert "waits for work" in eventually(lambda: wait_for_activity(wsl, audit, "working"))
        api.model.aside_may_end.set()
        assert result_of(wsl, audit) == "The books are sound."

    assert command(wsl, telegram, "/compact") == "The conversation is compacted."
    assert result_of(wsl, owners_order(wsl, telegram, "remember the blue")) == Say().text
    assert command(wsl, telegram, "/clear") == "The conversation is cleared."
    assert result_of(wsl, owners_order(wsl, telegram, "which colour")) == Say().text
    assert "the blue" not in api.model.conversation
    eventually(lambda: roster(wsl) == {"wsl/api": "idle"})
    if kind == "codex-server":  # What was cleared is in a copy, which can be resumed.
        api.quit()
        files = (wsl.home / ".codex/sessions").rglob("*.jsonl")
        api.open("resume", max(file.stem[-36:] for file in files if "_" not in file.stem))
        api.wait_for("remember the blue")
