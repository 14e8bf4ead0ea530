"""A scripted model, which speaks the Messages API to Claude Code and the Responses API to Codex."""

import json
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

_USAGE = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
_numbers = count()


@dataclass
class Say:
    """End the turn with these words."""

    text: str = "That is all."


@dataclass
class Shell:
    """Run a command. One that is `risky` makes both programs ask for approval."""

    command: str
    risky: bool = False
    in_background: bool = False


@dataclass
class Tool:
    """Call one of relay's MCP tools, or with `server=None` one of the program's own."""

    name: str
    arguments: dict = field(default_factory=dict)
    server: str | None = "relay"


@dataclass
class Fail:
    """Answer every request with an error, until the model is given another script.

    With no status, hang up.
    """

    status: int | None = 400


@dataclass
class Limit:
    """Refuse one request as a subscription does whose window is used up, until this time."""

    until: int


@dataclass
class Think:
    """Say nothing until `done` is set, and then make the next move."""

    begun: threading.Event = field(default_factory=threading.Event)
    done: threading.Event = field(default_factory=threading.Event)


class Model(ThreadingHTTPServer):
    """Each request of a turn gets the script's next move, or `Say()` once there is none.

    A move may be a function, which is given what is new in the request and returns the move.
    A conversation that opens with the text `aside` is a subagent's, and takes `aside_moves`.
    """

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.inputs = []
        # The whole of the last request, the model that it named, and those of subagents.
        self.conversation, self.name, self.asides = "", None, []
        self._moves, self.aside, self.aside_may_end = deque(), None, None
        self.aside_moves = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def script(self, *moves):
        self._moves = deque(moves)

    def heard(self, text):
        """Count the requests in which the text was new."""
        return sum(text in news for news in self.inputs)

    def answer(self, conversation):
        last = max((n for n, item in enumerate(conversation) if _is_own(item)), default=-1)
        news = json.dumps(conversation[last + 1 :], ensure_ascii=False)
        if self.aside and self.aside in json.dumps(conversation[0]):
            self.asides.append(json.dumps(conversation, ensure_ascii=False))
            if self.aside_moves:
                return self.aside_moves.pop(0)
            if self.aside_may_end:
                self.aside_may_end.wait()
            return Say("A subagent's report.")
        self.inputs.append(news)
        self.conversation = json.dumps(conversation, ensure_ascii=False)
        while isinstance(move := self._moves.popleft() if self._moves else Say(), Think):
            move.begun.set()
            move.done.wait()
        if isinstance(move, Fail):
            self._moves.appendleft(move)
        return move(news) if callable(move) else move

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A program that is interrupted hangs up."""


def _is_own(item):
    return item.get("role") == "assistant" or item.get("type") == "function_call"


def _messages_events(move):
    number = next(_numbers)
    if isinstance(move, Shell):
        move = Tool(
            "Bash", {"command": move.command, "run_in_background": move.in_background}, server=None
        )
    if isinstance(move, Tool):
        name = f"mcp__{move.server}__{move.name}" if move.server else move.name
        opening = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(move.arguments)}
        reason = "tool_use"
    else:
        opening, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": move.text}
        reason = "end_turn"
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "scripted"}
    yield "message_start", {"message": {**message, "content": [], "usage": _USAGE}}
    yield "content_block_start", {"index": 0, "content_block": opening}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    yield "message_delta", {"delta": {"stop_reason": reason}, "usage": _USAGE}
    yield "message_stop", {}


def _responses_events(move):
    number = next(_numbers)
    if isinstance(move, Shell):
        leave = {"sandbox_permissions": "require_escalated", "justification": "A test asks."}
        waits = {"yield_time_ms": 300 if move.in_background else 30_000}
        move = Tool(
            "exec_command", {"cmd": move.command, **waits, **(leave if move.risky else {})}, None
        )
    if isinstance(move, Tool):
        item = {"type": "function_call", "call_id": f"call_{number}", "name": move.name}
        item["arguments"] = json.dumps(move.arguments)
        if move.server:
            item["namespace"] = f"mcp__{move.server}"
    else:
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant"}
        item["content"] = [{"type": "output_text", "text": move.text}]
    response = {"id": f"resp_{number}"}
    yield "response.created", {"response": response}
    yield "response.output_item.done", {"item": item}
    yield "response.completed", {"response": {**response, "usage": _USAGE}}


def _limit(conversation, until):
    """Return the body and the headers of the refusal."""
    if conversation == "input":
        window = {"used-percent": 100, "window-minutes": 300, "reset-at": until}
        headers = [(f"x-codex-primary-{name}", value) for name, value in window.items()]
        return json.dumps({"error": {"type": "usage_limit_reached", "resets_at": until}}), headers
    window = {"status": "rejected", "representative-claim": "five_hour", "reset": until}
    window |= {"overage-status": "rejected", "5h-utilization": 1, "5h-reset": until}
    headers = [(f"anthropic-ratelimit-unified-{name}", value) for name, value in window.items()]
    body = {"type": "error", "error": {"type": "rate_limit_error", "message": "Used up."}}
    return json.dumps(body), [*headers, ("x-should-retry", "false")]


_APIS = {
    "/v1/messages": ("messages", _messages_events),
    "/v1/responses": ("input", _responses_events),
}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if (api := _APIS.get(self.path.partition("?")[0])) is None:
            self.send_error(404)
            return
        conversation, events = api
        # A request with no tools, or for a fixed format, is for the conversation's title.
        for_title = not request.get("tools") or request.get("text", {}).get("format")
        move = Say("A title") if for_title else self.server.answer(request[conversation])
        if not for_title:
            self.server.name = request["model"]
        if move == Fail(None):
            return
        if isinstance(move, Fail):
            error = {"type": "invalid_request_error", "message": "the script says no"}
            self._send(move.status, "application/json", json.dumps({"error": error}))
            return
        if isinstance(move, Limit):
            self._send(429, "application/json", *_limit(conversation, move.until))
            return
        stream = (
            f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"
            for kind, fields in events(move)
        )
        self._send(200, "text/event-stream", "".join(stream))

    def _send(self, status, content_type, body, headers=()):
        self.send_response(status)
        for name, value in [("Content-Type", content_type), *headers]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
