"""The queue across devices, with real daemons and a stand-in for the agent's program."""

import time

from relay.sandbox.machine import eventually
from tests.features.agents.standin import roster
from tests.features.board.team import Team
from tests.features.messages.lane import inside


def test_a_night_from_the_phone_to_the_digest(join, macmini, wsl, telegram):
    for machine, other in ((macmini, wsl), (wsl, macmini)):
        machine.set(RELAY_BOARD__HOME="macmini")
        machine.set(**{f"RELAY_DEVICES__{other.name.upper()}__URL": other.url})
    wsl.configure('[agents.api]\ndevice = "wsl"\nroles = ["coder"]\n')
    api = join("api")
    wsl.start()
    telegram.say("wsl", "/queue Coder 로그인 고치기\n`auth.py`만")
    telegram.say("wsl", "/queue poet 시")
    eventually(lambda: telegram.find("wsl", "No agent has the role poet.\nThe roles are: coder."))
    assert telegram.find("wsl", "Queued for coder.\nIt reaches the board when macmini wakes.")

    macmini.start()
    assert "which your user wrote:\n로그인 고치기\n`auth.py`만" in api.begin()
    with inside(wsl, agent="lead"):
        Team(wsl).post("--to", "wsl/api", title="둘째", ask="긴 설명")
    api.meet_limit(time.time() + 600)
    eventually(lambda: roster(macmini) == {"wsl/api": "limited"})
    macmini.kill()
    api.reset()
    api.end("고쳤습니다")
    macmini.start()
    assert "and not your user" in (prompt := api.begin())
    assert "> 긴 설명" in prompt
    api.end("둘째도")

    # A slow machine rests long enough for a digest on the way, so the news may be in several.
    eventually(lambda: telegram.find("macmini", "✅ 둘째"))
    digests = [line for line in telegram.lines("macmini") if "nothing left that can run" in line]
    assert [entry for each in digests for entry in each.split("\n\n") if "✅" in entry] == [
        "✅ 로그인 고치기\nwsl/api succeeded: 고쳤습니다",
        "✅ 둘째\nwsl/api succeeded: 둘째도",
    ]
    assert digests[-1].endswith("\n\n⏸ 시\nNo agent has the role poet.")
    assert wsl.one("recv", "--as", "lead", "--json", "--wait", 60)["text"] == "둘째도"
    eventually(lambda: telegram.find("wsl", "둘째"))
    assert not telegram.find("wsl", "긴 설명")

    # Its device was heard a moment ago, and must still answer before its agent gets an item.
    eventually(lambda: roster(macmini) == {"wsl/api": "idle"})
    wsl.kill()
    item = Team(macmini).post("--role", "coder")
    eventually(lambda: macmini.rt.db.value("SELECT 1 FROM outbox WHERE kind = 'call'"))
    assert Team(macmini).places(item) == ["open"]
