"""relay's memory with real agents joined, beside the release's. Each runs as it is installed."""

import subprocess
import sys
import time
from pathlib import Path

import psutil

from bench.agents import PROGRAMS, ROOT
from bench.harness import compared, fleet, mebibytes, start, table
from bench.size import installations
from relay.sandbox.telegram import Simulator
from tests.features.questions.asking import card
from tests.real_agents.model import Shell
from tests.real_agents.programs import Desk
from tests.real_agents.test_named import is_answered, order

AGENTS = {"api": "claude", "web": "claude", "docs": "codex-server"}
REST_SECONDS = 10


def measure(venv: str) -> dict[str, float]:
    telegram = Simulator(flood_limits=False)
    with fleet(telegram) as machines:
        for machine in machines:
            machine.program = (f"{venv}/bin/relay",)
        desk = Desk(wsl := machines[1])
        try:
            agents = {name: desk.agent(kind, name) for name, kind in AGENTS.items()}
            wsl.ok("agent", "install")
            start(*machines)
            for name, agent in agents.items():
                agent.start()
                # Codex can begin its turns before the release's MCP server has started.
                assert agent.engine == "codex" or is_answered(wsl, agent, f"wsl/{name}")
            time.sleep(REST_SECONDS)
            idle = mebibytes(wsl)
            agents["api"].model.script(Shell("touch asked", risky=True))
            order(wsl, "ask first")
            card(telegram, "wsl", "touch asked")
            time.sleep(REST_SECONDS)
            waiting = _serving(agents["api"].folder, venv)
        finally:
            desk.close()
    return {
        "relay's processes for one Claude Code that waits for an approval": waiting,
        "An idle daemon with two peers, two Claude Codes and a Codex": idle,
    }


def _serving(folder: Path, venv: str) -> float:
    """Return the MiB of relay's processes in an agent's folder."""
    return sum(
        process.info["memory_info"].rss / (1 << 20)
        for process in psutil.process_iter(["cmdline", "cwd", "memory_info"])
        if process.info["cwd"] == str(folder) and process.info["cmdline"][0].startswith(venv)
    )


def main() -> None:
    if not PROGRAMS.exists():
        print("Nothing is measured. `make test-agents` installs the programs for it.")
        return
    with installations() as venvs:
        isolated = (ROOT / "tests/real_agents/isolated.sh", PROGRAMS)
        subprocess.run([*isolated, sys.executable, "-m", __name__, *venvs], cwd=ROOT, check=True)


if __name__ == "__main__":
    now, then = map(measure, sys.argv[1:])
    rows = [compared(what, size, then[what]) for what, size in now.items()]
    table(("Resident memory", "Now", "The release", "Ratio"), rows)
