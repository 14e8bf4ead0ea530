"""One board for several devices."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

from relay.sandbox.machine import eventually
from tests.features.board.team import Team

HOME = '[board]\nhome = "macmini"'


def test_workers_share_the_board_of_its_home(macmini, wsl):
    for machine in (macmini, wsl):
        machine.configure(HOME)
        machine.launch()
    macmini.start()
    wsl.start()
    home, away = Team(macmini), Team(wsl)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(away.json, "next", "--by", "w", "--wait", 60)
        item = home.post(title="원격")
        assert waiting.result()["id"] == item
    assert "claimed by w" in away.refused("claim", item, "--by", "x")
    assert f"relay --on macmini board claim {item}" in away.ok("brief", item, "--by", "w")
    wsl.ok("--on", "macmini", "board", "done", item, "--by", "w", "--outcome", "failed", stdin="x")
    assert away.json() == home.json()
    assert home.places(item) == ["done"]
    assert not away.root.exists()


def test_a_folder_is_always_on_this_device(wsl):
    wsl.configure(HOME)
    assert Team(wsl).ok("path", "--dir", "here") == str(wsl.home / "here")
    assert "cannot set dir" in wsl.fails("--on", "macmini", "board", "--dir", "here")


def test_a_worker_that_left_claims_nothing_and_a_wait_outlasts_a_restart(macmini, wsl):
    for machine in (macmini, wsl):
        machine.configure(HOME)
    wsl.set(RELAY_DEVICES__MACMINI__URL=macmini.url)
    macmini.start()
    wsl.start()

    def waits_at_home():
        return macmini.rt.db.value("SELECT count(*) FROM calls WHERE stage = 'running'")

    leaving = wsl.fork("board", "next", "--by", "gone", "--wait", 600)
    eventually(waits_at_home)
    os.kill(leaving.pid, signal.SIGINT)
    assert leaving.wait() == 130
    first = Team(macmini).post(title="하나")
    eventually(lambda: not waits_at_home())
    assert Team(macmini).json("next", "--by", "here")["id"] == first

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(Team(wsl).json, "next", "--by", "patient", "--wait", 120)
        eventually(waits_at_home)
        macmini.kill()
        macmini.start()
        second = Team(macmini).post(title="둘")
        assert waiting.result()["id"] == second
