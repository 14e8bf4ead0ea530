"""An agent for the demo. It has no model: it is told what to report, by Claude Code's own link."""

import http.client
import json
import queue
import socket
import subprocess
import threading
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from relay import frames
from relay.protocol.ids import new_id
from relay.sandbox.machine import Machine


class PretendAgent:
    """It joins as the name of its folder. Its machine's daemon must be running."""

    def __init__(self, machine: Machine, folder: Path) -> None:
        own = Path(frames.socket_address(str(machine.paths.state)))
        self._socket = str(own.with_name(frames.LINK_SOCKET_NAME))
        # relay takes an agent for gone once its process is. This one ends with its input.
        self._process = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
        self._requests: queue.Queue[dict[str, Any]] = queue.Queue()
        self._link, self._told, self._turn = new_id(), 0, ""
        variables = {"CLAUDE_PID": str(self._process.pid)}
        self.tell("hello", session_id=new_id(), cwd=str(folder), variables=variables, is_idle=True)
        threading.Thread(target=self._listen, daemon=True).start()

    def begin(self) -> None:
        """Begin a turn with the next order."""
        self._turn = new_id()
        self.tell("turn.start", turnId=self._turn, cause=self._next_cause())

    def hear(self) -> None:
        """Read what the owner has added to the turn."""
        self.tell("prompt.submit", turnId=self._turn, cause=self._next_cause())

    def step(self, tool: str, **arguments: str) -> None:
        self.tell("step", tool=tool, input=arguments)

    def plan(self, *todos: str, done: int) -> None:
        states = ["completed"] * done + ["in_progress"] + ["pending"] * len(todos)
        listed = zip(todos, states, strict=False)
        self.tell("todos", todos=[{"content": text, "status": state} for text, state in listed])

    def meet_limit(self, resets_at: float) -> None:
        when = datetime.fromtimestamp(resets_at, UTC).isoformat()
        limits = [{"kind": "five_hour", "percentUsed": 100, "resetsAt": when}]
        failure = {"error": "rate_limit"}
        self._end(reason="error", answer="", failure=failure, rateLimits=limits, continues=True)

    def go_on(self) -> None:
        """Go on by itself, as the program does when its limit has lifted."""
        self._turn = new_id()
        self.tell("turn.start", turnId=self._turn, cause={"kind": "reset", "text": ""})

    def finish(self, words: str) -> None:
        self._end(reason="answer", answer=words)

    def close(self) -> None:
        self._process.communicate()

    def tell(self, name: str, **data: object) -> None:
        self._post("/event", number=self._told + 1, name=name, data=data)
        self._told += 1

    def _end(self, **ending: object) -> None:
        self.tell("turn.complete", turnId=self._turn, tasks=[], crons=[], **ending)

    def _next_cause(self) -> dict[str, str]:
        try:
            return {"kind": "relay", "text": self._requests.get(timeout=60)["message_id"]}
        except queue.Empty:
            raise TimeoutError("the agent was given nothing") from None

    def _listen(self) -> None:
        offers: list[str] = []
        with suppress(OSError, http.client.HTTPException, ValueError):  # Its daemon has ended.
            while self._process.poll() is None:
                request = self._post("/next", accepted=self._told, offers=offers)
                if "offer" in request:
                    offers.append(request["offer"])
                    self._requests.put(request)

    def _post(self, path: str, **fields: object) -> dict[str, Any]:
        body = json.dumps({"pid": self._process.pid, "link": self._link, **fields})
        with closing(http.client.HTTPConnection("relay")) as client:
            client.sock = socket.socket(socket.AF_UNIX)
            client.sock.connect(self._socket)
            client.request("POST", path, body)
            answer: dict[str, Any] = json.load(client.getresponse())
        return answer
