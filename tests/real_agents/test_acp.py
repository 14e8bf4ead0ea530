"""opencode and Gemini CLI, by the Agent Client Protocol. Each is slow to start, so cases chain."""

import json
import os
import signal
import urllib.error
import urllib.request
from pathlib import Path

import psutil
import pytest

from relay.features.agents import store
from relay.sandbox.machine import eventually
from relay.system.processes import Process
from tests.features.agents.acp.test_held import Docs
from tests.features.agents.standin import roster, wait_for_activity
from tests.real_agents.acp_model import OtherModel
from tests.real_agents.model import Fail, Say, Shell, Think, Tool
from tests.real_agents.test_named import join, order, reply


def set_up_opencode(model, folder):
    """Return its program, its files in the home, its variables, and a move that edits a.txt."""
    scripted = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{model.url}/v1"}}
    scripted["models"] = {name: {"limit": {"context": 100_000, "output": 999}} for name in "mn"}
    settings = {"provider": {"scripted": scripted}, "enabled_providers": ["scripted"]}
    settings |= {"model": "scripted/m", "permission": {"bash": "ask", "edit": "ask"}}
    off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "SHARE")
    variables = {f"OPENCODE_DISABLE_{each}": "1" for each in off} | {"npm_config_offline": "true"}
    edit = Tool("write", {"filePath": str(folder / "a.txt"), "content": "new\n"}, None)
    files = {".config/opencode/opencode.json": settings}
    return "opencode-linux-*/bin/opencode", files, variables, edit


def set_up_gemini(model, folder):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "model": {"name": "gemini-2.5-flash"},
    }
    trust = {str(folder): "TRUST_FOLDER"}
    files = {".gemini/settings.json": settings, ".gemini/trustedFolders.json": trust}
    variables = {"GEMINI_API_KEY": "scripted", "GOOGLE_GEMINI_BASE_URL": model.url}
    edit = Tool("write_file", {"file_path": str(folder / "a.txt"), "content": "new\n"}, None)
    return ".bin/gemini", files, variables, edit


SET_UPS = {"opencode": set_up_opencode, "gemini": set_up_gemini}


class RealDocs(Docs):
    def __init__(self, wsl, telegram, engine):
        super().__init__(wsl, telegram)
        self.engine, self.model = engine, OtherModel()
        pattern, files, variables, self.edit = SET_UPS[engine](self.model, self.folder)
        for name, content in files.items():
            (wsl.home / name).parent.mkdir(parents=True, exist_ok=True)
            (wsl.home / name).write_text(json.dumps(content))
        (programs := wsl.home / "bin").mkdir()
        found = Path(os.environ["REAL_AGENTS"], "node_modules").glob(pattern)
        (programs / engine).symlink_to(min(found, key=lambda path: len(str(path))))
        wsl.env |= variables | {"PATH": f"{programs}:{wsl.env['PATH']}"}
        wsl.configure('projects = ["~"]')

    def start(self):
        self.wsl.ok("agent", "start", "docs", "--program", self.engine, "--wait", 120)

    def tap(self, text, label):
        self.telegram.tap("wsl", asked := self.approval(text), label)
        return asked

    def processes(self):
        return psutil.Process(self.agent.seat.process.pid).children(recursive=True)


@pytest.fixture
def docs(desk, wsl, telegram, engine):
    yield (docs := RealDocs(wsl, telegram, engine))
    wsl.run("agent", "quit", "docs")
    print(wsl.run("agent", "watch", "docs").stdout)
    docs.model.close()


