import json
import time

from relay.daemon.lifecycle import GAP_SECONDS
from relay.sandbox.machine import eventually
from relay.sandbox.telegram import GROUP, Fault

S = ("send", "macbook", "wsl", "알림")


def status(machine):
    return machine.one("status", "--json")


def test_a_second_daemon_says_so_and_harms_nothing(macbook):
    macbook.start()
    assert macbook.fork("daemon").wait() == 1
    assert "already running" in macbook.daemon_output.read_text()
    assert status(macbook)["daemon"]
    assert macbook.stop() == 0
    assert not status(macbook)["daemon"]


def test_it_starts_offline_and_is_healthy_only_while_telegram_answers(macbook, telegram):
    with telegram.offline():
        macbook.start()
        eventually(lambda: "cannot reach" in str(status(macbook)["telegram"]["problem"]))
    eventually(lambda: status(macbook)["telegram"]["ok"])
    with telegram.offline():
        eventually(lambda: not status(macbook)["telegram"]["ok"])


def test_changed_settings_take_effect_and_bad_ones_do_not(macbook, telegram):
    macbook.start()
    macbook.set(TELEGRAM_CHAT_ID_WSL=GROUP)
    assert macbook.shell(*S, "하나").returncode == 0
    macbook.configure("devise = 1")
    assert macbook.shell(*S, "둘").returncode == 0
    assert len(telegram.lines("wsl", GROUP)) == 2
    assert "last good settings" in macbook.run("status").stdout
    macbook.configure("")
    eventually(lambda: status(macbook)["parts"]["settings"]["ok"])


def test_after_sleep_it_drops_the_connections_that_hang(macbook, wsl, telegram):
    wsl.start()
    eventually(lambda: telegram.pinned("wsl"))
    telegram.fail(Fault.stall(), "getChat", bot="macbook", times=1)
    with wsl.frozen():
        woken = time.monotonic() + GAP_SECONDS + 1.5
        macbook.start()
        macbook.ok(*S, "자는 동안")
        time.sleep(max(0, woken - time.monotonic()))
    assert wsl.take()["text"] == "자는 동안"
    eventually(lambda: "daemon.reconnecting" in wsl.paths.log.read_text())


def test_the_log_is_json_and_holds_no_message_text(macbook, wsl, telegram):
    macbook.start()
    wsl.start()
    telegram.fail(Fault.hang_up(), "sendMessage", times=1)
    assert [macbook.shell(*S, "top secret").returncode for _ in range(2)] == [1, 0]
    wsl.take()
    logs = macbook.paths.log.read_text() + wsl.paths.log.read_text()
    assert "line.failed" in {json.loads(line)["event"] for line in logs.splitlines()}
    assert "top secret" not in logs
    assert not any(bot.token in logs for bot in telegram.bots.values())
