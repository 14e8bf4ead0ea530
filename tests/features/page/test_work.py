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
    owner.key()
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
    owner.key()
    assert asker.result() == (3, "No")

    api.ok("reply", "--failed", order, "**Denied** in __pycache__")
    api.end()
    expect(owner.rows("Failed")).to_contain_text("Denied")
    owner.tab_to("Retry")
    owner.key()
    assert "rm *.pyc *.log" in api.begin()
    api.end("All gone.")
    owner.sees("Nothing needs you")

    owner.open(f"message?id={order}")
    results = owner.page.get_by_role("article", name="Result").locator(".prose")
    expect(results).to_have_text(["Denied in __pycache__", "All gone."])
    owner.tab_to("Follow-up")
    keys.type("Thank you")
    owner.key("Control+Enter")
    assert "Thank you" in api.begin()


def test_an_approval_shows_whole_and_words_never_allow_it(visit, wsl, join):
    owner, api = visit(wsl), join()
    wsl.ok("send", "wsl", "wsl/api", "명령", "clean up")
    api.begin()
    command = f"{'echo harmless; ' * 300}rm -rf {HOSTILE}"
    asking = api.ask("Bash", command=command)
    expect(owner.section("Questions").locator("pre")).to_contain_text(command)
    expect(owner.rows("Under way")).to_contain_text("waiting for you")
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
    owner.press_twice("Dismiss", gap_ms=300)
    expect(owner.page).to_have_title("(11) relay · macbook")
    owner.press_twice("Dismiss all", gap_ms=120)
    owner.sees("Nothing needs you")

    owner.follow("and 42 more")
    expect(owner.rows()).to_have_count(50)
    owner.follow("Older (2 more)")
    owner.page.reload()
    expect(owner.rows().locator(".title")).to_have_text(["job 1", "job 0"])
    owner.press_twice("Cancel")
    expect(owner.rows()).to_have_count(1)
    owner.page.get_by_label("Show").select_option("Failed")
    owner.page.get_by_label("Search").fill("job 1")
    expect(owner.rows()).to_have_text([re.compile("job 1.*cancelled")])
    owner.press_twice("Retry")
    owner.sees("Nothing matches")
    assert macbook.rows("history", "--json", "--open", "--search", "job 1")[-1]["attempt"] == 2


def test_an_order_whose_answer_is_lost_is_given_once(visit, macbook):
    owner = visit(macbook, "messages?order=macbook/api")
    owner.page.route("**/page.order", lambda route: route.fetch() and route.abort(), times=1)
    owner.page.get_by_label("Order").fill("only once")
    owner.press("Send order")
    owner.is_told("does not answer")
    owner.press_twice("Send order")
    owner.sees("Order for macbook/api")
    expect(owner.page.locator("#notice")).not_to_contain_text("does not answer")
    assert len(store.search(macbook.rt, store.Search("only once"), 9)) == 1


def test_agents_are_paused_stopped_and_quit_and_a_stopped_peer_shows(visit, macbook, wsl, join):
    wsl.configure('[agents.web]\ndevice = "wsl"\ncommand = ["sh"]\nfolder = "~/nowhere"')
    macbook.configure(f'[devices.wsl]\nurl = "{wsl.url}"')
    wsl.start()
    api, owner = join(), visit(macbook, "agents")
    owner.page.on("dialog", lambda dialog: dialog.accept())
    owner.press("Start")
    owner.is_told("nowhere")
    owner.press_twice("Pause all")
    eventually(lambda: wsl.one("status", "--json")["paused"])
    order = macbook.ok("send", "macbook", "wsl/api", "명령", "long")
    owner.press_twice("Resume")
    api.begin()
    expect(owner.rows().first).to_contain_text("working")
    owner.press_twice("Stop")
    eventually(lambda: macbook.status_of(order) == "FAILED cancelled")
    owner.press("Quit")
    assert api.process.wait(60) < 0
    expect(owner.rows().first).to_contain_text("not running")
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
    beside = f"{caught.value.url.rstrip('?')}%2F..%2F..%2F..%2Fhttp-token"
    assert owner.page.request.get(beside).status == 404


def test_a_double_tap_acts_once_and_never_on_the_row_that_slides_up(visit, macbook, ask):
    def send(text):
        return macbook.ok("send", "macbook", "macbook", "명령", text)

    for text in ("rollback", "deploy"):
        macbook.ok("reply", "--failed", send(text), "no")
    asked = [ask(macbook, "--yes-no", f"Question {number}?") for number in range(2)]
    owner = visit(macbook, on_phone=True)
    expect(owner.page.locator(".question")).to_have_count(2)
    owner.press_twice("Yes", gap_ms=300)
    expect(owner.page.locator(".question")).to_have_count(1)
    owner.press_twice("No", gap_ms=120)
    assert sorted(each.result() for each in asked) == [(0, "Yes"), (3, "No")]

    owner.press_twice("Retry", gap_ms=300)
    expect(owner.rows("Failed").locator(".title")).to_have_text(["rollback"])
    assert [each["text"] for each in macbook.rows("history", "--json", "--open")] == ["deploy"]
    macbook.ok("recv", "--type", "명령")
    owner.sees("Nothing can stop the reader that took it")
    owner.press_twice("Close")
    eventually(lambda: not macbook.rows("history", "--json", "--open"))
    owner.open("messages?show=failed")
    expect(owner.rows().filter(has_text="failed, retried").get_by_role("button")).to_have_count(0)
    expect(owner.rows().filter(has_text="failed, retried")).to_have_count(1)


def test_the_place_and_the_drafts_are_kept(visit, macbook):
    for number in range(40):
        macbook.ok("send", "macbook", "macbook", "명령", f"job {number}")
    owner = visit(macbook, "needs")
    page = owner.page
    page.get_by_label("Order", exact=True).fill("half a thought")
    page.get_by_label("To", exact=True).select_option("macmini")

    owner.open("messages?show=open")
    row = owner.rows().filter(has_text="job 5")
    row.focus()
    height = page.evaluate("scrollY")
    assert height > 1000
    owner.key()
    owner.sees("Order for macbook")
    page.go_back()
    expect(row).to_be_focused()
    assert page.evaluate("scrollY") == height
    row.get_by_role("button").focus()
    owner.key()
    expect(row).to_have_count(0)
    page.keyboard.press("j")
    expect(page.locator(".item:focus .title")).to_have_text("job 3")

    owner.open("needs")
    page.reload()
    expect(page.get_by_label("Order", exact=True)).to_have_value("half a thought")
    expect(page.get_by_label("To", exact=True)).to_have_value("macmini")
