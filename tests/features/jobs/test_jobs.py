"""`relay jobs`, and the settings of jobs."""

import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from relay.features.jobs import store
from relay.features.jobs.catalogue import jobs_here
from relay.features.jobs.planner import enter_slots
from relay.protocol.times import DAY
from relay.sandbox.machine import eventually
from tests.clock import frozen
from tests.features.jobs.reports import job, listed, notices, titles

SOURCE = '[balance]\nfile = "b.csv"\n'
HEAD = '[[jobs]]\nname = "a"\ncron = "@daily"\n'
HANG = "echo $$ > pid.new; mv pid.new pid; exec sleep 600"


@frozen("2026-03-06 10:00+09:00")
def test_jobs_are_listed_soonest_first_with_no_daemon(macmini):
    macmini.configure(SOURCE + "[ledger]\n" + job("보고", "0 9 * * 1-5"))
    assert [(name, row["next_run"]) for name, row in listed(macmini).items()] == [
        ("gc", "2026-03-07T03:40:00+09:00"),
        ("보고", "2026-03-09T09:00:00+09:00"),
        ("balance-send", "2026-04-01T04:30:00+09:00"),
        ("settlement", "2026-04-01T05:00:00+09:00"),
    ]
    done = macmini.run("jobs")
    assert "Mon 2026-03-09 09:00 +0900  never" in done.stdout
    assert "no daemon is running" in done.stderr


@pytest.mark.parametrize(
    ("toml", "monthly"),
    [
        ("", set()),
        (SOURCE + '[ledger]\n[agents]\nstock = "wsl"', {"settlement"}),
        (SOURCE + '[ledger]\n[agents]\nbudget = "wsl"', {"balance-send"}),
        ('[ledger]\nkind = "whooing"', set()),
        ('[ledger]\nkind = "whooing"\nauto = true', {"settlement"}),
    ],
)
def test_the_monthly_jobs_run_only_where_they_belong(macmini, toml, monthly):
    macmini.configure(toml)
    assert set(listed(macmini)) == {"gc", *monthly}


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        (job("a", "0 9 30 2 *"), "jobs.1.cron .* day-of-month cannot be read or never comes"),
        (job("a", "0 9 */31 2 1#5"), "never fire"),
        (job("a", "61 * * * *"), "its minute"),
        (job("a", "0 0 9 * * *"), "five fields"),
        (job("a", "@reboot"), "five fields"),
        (job("gc", "@daily"), "a built-in job"),
        (job("../a", "@daily"), "jobs.1.name"),
        (job("a", "@daily") * 2, "two jobs are named"),
        (HEAD, "either a command or a send"),
        (HEAD + 'command = "ls -l"', "must be a list"),
        (HEAD + 'send = "hi"', "must be like"),
        (HEAD + 'send = {from = "wsl", to = "wls", type = "알림", text = "x"}', "Did you mean wsl"),
        (HEAD + 'send = {from = "wsl", to = "wsl/a b", type = "알림", text = "x"}', "wsl/api"),
        (HEAD + 'send = {from = "wsl", to = "wsl", type = "x", text = "x"}', "one of 명령"),
        (HEAD + 'send = {from = "wsl", to = "wsl", type = "알림", txt = "x"}', "send.text"),
    ],
)
def test_a_bad_job_is_a_settings_error(macmini, toml, words):
    macmini.configure(toml)
    assert re.search(words, macmini.fails("jobs"))


def test_neither_the_settings_nor_the_listing_load_apscheduler(macmini):
    macmini.configure(job("a", "@daily"))
    script = "import sys, relay.main as m; m.main(['jobs'], b'', []); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script], env=macmini.env, text=True)
    assert "NEXT RUN" in printed
    assert not {"apscheduler", "aiogram", "aiohttp"} & set(printed.split())


def test_a_run_by_hand_prints_the_output_and_pushes_it(macmini):
    macmini.configure(job("hello", "@yearly", "echo 안녕 $RELAY_AS_OF; echo careful >&2"))
    with frozen("2026-03-06 00:30+09:00", tick=True, real_asyncio=True):
        assert macmini.ok("jobs", "run", "hello") == "안녕 2026-03-06\ncareful"
    [notice] = notices(macmini, "hello")
    assert (notice.severity, notice.body) == ("info", "안녕 2026-03-06\ncareful")
    assert listed(macmini)["hello"]["last_outcome"] == "succeeded"


def test_a_silent_job_pushes_nothing_and_may_itself_use_relay(macmini):
    macmini.configure(job("quiet", "@daily", f"'{sys.executable}' -m relay jobs >/dev/null 2>&1"))
    assert macmini.ok("jobs", "run", "quiet") == "quiet succeeded"
    assert notices(macmini, "quiet") == []


def test_output_is_utf_8_with_bad_bytes_replaced_and_keeps_no_secret(macmini, telegram):
    token = telegram.bots["macmini"].token
    (macmini.home / "out").write_bytes(b"25\xb0C a\0b\0\r\n" + f"안녕 {token}\r\n".encode())
    macmini.configure(job("a", "@daily", "cat out"))
    assert macmini.one("jobs", "run", "a", "--json")["output"] == "25\ufffdC a\0b\0\n안녕 <token>"


