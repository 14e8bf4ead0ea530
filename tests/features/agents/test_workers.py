import sys

from relay.sandbox.machine import eventually
from tests.features.agents.hooking import hook, lines, script
from tests.features.agents.standin import roster, wait_for_activity


def order(machine, agent, text):
    return machine.ok("send", "macbook", f"wsl/{agent}", "명령", text)


def result_of(machine, command):
    done = machine.run("wait", command, "--wait", 60)
    return done.returncode, done.stdout.strip()


def test_a_workers_output_is_the_result_and_it_runs_once(wsl):
    (wsl.home / "project").mkdir()
    worker = {"input": "text", "reply": True}
    own_reply = '"$0" -m relay reply "$RELAY_MESSAGE_ID" "from $RELAY_AGENT"; echo ignored'
    wsl.configure(
        script(
            'tr a-z A-Z; basename "$PWD"; echo noise >&2', agent="Up", folder="~/project", **worker
        )
        + script("echo x >> runs; echo half; echo no disk >&2; exit 4", agent="broken", **worker)
        + script("echo begun; sleep 99", agent="slow", timeout=5, **worker)
        + hook(command=["no-such-program"], agent="absent", **worker)
        + hook(command=["sh", "-c", own_reply, sys.executable], agent="own", **worker)
    )
    wsl.start()
    ids = {name: order(wsl, name, "hello") for name in ("up", "broken", "slow", "absent", "own")}
    assert result_of(wsl, ids["up"]) == (0, "HELLO\nproject")
    assert result_of(wsl, ids["broken"]) == (3, "half\nno disk\n\nhook 2 (sh) exited 4.")
    assert result_of(wsl, ids["slow"])[1].startswith("begun\n\nsh was killed after 5 s")
    assert "could not start" in result_of(wsl, ids["absent"])[1]
    assert result_of(wsl, ids["own"]) == (0, "from own")
    assert lines(wsl, "runs") == ["x"]
    assert roster(wsl)["wsl/up"] == "idle"


def test_a_worker_that_is_stopped_or_orphaned_is_ended_and_not_run_again(wsl):
    # Its input ends only after the daemon has noted its pid.
    trap = "trap 'echo ended >> runs; exit 1' TERM"
    waiting = f"exec 2>&-; {trap}; cat > got; echo begun >> runs; sleep 99 & wait"
    wsl.configure(script(waiting, agent="w", reply=True) + script(waiting, agent="plain"))
    wsl.start()
    for agent in ("w", "plain"):
        stopped = order(wsl, agent, "stopped")
        eventually(lambda: lines(wsl, "runs") == ["begun"])
        wsl.ok("stop", stopped)
        eventually(lambda sent=stopped: wsl.status_of(sent) == "FAILED cancelled")
        assert lines(wsl, "runs") == ["begun", "ended"]
        (wsl.home / "runs").unlink()

    orphaned = order(wsl, "w", "orphaned")
    wait_for_activity(wsl, orphaned, "working")
    eventually(lambda: lines(wsl, "runs"))
    wsl.kill()
    wsl.start()
    assert "relay was killed" in result_of(wsl, orphaned)[1]
    assert lines(wsl, "runs") == ["begun", "ended"]
