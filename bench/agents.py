"""What relay costs an agent's tool calls, how soon an order wakes one, and a hook's backlog."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from bench.harness import QUICK, RELAY, fleet, ms, send_many, start, table, timed
from relay.sandbox.machine import Machine, eventually
from relay.sandbox.telegram import Simulator
from tests.real_agents.model import Say, Tool
from tests.real_agents.programs import Agent, Desk

ROOT = Path(__file__).parent.parent
PROGRAMS = ROOT / ".venv/agents"
CALLS, COUNTER = 20, "open('{}', 'a').write('.')"
BACKLOGS = (20, 200) if QUICK else (200, 2000)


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
    """Time `relay send` to the model's request, and count relay's processes in a turn of calls."""
    rows = []
    for kind, title in {"claude": "Claude Code", "codex-server": "Codex"}.items():
        with fleet(Simulator(flood_limits=False)) as (macbook, wsl, _):
            macbook.set(RELAY_DEVICES__WSL__URL=wsl.url)
            desk = Desk(wsl)
            try:
                agent = desk.agent(kind)
                wsl.ok("agent", "install")
                start(macbook, wsl)
                if kind == "claude":
                    (wsl.home / "sitecustomize.py").write_text(COUNTER.format(wsl.home / "starts"))
                    agent.command.insert(1, f"PYTHONPATH={wsl.home}")
                agent.start()
                for way, sender in {"one device": wsl, "direct lane": macbook}.items():
                    samples = [_wake(sender, agent, n) for n in range(3 if QUICK else 16)][1:]
                    rows.append(
                        (f"{title}, {way}", ms(statistics.median(samples)), ms(max(samples)))
                    )
                if kind == "claude":
                    started = _processes_started(wsl, agent)
            finally:
                desk.close()
    table(("From `send` to the model's request", "Median", "Slowest"), rows)
    print(f"\nProcesses of relay's that {CALLS} tool calls in Claude Code start: {started}")


def _wake(sender: Machine, agent: Agent, number: int) -> float:
    time.sleep(1.5)
    heard = []
    agent.model.script(lambda _: heard.append(time.perf_counter()) or Say())
    began = time.perf_counter()
    timed(sender, RELAY, "send", sender.name, "wsl/api", "알림", f"sample {number}")
    return eventually(lambda: heard)[0] - began


def _processes_started(machine: Machine, agent: Agent) -> int:
    """Count the starts of Python in the agent's environment, which each of relay's needs."""
    (agent.folder / "notes").write_text("x")
    read = Tool("Read", {"file_path": str(agent.folder / "notes")}, None)
    before = (machine.home / "starts").stat().st_size
    agent.ask("read it", *[read] * CALLS, Say("All read."))
    agent.wait_for("All read.")
    return (machine.home / "starts").stat().st_size - before


def main() -> None:
    costs = [cpu_per_message(waiting) for waiting in BACKLOGS]
    rows = [
        (f"{waiting:,}", f"{cost * 1000:.1f} ms", f"{cost / costs[0]:.2f}")
        for waiting, cost in zip(BACKLOGS, costs, strict=True)
    ]
    table(("Waiting for a hook", "CPU for each", "Ratio"), rows)
    with_programs(waking)


def with_programs(measure: Callable[[], None]) -> None:
    """Run a measurement where the real programs can reach nothing but its own scratch home."""
    print(flush=True)
    if PROGRAMS.exists():
        work = f"import {measure.__module__} as b; b.QUICK = {QUICK}; b.{measure.__name__}()"
        isolated = ROOT / "tests/real_agents/isolated.sh"
        subprocess.run([isolated, PROGRAMS, sys.executable, "-c", work], cwd=ROOT, check=True)
    else:
        print("The real programs are not timed. `make test-agents` installs them.")
