"""A conversation with no processes: the lines that a holder would write, and a clock."""

import json

from relay.features.agents.events import Prompt
from relay.features.agents.programs.acp import calls, conversation, holder
from relay.features.agents.programs.acp.state import Outgoing, State


class Scene:
    """It begins with an order's turn. `news` is what has come of the lines since."""

    def __init__(self, brand="Unknown", openings=({"sessionId": "s"},), **start):
        self.state = State(name="docs", engine="prog", folder="/docs", tools=["reply"], **start)
        self.now, self.news, self.sent = 0, [], []
        self.settle()
        can = {"loadSession": True}
        self.answer(protocolVersion=1, agentInfo={"name": brand}, agentCapabilities=can)
        for opening in openings:
            self.answer(**opening)
        self.offer(Prompt("offer", "order", "Do it", True, True))
        self.news.clear()

    def line(self, kind, text):
        self.now += 1
        self.news += conversation.read(self.state, self.now, kind, text)

    def send(self, line):
        self.sent.append(line.message)
        self.line(holder.SENT, line.encode().removesuffix(b"\n"))

    def offer(self, request):
        made = calls.offer(self.state, request)
        return self.send(made) if isinstance(made, Outgoing) else made

    def settle(self, seconds=0):
        self.now += seconds * conversation.SECOND
        for _ in range(100):
            if not (line := calls.due(self.state, self.now)):
                return
            self.send(line)
        raise AssertionError(f"it goes on sending {line}")

    def says(self, **frame):
        self.line(holder.SAID, json.dumps({"jsonrpc": "2.0", **frame}).encode())
        self.settle()

    def answer(self, error=None, **result):
        self.says(id=min(self.state.pending), **({"error": error} if error else {"result": result}))

    def update(self, kind, /, session="s", **fields):
        update = {"sessionUpdate": kind, **fields}
        self.says(method="session/update", params={"sessionId": session, "update": update})

    def speak(self, *texts, **fields):
        for text in texts:
            self.update("agent_message_chunk", content={"type": "text", "text": text}, **fields)

    def ask(self, **call):
        kinds = {"proceed_always": "allow_always", "yes": "allow_once", "no": "reject_once"}
        options = [{"optionId": name, "kind": kind} for name, kind in kinds.items()]
        params = {"sessionId": "s", "toolCall": {"toolCallId": "1", **call}, "options": options}
        self.says(id=7, method="session/request_permission", params=params)

    def of(self, kind):
        return [each for each in self.news if isinstance(each, kind)]
