"""Stands in for a program that speaks the Agent Client Protocol. It exits at any breach of it.

    program.py BRAND

It does what the last `do:WORD` of a prompt says, and adds each prompt to `heard` in its folder.
"""

import json
import os
import re
import select
import subprocess
import sys
import time
from pathlib import Path

BRAND = sys.argv[1]
PARAMETERS = {
    "initialize": {"protocolVersion", "clientCapabilities", "clientInfo"},
    "session/new": {"cwd", "mcpServers"},
    "session/load": {"cwd", "mcpServers", "sessionId"},
    "session/prompt": {"sessionId", "prompt"},
    "session/cancel": {"sessionId"},
    "session/set_config_option": {"sessionId", "configId", "value"},
}
OPTIONS = [
    {"optionId": f"id-of-{kind}", "name": "A label", "kind": kind}
    for kind in ("allow_always", "reject_once", "allow_once")
]


class Cancelled(Exception):
    pass


def send(**fields):
    print(json.dumps({"jsonrpc": "2.0", **fields}), flush=True)


def receive():
    line = b""
    while not line.endswith(b"\n"):
        # Like Gemini CLI, it outlives its input.
        line += os.read(0, 1) or time.sleep(300)
    frame = json.loads(line)
    assert frame["jsonrpc"] == "2.0"
    if "method" in frame:
        assert frame["params"].keys() == PARAMETERS[frame["method"]], frame
        assert ("id" in frame) == (frame["method"] != "session/cancel")
    return frame


class Program:
    def __init__(self):
        self.session, self.model, self.prompts = None, "small", []

    def run(self):
        print("A banner, which is no JSON")
        greeting = receive()
        assert greeting["method"] == "initialize"
        result = {"agentCapabilities": {"loadSession": True}, "agentInfo": {"name": BRAND}}
        send(id=greeting["id"], result={"protocolVersion": 1, **result})
        while True:
            frame = receive()
            method, params = frame["method"].removeprefix("session/"), frame["params"]
            assert method in ("new", "load") or params["sessionId"] == self.session
            if method == "prompt":
                self.turn(frame)
            elif method != "cancel":
                send(id=frame["id"], **getattr(self, method)(params))

    def new(self, params):
        assert os.path.samefile(params["cwd"], ".")
        assert params["mcpServers"][0].keys() == {"name", "command", "args", "env"}
        if Path("logged-out").exists():
            return {"error": {"code": -32000, "message": "Authentication required"}}
        self.session = params.get("sessionId") or os.urandom(4).hex()
        Path(f".{self.session}").touch()
        Path("pid").write_text(str(os.getpid()))
        self.tell("available_commands_update", availableCommands=[{"name": "review"}])
        return {"result": {"sessionId": self.session, **self.settings()}}

    def load(self, params):
        if not Path(f".{params['sessionId']}").exists():
            return {"error": {"code": -32002, "message": "No such session"}}
        self.session = params["sessionId"]
        self.tell("tool_call", toolCallId="old", title="an old step", status="completed")
        self.say("Old words.")
        return self.new(params)

    def set_config_option(self, params):
        self.model = params["value"]
        return {"result": self.settings()}

    def settings(self):
        choice = {"id": "llm", "category": "model", "currentValue": self.model}
        return {"configOptions": [choice | {"options": [{"value": "small"}, {"value": "big"}]}]}

    def tell(self, kind, /, **fields):
        update = {"sessionUpdate": kind, **fields}
        send(method="session/update", params={"sessionId": self.session, "update": update})

    def say(self, text):
        self.tell("agent_message_chunk", content={"type": "text", "text": text})

    def hear(self, frame):
        self.prompts.append(frame["id"])
        text = frame["params"]["prompt"][0]["text"]
        with open("heard", "a") as file:
            print(json.dumps([self.session, text]), file=file)
        return text

    def turn(self, frame):
        text = self.hear(frame)
        word = ["nothing", *re.findall(r"do:(\w+)", text)][-1]
        try:
            answer = getattr(self, f"do_{word}")(text) or {"result": {"stopReason": "end_turn"}}
        except Cancelled:
            answer = {"result": {"stopReason": "cancelled"}}
        while self.prompts:
            send(id=self.prompts.pop(0), **answer)

    def listen(self):
        frame = receive()
        if frame.get("method") == "session/cancel":
            raise Cancelled
        if frame.get("method") == "session/prompt":
            assert BRAND == "OpenCode", "a second prompt would cancel the first"
            self.hear(frame)
        return frame

    def do_nothing(self, text):
        self.say(f"I read {len(text.splitlines())} lines: {text.splitlines()[-1]}")

    def do_work(self, _):
        """It goes on once there is a file named `go`."""
        self.say("Let me see.")
        self.tell("plan", entries=[{"content": "Build it", "status": "in_progress"}])
        call = {"toolCallId": "1", "kind": "execute", "title": "make", "status": "in_progress"}
        self.tell("tool_call", **call)
        child = subprocess.Popen(["sleep", "300"], start_new_session=True, stdin=subprocess.DEVNULL)
        Path("child").write_text(str(child.pid))
        try:
            while not Path("go").exists():
                if select.select([0], [], [], 0.02)[0]:
                    self.listen()
        finally:
            child.kill()
            child.wait()
        Path("go").unlink()
        self.tell("tool_call_update", toolCallId="1", status="completed")
        self.tell("usage_update", used=25, size=100)
        self.say("It is ")
        self.say("built.")

    def do_serve(self, text):
        """It leaves one command in a session of its own, one with no parent, and a helper."""
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        subprocess.run(["sh", "-c", "sleep 300 & echo $! > orphan"], **quiet)
        for name in ("helper", "server"):
            child = subprocess.Popen(["sleep", "300"], start_new_session=name == "server", **quiet)
            Path(name).write_text(str(child.pid))
        if "endless" in text:
            self.do_work(text)
        self.say("It runs.")

    def do_edit(self, _):
        send(id="write", method="fs/write_text_file", params={"path": "/a", "content": ""})
        assert self.listen()["error"]["code"] == -32601
        diff = {"type": "diff", "path": f"{os.getcwd()}/a.txt", "oldText": "old", "newText": "new"}
        self.tell("tool_call", toolCallId="2", kind="edit", title="Edit", content=[diff])
        asked = {"sessionId": self.session, "toolCall": {"toolCallId": "2"}, "options": OPTIONS}
        send(id=0, method="session/request_permission", params=asked)
        chosen = self.listen()["result"]["outcome"]["optionId"]
        self.tell("tool_call_update", toolCallId="2", status="completed")
        self.say(f"You chose {chosen}.")

    def do_pretend(self, _):
        self.say("Error: 400 the request is bad")

    def do_limit(self, _):
        return {"error": {"code": 429, "message": "Slow down"}}

    def do_garble(self, _):
        print('{"jsonrpc": "2.0", "id": 3, "res', flush=True)
        time.sleep(300)

    def do_chatter(self, text):
        self.tell("tool_call", toolCallId="3", title="a long build")
        for _ in range(50):
            self.tell("tool_call_update", toolCallId="3", rawOutput="x" * 100_000)
        self.do_work(text)

    def do_spam(self, _):
        while True:
            os.write(1, b"y\n" * 1000)

    def do_flood(self, _):
        while True:
            os.write(1, b"x" * 65536)


Program().run()