@pytest.mark.parametrize("ending", ["exit 1", "touch hangs; sleep 600"])
def test_a_job_that_fails_or_times_out_has_its_output_in_the_log(macmini, telegram, ending):
    script = f"seq 3000; echo /b/__pycache__; echo why >&2; {ending}"
    macmini.configure(job("a", "@daily", script, more="timeout = 300"))
    stays_real = ["relay.store", "relay.sandbox", "_pytest.timing"]
    with frozen(ignore=stays_real, tick=True) as clock, ThreadPoolExecutor() as pool:
        failing = pool.submit(macmini.fails, "jobs", "run", "a")
        eventually(lambda: failing.done() or (macmini.home / "hangs").exists())
        clock.tick(301)
        assert ("killed after 300 s" in failing.result()) == ("sleep" in ending)
    [alert] = notices(macmini, "a")
    whole = "".join(f"{number}\n" for number in range(1, 3001))
    assert f"```\n{whole}/b/__pycache__\nwhy\n```" in alert.body
    assert telegram.find("macmini", "3000\n/b/__pycache__\nwhy")


@pytest.mark.parametrize(
    ("action", "words"),
    [
        ('command = ["sh", "-c", "echo why >&2; exit 2"]', "exited 2: why"),
        ('command = ["no-such-program"]', "could not start"),
        ('command = ["sleep", "600"]\ntimeout = 0.05', "killed after 0.05 s"),
    ],
)
def test_a_failure_names_its_cause_everywhere(macmini, action, words):
    macmini.configure(HEAD + action)
    assert words in macmini.fails("jobs", "run", "a")
    assert words in notices(macmini, "a")[0].body
    assert words in listed(macmini)["a"]["last_detail"]


def test_an_unknown_job_and_a_remote_run_are_refused(macmini):
    macmini.configure(job("backup", "@daily"))
    assert "Did you mean backup?" in macmini.fails("jobs", "run", "bakup")
    assert "only where its agent lives" in macmini.fails("jobs", "run", "settlement")
    assert "cannot run on another device" in macmini.fails("--on", "wsl", "jobs", "run", "gc")


def test_the_clean_up_removes_old_history_runs_and_dead_locks(macmini):
    macmini.configure(job("a", "@daily", "true"))
    macmini.ok("send", "macmini", "macmini", "알림", "old")
    macmini.ok("recv")
    for _ in range(2):
        macmini.ok("jobs", "run", "a")
    (dead := macmini.paths.locks / "dead").touch()
    with frozen(datetime.now(UTC) + timedelta(days=91), tick=True, real_asyncio=True):
        macmini.ok("jobs", "run", "gc")
    assert macmini.rows("history", "--json") == []
    assert macmini.rt.db.value("SELECT count(*) FROM job_runs WHERE job = 'a'") == 1
    assert not dead.exists()


def start_hanging(machine):
    """Start a daemon that finds a slot of a hanging job due, and return the program's pid."""
    jobs = jobs_here(machine.rt)
    enter_slots(machine.rt, jobs, time.time() - DAY)
    machine.start()
    eventually((machine.home / "pid").exists)
    return int((machine.home / "pid").read_text())


def test_a_crash_during_a_user_s_job_is_reported_and_the_slot_is_not_repeated(macmini):
    macmini.configure(job("hang", far_from_now(), HANG))
    pid = start_hanging(macmini)
    assert listed(macmini)["hang"]["last_outcome"] == "running"
    assert "is running now" in macmini.fails("jobs", "run", "hang")
    macmini.kill()
    assert listed(macmini)["hang"]["last_outcome"] == "interrupted"
    macmini.start()
    eventually(lambda: listed(macmini)["hang"]["last_detail"])
    assert eventually(lambda: titles(macmini, "hang")) == ["Job hang was cut short"]
    assert [run for run in store.unfinished(macmini.rt) if run.job == "hang"] == []
    macmini.stop()
    macmini.configure(job("hang", far_from_now(), f"ps -o stat= -p {pid} | grep -v Z; true"))
    assert macmini.ok("jobs", "run", "hang") == "hang succeeded"


def test_stopping_the_daemon_ends_the_job_s_program(macmini):
    macmini.configure(job("hang", far_from_now(), HANG))
    pid = start_hanging(macmini)
    assert macmini.stop() == 0
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    assert listed(macmini)["hang"]["last_outcome"] == "interrupted"


def far_from_now():
    """A daily line whose slot is half a day away, so that the last day holds exactly one."""
    return f"0 {(datetime.now(ZoneInfo('Asia/Seoul')).hour + 12) % 24} * * *"


def test_another_device_s_jobs_can_be_listed(macmini, wsl):
    macmini.configure(job("there", "@yearly"))
    macmini.launch()
    wsl.start()
    macmini.start()
    rows = {row["name"]: row for row in wsl.rows("--on", "macmini", "jobs", "--json")}
    assert rows["there"] == listed(macmini)["there"]


def test_a_send_may_be_from_and_to_agents(macmini):
    send = '{from = "macmini/cron", to = "WSL/Api", type = "명령", text = "x"}'
    macmini.configure(f"{HEAD}send = {send}")
    macmini.ok("jobs", "run", "a")
    sent = macmini.one("history", "--json")
    assert (sent["from_agent"], sent["to"], sent["to_agent"]) == ("cron", "wsl", "api")
