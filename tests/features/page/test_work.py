"""Steering the work on the page, with real daemons."""

import re
from pathlib import Path

from playwright.sync_api import expect

from relay.features.messages import store
from relay.sandbox.machine import eventually
from tests.features.page.browsing import HOSTILE


def test_the_owner_orders_follows_answers_reads_and_retries_by_keyboard(
    visit, macbook, wsl, join, ask
):
    macbook.configure(f'[devices.wsl]\nurl = "{wsl.url}"')
    wsl.start()
    api, owner = join(), visit(macbook)
    keys = owner.page.keyboard
    owner.sees("Nothing needs you")
    expect(owner.rows("Agents")).to_contain_text("wsl/api")
    owner.tab_to("Order")
    keys.type("rm *.pyc *.log")
    keys.press("Tab")
    keys.type("wsl/api")
    keys.press("Tab")
    keys.press("Enter")
    order = re.search(r"relay message (\w+)", api.begin())[1]
    owner.sees("rm *.pyc *.log")
    api.ok("update", order, "Half way")
    expect(owner.page.get_by_role("article", name="Update")).to_contain_text("Half way")

    asker = ask(wsl, "--yes-no", "Also the cache?")
    expect(owner.page).to_have_title("(1) relay · macbook")
    owner.open("needs")
    expect(owner.rows("Under way")).to_contain_text("Half way")
    expect(owner.page.get_by_role("button", name="No")).to_be_enabled()
    owner.tab_to("No")
    keys.press("Enter")
    assert asker.result() == (3, "No")

    api.ok("reply", "--failed", order, "**Denied** in __pycache__")
    api.end()
    expect(owner.rows("Failed")).to_contain_text("Denied")
    owner.tab_to("Retry")
    keys.press("Enter")
    assert "rm *.pyc *.log" in api.begin()
    api.end("All gone.")
    owner.sees("Nothing needs you")

    owner.open(f"message?id={order}")
    results = owner.page.get_by_role("article", name="Result").locator(".prose")
    expect(results).to_have_text(["Denied in __pycache__", "All gone."])
    owner.tab_to("Follow-up")
    keys.type("Thank you")
    keys.press("Control+Enter")
    assert "Thank you" in api.begin()


def test_an_approval_shows_whole_and_words_never_allow_it(visit, wsl, join):
    owner, api = visit(wsl), join()
    wsl.ok("send", "wsl", "wsl/api", "명령", "clean up")
    api.begin()
    command = f"{'echo harmless; ' * 300}rm -rf {HOSTILE}"
    asking = api.ask("Bash", command=command)
    expect(owner.section("Questions").locator("pre")).to_contain_text(command)
    expect(owner.rows("Under way")).to_contain_text("blocked")
    owner.page.get_by_label("Deny, and say why").fill("Allow")
    owner.press("Send")
    assert asking.result()["behavior"] == "deny"


def test_a_cut_list_says_by_how_much_and_leads_to_the_rest(visit, macbook):
    for number in range(64):
        order = macbook.ok("send", "macbook", "macbook", "명령", f"job {number}")
        if number >= 52:
            macbook.ok("reply", "--failed", order, f"no disk {number}")
    owner = visit(macbook)
    expect(owner.rows("Failed").first).to_contain_text("no disk 63")
    expect(owner.section("Failed")).to_contain_text("and 2 more")
    owner.press("Dismiss")
    expect(owner.page).to_have_title("(11) relay · macbook")
    owner.press("Dismiss all")
    owner.sees("Nothing needs you")

    owner.follow("and 42 more")
    expect(owner.rows()).to_have_count(50)
    owner.follow("Older (2 more)")
    owner.page.reload()
    expect(owner.rows().locator(".title")).to_have_text(["job 1", "job 0"])
    owner.press("Cancel")
    expect(owner.rows()).to_have_count(1)
    owner.page.get_by_label("Show").select_option("Failed")
    owner.page.get_by_label("Search").fill("job 1")
    expect(owner.rows()).to_have_text([re.compile("job 1.*cancelled")])
    owner.press("Retry")
    owner.sees("Nothing matches")
    assert macbook.rows("history", "--json", "--open", "--search", "job 1")[-1]["attempt"] == 2


def test_an_order_whose_answer_is_lost_is_given_once(visit, macbook):
    owner = visit(macbook, "messages?order=macbook/api")
    owner.page.route("**/messages.order", lambda route: route.fetch() and route.abort(), times=1)
    owner.page.get_by_label("Order").fill("only once")
    owner.press("Send order")
    owner.is_told("does not answer")
    owner.press("Send order")
    owner.sees("Order for macbook/api")
    assert len(store.search(macbook.rt, store.Search("only once"), 9)) == 1


def test_agents_are_paused_stopped_and_quit_and_a_stopped_peer_shows(visit, macbook, wsl, join):
    wsl.configure('[agents.web]\ndevice = "wsl"\ncommand = ["sh"]\nfolder = "~/nowhere"')
    macbook.configure(f'[devices.wsl]\nurl = "{wsl.url}"')
    wsl.start()
    api, owner = join(), visit(macbook, "agents")
    owner.page.on("dialog", lambda dialog: dialog.accept())
    owner.press("Start")
    owner.is_told("nowhere")
    owner.press("Pause all")
    eventually(lambda: wsl.one("status", "--json")["paused"])
    order = macbook.ok("send", "macbook", "wsl/api", "명령", "long")
    owner.press("Resume")
    api.begin()
    expect(owner.rows().first).to_contain_text("working")
    owner.press("Stop")
    eventually(lambda: macbook.status_of(order) == "FAILED cancelled")
    owner.press("Quit")
    assert api.process.wait(60) < 0
    expect(owner.rows().first).to_contain_text("gone")
    wsl.stop()
    expect(owner.section("🪟 wsl")).to_contain_text("stopped")


def test_a_file_is_only_ever_a_download(visit, macbook):
    (macbook.home / "보고서.html").write_text(HOSTILE)
    message = macbook.ok("send", "--file", "보고서.html", "wsl", "macbook", "알림", "see")
    owner = visit(macbook, f"message?id={message}")
    with owner.page.expect_download() as caught:
        owner.follow("보고서.html")
    assert Path(caught.value.path()).read_text() == HOSTILE
    headers = owner.page.request.get(caught.value.url).headers
    assert headers["content-type"] == "application/octet-stream"
    assert headers["content-disposition"].startswith("attachment")
    assert owner.page.request.get(f"{caught.value.url}%2F..%2F..%2F..%2Fhttp-token").status == 404