def is_running(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("engine", SET_UPS)
def test_a_days_work(docs, wsl, telegram, engine):
    wsl.start()
    docs.start()
    model, folder = docs.model, docs.folder
    for process in docs.processes():
        for port in (c.laddr.port for c in process.net_connections() if c.status == "LISTEN"):
            with pytest.raises(urllib.error.HTTPError, match="401"):
                urllib.request.urlopen(f"http://127.0.0.1:{port}/session")

    # A script's order is answered by relay's tool, which knows its caller.
    model.script(Tool("send", {"to": "wsl", "type": "알림", "text": "it is me"}), Say())
    wsl.ok("send", "macbook", "wsl/docs", "알림", "say who you are")
    assert wsl.take()["from_agent"] == "docs"
    eventually(lambda: roster(wsl) == {"wsl/docs": "idle"})
    model.script(reply("by the tool"))
    assert wsl.ok("wait", order(wsl, "answer", "wsl/docs"), "--wait", 90) == "by the tool"
    eventually(lambda: roster(wsl) == {"wsl/docs": "idle"})

    # An edit is allowed, and two commands are denied. The daemon is killed in between.
    (folder / "a.txt").write_text("old\n")
    model.script(docs.edit, Shell("touch denied"), Shell("touch refused"), Say("One of three."))
    work = docs.say("three calls")
    assert "-old" in docs.tap("+new", "Allow").text
    asked = docs.approval("touch denied")
    wsl.kill()
    wsl.start()
    eventually(lambda: telegram.tap("wsl", asked, "Deny") and telegram.find("wsl", "touch refused"))
    telegram.say("wsl", "not on Mondays", reply_to=docs.approval("touch refused").id)
    assert wsl.ok("wait", work, "--wait", 90)
    assert model.heard("They say: not on Mondays") == model.heard("three calls") == 1
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"a.txt": "new\n"}
    assert store.last_run(wsl.rt, work).trail.files == ("a.txt",)
    assert wsl.one("agents", "--json")["usage"]["context"] > 0

    # An addition joins the turn only where a second prompt does not cancel the first.
    model.script(thought := Think(), Say("The first."), Say("The second."))
    work = docs.say("think")
    assert thought.begun.wait(60)
    addition = docs.say("and mind the cat")
    eventually(lambda: (turn := docs.agent.standing.turn).additions or not turn.takes_additions)
    thought.done.set()
    if engine == "opencode":
        assert wsl.ok("wait", work, "--wait", 90) == "The first.\n\nThe second."
    else:
        assert wsl.ok("wait", work, "--wait", 90) == "The first."
        assert wsl.ok("wait", addition, "--wait", 90) == "The second."
    assert model.heard("mind the cat") == 1

    def sleeping(text, seconds, label="Allow"):
        model.script(Shell(f"sleep {seconds}"), Say("Awake."))
        work = docs.say(text)
        if label:
            docs.tap(f"sleep {seconds}", label)
        return work, eventually(lambda: [p for p in docs.processes() if p.name() == "sleep"])[0]

    # A stop ends what the order has left in the background, and none of the program's helpers.
    helpers = docs.processes()
    model.script(Shell("nohup sleep 303 >/dev/null 2>&1 & echo $! > server"), thought := Think())
    work = docs.say("serve")
    docs.tap("sleep 303", "Allow")
    assert thought.begun.wait(60)
    server = Process.find(int((folder / "server").read_text()))
    wsl.ok("stop", work)
    eventually(lambda: not store.live_runs(wsl.rt))
    assert not (server and server.is_alive())
    assert all(map(is_running, helpers))

    # A stop ends the command. Gemini's rule then lets the next one run unasked.
    has_rule = engine == "gemini"
    work, command = sleeping("until stopped", 301, "Allow all like this" if has_rule else "Allow")
    wsl.ok("stop", work)
    eventually(lambda: not (store.live_runs(wsl.rt) or is_running(command)))

    # A killed program leaves nothing, and its order goes on in the same conversation.
    work, command = sleeping("until killed", 302, None if has_rule else "Allow")
    conversation, everything = docs.agent.seat.conversation, docs.processes()
    os.kill(everything[0].pid, signal.SIGKILL)
    assert "no longer running" in wait_for_activity(wsl, work, "stalled")
    assert not any(map(is_running, everything))
    model.script(Say("Taken up again."))
    wsl.ok("retry", work)
    assert wsl.ok("wait", work, "--wait", 120).splitlines()[-1] == "Taken up again."
    assert docs.agent.seat.conversation == conversation
    assert store.last_run(wsl.rt, work).trail.count == 1
    if has_rule:
        sleeping("the rule is gone", 2.5)
        eventually(lambda: roster(wsl) == {"wsl/docs": "idle"})

    model.script(Fail())
    assert "the script says no" in wait_for_activity(wsl, docs.say("failing"), "stalled")

    model.script()
    if models := docs.agent.standing.usage.models:
        assert models[-1] in docs.result(f"/model {models[-1]}")
    if engine != "gemini":
        assert "compacted" in docs.result("/compact")
    assert "cleared" in docs.result("/clear")
    assert docs.result("afresh") == Say().text
    assert "until killed" not in model.inputs[-1]
    assert docs.agent.seat.conversation != conversation

    everything = docs.processes()
    assert "has quit" in wsl.ok("agent", "quit", "docs")
    assert not any(map(is_running, everything))


@pytest.mark.parametrize("engine", ["opencode"])
def test_it_takes_over_a_stalled_order_from_claude_code(docs, desk, wsl, telegram):
    entry = 'device = "wsl"\ncommand = ["opencode", "acp"]\nprotocol = "acp"\nfolder = "~/docs"'
    wsl.configure(f"[agents.docs]\n{entry}")
    (api,) = join(wsl, desk.agent("claude").set_free())
    api.model.script(Shell("echo half > the-first-half"), Fail())
    telegram.say("wsl", "wsl/api: do both halves")
    work = eventually(lambda: [run.order for run in store.live_runs(wsl.rt)])[0]
    wait_for_activity(wsl, work, "stalled")
    docs.model.script(Say("Both halves are done."))
    wsl.ok("retry", work, "--with", "wsl/docs")
    eventually(lambda: telegram.find("wsl", "Both halves are done."), 120)
    assert docs.model.heard("do both halves") == docs.model.heard("the-first-half") == 1
