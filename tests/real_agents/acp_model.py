"""The scripted model in two more dialects: chat completions for opencode, and Gemini's API."""

import json
from http.server import BaseHTTPRequestHandler
from itertools import count

from tests.real_agents.model import Fail, Model, Say, Shell, Tool

_numbers = count()


class OtherModel(Model):
    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = _Handler


def _completion(move):
    if isinstance(move, Shell):
        move = Tool("bash", {"command": move.command, "description": "A step"}, None)
    if isinstance(move, Tool):
        name = f"{move.server}_{move.name}" if move.server else move.name
        call = {"index": 0, "id": f"call_{next(_numbers)}", "type": "function"}
        call["function"] = {"name": name, "arguments": json.dumps(move.arguments)}
        deltas, reason = [{"tool_calls": [call]}], "tool_calls"
    else:
        deltas, reason = [{"content": move.text[:3]}, {"content": move.text[3:]}], "stop"
    for delta in deltas:
        yield {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
    usage = {"prompt_tokens": 20_000, "completion_tokens": 1, "total_tokens": 20_001}
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage}


def _candidates(move):
    if isinstance(move, Shell):
        move = Tool("run_shell_command", {"command": move.command}, None)
    if isinstance(move, Tool):
        name = f"mcp_{move.server}_{move.name}" if move.server else move.name
        part = {"functionCall": {"name": name, "args": move.arguments}}
    else:
        part = {"text": move.text}
    yield {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 20_000, "candidatesTokenCount": 1},
    }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if is_gemini := "contents" in request:
            roles = {"model": "assistant"}
            said = [each | {"role": roles.get(each.get("role"))} for each in request["contents"]]
        else:
            said = request["messages"]
        # A request with no tools is for a title or a summary.
        move = self.server.answer(said) if request.get("tools") else Say("A title")
        if isinstance(move, Fail):
            error = {"error": {"code": move.status, "message": "the script says no"}}
            self._send(move.status, "application/json", json.dumps(error))
        elif is_gemini and "stream" not in self.path:
            self._send(200, "application/json", json.dumps(next(_candidates(move))))
        else:
            chunks = _candidates(move) if is_gemini else _completion(move)
            stream = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
            self._send(200, "text/event-stream", stream)

    def _send(self, status, content_type, body):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
