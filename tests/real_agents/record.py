"""Record what the real programs say, for tests/features/agents/test_dialects.py.

tests/real_agents/isolated.sh .venv/agents .venv/bin/python -m tests.real_agents.record
"""

import json
import os
import re
import tempfile
import time
from contextlib import closing
from pathlib import Path

from relay.sandbox.machine import Machine, eventually
from relay.sandbox.telegram import Simulator
from tests.real_agents.model import Fail, Limit, Say, Shell, Tool
from tests.real_agents.programs import Desk

RECORDED = Path(__file__).parents[1] / "features/agents/recorded"
# The daemon loads this as it starts, and so writes down what each adapter is given.
_TAP = """
import json, sys
if "daemon" in sys.orig_argv:
    from relay.features.agents.programs.claude import link
    from relay.features.agents.programs.codex import server, transcript

    def tap(owner, name, pick):
        real = getattr(owner, name)
        def tapped(*given):
            with open("said.jsonl", "a") as file:
                print(json.dumps(pick(*given), ensure_ascii=False), file=file)
            return real(*given)
        setattr(owner, name, tapped)

    tap(link, "_record", lambda rt, agent, call: {"name": call.name, "data": call.data})
    tap(server.Link, "_hear", lambda _, name, said, __: {"method": name, "params": said})
    tap(transcript, "events_of", lambda line, *_: json.loads(line))
"""
# These are long, and say nothing that relay reads.
_LEFT_OUT = (
    *("hello", "hook/", "thread/readState", "warning", "token_usage_record"),
    *("session_meta", "world_state", "message", "thread_settings"),
)


def record(kind, machine):
    (machine.home / "sitecustomize.py").write_text(_TAP)
    machine.env["PYTHONPATH"] = str(machine.home)
    machine.set(RELAY_APPROVALS__ENABLED="false")
    with closing(Desk(machine)) as desk:
        agent = desk.agent(kind)
        machine.ok("agent", "install")
        machine.start()
        agent.start()
        time.sleep(5)
        (said := machine.home / "said.jsonl").write_text("")
        if kind == "claude":
            plan = Tool("TaskCreate", {"subject": "Touch", "description": "x"}, None)
        else:
            plan = Tool("update_plan", {"plan": [{"step": "Touch", "status": "pending"}]}, None)
        agent.model.script(plan, Shell("touch x", risky=True), Say("Touched."), Fail())
        order = machine.ok("send", "wsl", "wsl/api", "명령", "touch it")
        agent.wait_for_approval_prompt()
        eventually(lambda: agent.press("Enter") or "Touched." in agent.screen())
        eventually(lambda: "stalled" in machine.ok("show", order))
        agent.ask("wait", Shell("sleep 1", in_background=True), Tool("agents"), Say("Waiting."))
        time.sleep(6)
        agent.ask("again", Limit(int(time.time()) + 600))
        time.sleep(3)
        agent.ask("and this", Shell("touch y", risky=True))
        agent.wait_for_approval_prompt()
        time.sleep(1)
        agent.press("Escape")
        time.sleep(3)
        machine.kill()
    text = said.read_text().replace(str(machine.home), "~").replace(order, "0" * 16)
    lines = re.sub(r"(/tmp/claude-\d+|~/.claude/projects)/[\w-]+", "~/project", text).splitlines()
    kept = [line for line in lines if not _kind_of(json.loads(line)).startswith(_LEFT_OUT)]
    (RECORDED / f"{kind}.jsonl").write_text("".join(f"{line}\n" for line in kept))


def _kind_of(said):
    return said.get("name") or said.get("method") or said["payload"].get("type", said["type"])


if __name__ == "__main__":
    RECORDED.mkdir(exist_ok=True)
    for kind in ("claude", "codex-server", "codex"):
        with Simulator(flood_limits=False) as telegram, tempfile.TemporaryDirectory() as home:
            record(kind, Machine("wsl", Path(os.path.realpath(home), "wsl"), telegram))
