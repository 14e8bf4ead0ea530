"""One page for three devices, with real daemons."""

import random
import re
import shutil
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from relay.features.page.files import PART_BYTES
from relay.sandbox.machine import eventually
from tests.features.agents.launching import with_projects
from tests.features.agents.repository import repository
from tests.features.agents.standin import StandIn
from tests.features.inbox.samples import drop


@pytest.fixture
def spare(macmini):
    agent = StandIn(macmini, "spare")
    yield agent
    agent.kill()


def test_an_agent_that_is_stuck_elsewhere_is_found_and_its_order_finished(
    visit, trio, macbook, wsl, macmini, join, spare
):
    repository(wsl.home / "api", {"app.py": "pass\n"})
    trio()
    api, owner = join(), visit(macbook)
    spare.join()
    order = macmini.ok("send", "macmini", "wsl/api", "명령", "Migrate the users table")
    api.begin()
    api.plan(("Write it", "completed"), ("Run it", "in_progress"))
    api.step("Write", file_path=api.folder / "new.sql")
    (api.folder / "new.sql").write_text("ALTER TABLE users;\n")
    api.measure(42, time.time() + 3600, context=17)
    api.end("", "error", error="authentication_failed")

    agent = owner.rows("Agents").filter(has_text="wsl/api")
    expect(agent).to_contain_text("stalled")
    expect(agent).to_have_class(re.compile("warn"))
    expect(owner.rows("Stuck")).to_contain_text(re.compile("macmini → wsl/api.*heard.*uthentic"))
    owner.open("agents")
    owner.sees("5h 42%")
    owner.follow("Migrate the users table")
    expect(owner.page.get_by_role("article", name="Steps")).to_contain_text("▶ Run it")
    owner.press("Diff")
    owner.sees("+ALTER TABLE users;")

    owner.press_twice("Go on")
    assert "Check what is already done" in api.begin()
    api.meet_limit(time.time() + 7200)
    owner.sees("It goes on by itself at")
    owner.press_twice("Hand over")
    owner.press_twice("To macmini/spare")
    assert "new.sql" in spare.begin()
    spare.ok("reply", order, "**Migrated.**")
    spare.end()
    expect(owner.page.get_by_role("article", name="Result")).to_contain_text("Migrated.")
    expect(owner.page.get_by_role("article", name="Hand-over")).to_contain_text("wsl/api → macmini")
    assert macmini.status_of(order) == "COMPLETED answered"
    owner.open("needs")
    owner.sees("Nothing needs you")


def test_an_order_is_a_conversation_that_any_page_joins(visit, trio, macbook, wsl, macmini, join):
    wsl.set(RELAY_DEFAULT_AGENT="api")
    trio()
    api, owner = join(), visit(macbook)
    owner.page.get_by_label("Order", exact=True).fill("Fix the cart")
    owner.page.get_by_label("To", exact=True).select_option("wsl")
    owner.press("Send order")
    order = re.search(r"relay message (\w+)", api.begin())[1]

    phone = visit(macmini, on_phone=True)
    phone.follow("Fix the cart")
    phone.page.get_by_label("Follow-up").fill("Leave the coupons alone")
    phone.press_twice("Add to the turn")
    assert "Leave the coupons alone" in api.hear()
    expect(owner.page.get_by_role("article", name="Addition")).to_have_text([re.compile("coupons")])

    question = api.ok("send", "wsl", "macbook", "명령", "Which currency?", "--re", order)
    owner.page.get_by_label("Your answer").fill("Won")
    owner.press_twice("Answer")
    assert wsl.ok("wait", question, "--wait", 40).endswith("Won")

    data = random.Random(1).randbytes(PART_BYTES + 9)
    (wsl.home / "cart.bin").write_bytes(data)
    api.ok("reply", order, "Fixed.", "--file", wsl.home / "cart.bin")
    api.end()
    with owner.page.expect_download() as caught:
        owner.follow("cart.bin")
    assert Path(caught.value.path()).read_bytes() == data
    expect(owner.page.get_by_label("Follow-up")).to_have_attribute(
        "placeholder", re.compile("/api")
    )


def test_a_stopped_device_is_shown_as_last_heard_and_obeys_when_it_is_back(
    visit, trio, macbook, wsl, macmini
):
    macbook.configure(checks := '[[checks]]\nname = "backup"\nevery = "1d"\ndevice = "macmini"\n')
    macmini.configure(
        f'{checks}[[jobs]]\nname = "broken"\ncron = "0 0 1 1 *"\ncommand = ["false"]\n'
    )
    macmini.fails("jobs", "run", "broken")
    macmini.ok("ping", "backup", "--fail")
    drop(macmini, "bad.json", {})
    macmini.run("inbox", "process", "cody")
    order = macmini.ok("send", "macmini", "macmini", "명령", "Water the plants")
    trio()
    owner = visit(macbook, "overview")
    expect(owner.rows("Inboxes")).to_contain_text("bad.json: ")
    macmini.stop()
    for title, cause in {"Checks": "a failure", "Jobs": "exited 1", "Inboxes": "bad.json"}.items():
        row = owner.rows(title).filter(has_text=cause)
        expect(row).to_contain_text(re.compile("as last heard .*: macmini is stopped"))

    owner.open("needs")
    owner.follow("Water the plants")
    owner.sees("This cannot be brought up to date")
    owner.press_twice("Cancel")
    owner.sees("That is done when its device wakes")
    macmini.start()
    eventually(lambda: macmini.status_of(order) == "FAILED cancelled")
    owner.sees("cancelled")


@pytest.mark.skipif(not shutil.which("tmux"), reason="there is no tmux on PATH")
def test_an_agent_is_started_in_a_project_of_another_device(visit, trio, macbook, wsl):
    with with_projects(wsl):
        trio()
        owner = visit(macbook, "agents")
        owner.press("Start an agent", owner.section("🪟 wsl"))
        owner.page.get_by_label("Project").select_option("blog")
        owner.press_twice("Start")
        owner.is_told("wsl/blog is running")
        expect(owner.rows("🪟 wsl")).to_contain_text("wsl/blog")
        assert len((wsl.home / "launches").read_text().splitlines()) == 1


def test_an_open_page_adds_few_writes_to_the_mailboxes(visit, macbook, wsl, telegram, join):
    wsl.start()
    api, owner = join(), visit(macbook)
    order = wsl.ok("send", "wsl", "wsl/api", "명령", "Work hard")
    api.begin()
    api.step(command="step 0")
    owner.open(f"message?id={order}&on=wsl")
    owner.sees("step 0")

    others, began = [visit(macbook, view) for view in ("needs", "overview")], time.monotonic()
    for number in range(1, 21):
        api.step(command=f"step {number}")
        others[0].page.wait_for_timeout(1000)
    seconds = time.monotonic() - began
    for bot, spacing in {"wsl": 10, "macbook": 60}.items():
        writes = telegram.calls(method="editMessageMedia", bot=bot)
        assert sum(call.at > began for call in writes) <= 1 + seconds / spacing, bot
    expect(owner.page.get_by_role("article", name="Steps")).to_contain_text(re.compile(r"step 1\d"))
    assert wsl.rt.db.value("SELECT count(*) FROM calls") == 0
