"""The mod's link, when answers are lost and when the daemon is away."""

from relay.sandbox.machine import eventually
from tests.features.agents.standin import wait_for_activity


def test_only_the_lost_one_of_several_additions_is_offered_again(wsl, telegram, join):
    losing = []
    wsl.start()
    api = join(loses=lambda path: path == "/next" and losing and losing.pop())
    telegram.say("wsl", "wsl/api: fix it")
    api.begin()
    telegram.say("wsl", "wsl/api: first")
    api.additions()
    losing.append(True)
    telegram.say("wsl", "wsl/api: second")
    assert [text.split()[-1] for text in api.additions(2)] == ["first", "second"]
    api.hear()
    api.hear()
    api.end("Fixed.")
    eventually(lambda: wsl.one("status", "--json")["open_count"] == 0)
    assert not losing


def test_what_a_program_could_not_send_before_it_was_closed_is_read_later(wsl, join):
    wsl.start()
    api, web = join(), join("web")
    orders = [wsl.ok("send", "wsl", f"wsl/{name}", "명령", "work") for name in ("api", "web")]
    for agent in (api, web):
        agent.begin()
    wsl.kill()
    api.close()
    web.quit()
    # One that joins meanwhile finds them gone first.
    join("docs", has_mod=False)
    wsl.start()
    notes = [wait_for_activity(wsl, order, "stalled") for order in orders]
    assert notes == ["it was closed", "it was quit"]
