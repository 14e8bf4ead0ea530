"""What relay costs an agent's tool calls, how soon an order wakes one, and a hook's backlog."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil

from bench.harness import QUICK, RELAY, fleet, medians, ms, send_many, start, table, timed
from relay.sandbox.machine import Machine, eventually
from relay.sandbox.telegram import Simulator
from tests.real_agents.model import Say
from tests.real_agents.programs import Desk

ROOT = Path(__file__).parent.parent
PROGRAMS = ROOT / ".venv/agents"
BACKLOGS = (20, 200) if QUICK else (200, 2000)


def tool_call(machine: Machine) -> None:
    """Run the installed line through a shell, as the programs do, and bare Python likewise."""
    machine.ok("agent", "install", "claude")
    hooks = json.loads((machine.home / ".claude/settings.json").read_text())["hooks"]
    said = {
        "hook_event_name": "PreToolUse",
        "session_id": "a",
        "cwd": "/",
        "tool_input": "x" * 2000,
    }
    (event := machine.home / "event.json").write_text(json.dumps(said))
    lines = {
        "Starting Python": f"{sys.executable} -c pass || true",
        "The hook of a tool call": hooks["PreToolUse"][0]["hooks"][0]["command"],
    }
    rivals = {
        name: lambda _, line=line: timed(machine, "sh", "-c", f"exec <{event}; {line}")
        for name, line in lines.items()
    }
    found = medians(rivals, 5 if QUICK else 100)
    floor = found["Starting Python"]
    table(("Work", "Time", "Ratio"), [(k, ms(v), f"{v / floor:.2f}") for k, v in found.items()])


def cpu_per_message(waiting: int) -> float:
    """Return the daemon's own CPU for each of the first messages that a hook works off."""
    with fleet(Simulator(flood_limits=False)) as (_, wsl, _):
        wsl.configure('[[hooks]]\ncommand = ["sh", "-c", "printf . >> runs"]\n')
        (runs := wsl.home / "runs").touch()
        wsl.ok("pause")
        start(wsl)
        send_many(wsl, waiting, "waiting")
        eventually(lambda: wsl.one("status", "--json")["queued_lines"] == 0, 600)
        daemon = psutil.Process(wsl.daemon.pid)
        before = sum(daemon.cpu_times()[:2])
        wsl.ok("resume")
        eventually(lambda: runs.stat().st_size >= BACKLOGS[0])
        return (sum(daemon.cpu_times()[:2]) - before) / runs.stat().st_size


def waking() -> None:
    """Time `relay send` on one device to the model's first request on another."""
    with fleet(Simulator(flood_limits=False)) as (macbook, wsl, _):
        macbook.set(RELAY_DEVICES__WSL__URL=wsl.url)
        desk, samples, heard = Desk(wsl), [], []
        try:
            agent = desk.agent("claude")
            wsl.ok("agent", "install", "claude")
            start(macbook, wsl)
            agent.start()
            for number in range(3 if QUICK else 16):
                time.sleep(1.5)
                agent.model.script(lambda _: heard.append(time.perf_counter()) or Say())
                began = time.perf_counter()
                timed(macbook, RELAY, "send", "macbook", "wsl/api", "알림", f"sample {number}")
                eventually(lambda: heard)
                samples.append(heard.pop() - began)
        finally:
            desk.close()
    row = ("Claude Code, direct lane", ms(statistics.median(samples[1:])), ms(max(samples[1:])))
    table(("From `send` to the turn's start", "Median", "Slowest"), [row])


def main() -> None:
    with fleet(Simulator()) as machines:
        tool_call(machines[0])
    print()
    costs = [cpu_per_message(waiting) for waiting in BACKLOGS]
    rows = [
        (f"{waiting:,}", f"{cost * 1000:.1f} ms", f"{cost / costs[0]:.2f}")
        for waiting, cost in zip(BACKLOGS, costs, strict=True)
    ]
    table(("Waiting for a hook", "CPU for each", "Ratio"), rows)
    print(flush=True)
    if PROGRAMS.exists():
        work = f"import bench.agents as b; b.QUICK = {QUICK}; b.waking()"
        isolated = ROOT / "tests/real_agents/isolated.sh"
        subprocess.run([isolated, PROGRAMS, sys.executable, "-c", work], cwd=ROOT, check=True)
    else:
        print("Waking is not measured. `make test-agents` installs Claude Code for it.")
