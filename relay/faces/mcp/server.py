"""The MCP server: JSON-RPC on standard input and output.

One of these lives as long as each agent, so it holds only the protocol and imports no library.
`backend` has the daemon do the work.
"""

import json
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from relay import __version__
from relay.errors import RelayError
from relay.faces.mcp.backend import Backend, Call, Failed
from relay.faces.mcp.pages import READ_MORE, Json, Pages, as_text

# Clients of these revisions begin with `initialize`. Later ones name theirs in each request.
HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
STATELESS_VERSIONS = ("2026-07-28",)
CHANNEL, CHANNEL_EVENT = "claude/channel", "notifications/claude/channel"
LONGEST_ERROR = 2_000
# A push that comes before the client is ready for it is lost.
START_SECONDS = 1.0
RETRY_SECONDS = 5.0

_NOT_JSON, _BAD_REQUEST, _NO_METHOD, _BAD_PARAMS = -32700, -32600, -32601, -32602
_BAD_VERSION = -32022
_META = "io.modelcontextprotocol/"
_SERVER = {"name": "relay", "version": __version__}
_UNCACHED = {"cacheScope": "private", "ttlMs": 0}


class _Refusal(Exception):
    def __init__(self, code: int, message: str, **more: object) -> None:
        self.error = {"code": code, "message": message, **more}


def serve(options: list[str]) -> int:
    """Serve until the client closes standard input, and return the exit code."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    backend = Backend(options)
    try:
        server = _Server(backend, Call(backend, {"kind": "describe"}).run())
    except Failed as failure:
        return failure.exit_code  # Its reason is on standard error already.
    except RelayError as error:
        sys.stderr.write(f"ERROR: {error}\n")
        return error.exit_code
    for line in sys.stdin.buffer:
        if line.strip():
            server.hear(line)
    server.close()
    return 0


class _Server:
    def __init__(self, backend: Backend, offer: Json) -> None:
        self._backend, self._offer, self._pages = backend, offer, Pages()
        self._calls: dict[int | str, tuple[Call, threading.Thread]] = {}
        self._channel = threading.Thread(target=self._announce, daemon=True)
        self._writing = threading.Lock()

    def hear(self, line: bytes) -> None:
        request_id: Any = None
        try:
            match _parse(line):
                case {"id": int() | str() as request_id, "method": str(method)} as request:
                    self._answer(request_id, method, _object(request, "params"))
                case {"method": str(method)} as notice if "id" not in notice:
                    self._notice(method, notice.get("params"))
                case {"result": _} | {"error": _}:
                    pass  # An answer is never answered.
                case _:
                    raise _Refusal(_BAD_REQUEST, "Send one JSON-RPC request on each line.")
        except _Refusal as refusal:
            self._write(id=request_id, error=refusal.error)

    def close(self) -> None:
        """End the waits, and let a send finish though its client has left."""
        calls = list(self._calls.values())
        for call, _ in calls:
            call.cancel()
        for _, thread in calls:
            thread.join()

    def _answer(self, request_id: int | str, method: str, params: Json) -> None:
        stamp, offer = self._stamp(method, params), self._offer
        channel: Json = {"experimental": {CHANNEL: {}}} if offer["channel"] else {}
        about = {
            "capabilities": {"tools": {"listChanged": False}} | channel,
            "instructions": offer["instructions"],
        }
        if method == "tools/call":
            self._begin(request_id, params, stamp)
            return
        if method == "initialize":
            wanted = params.get("protocolVersion")
            version = wanted if wanted in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[-1]
            result = about | {"protocolVersion": version, "serverInfo": _SERVER}
        elif method == "server/discover" and stamp:
            result = about | {"supportedVersions": STATELESS_VERSIONS} | _UNCACHED
        elif method == "tools/list":
            result = {"tools": offer["tools"]} | (_UNCACHED if stamp else {})
        elif method == "ping":
            result = {}
        else:
            raise _Refusal(_NO_METHOD, "Method not found")
        self._write(id=request_id, result=result | stamp)

    def _stamp(self, method: str, params: Json) -> Json:
        """Return what a stateless revision adds to each result, if the request names one."""
        version = _object(params, "_meta").get(f"{_META}protocolVersion")
        # Claude Code has channels only after a handshake, which it makes if discovery fails.
        if version is None or method == "initialize" or self._offer["channel"]:
            return {}
        if version not in STATELESS_VERSIONS:
            data = {"supported": STATELESS_VERSIONS, "requested": version}
            raise _Refusal(_BAD_VERSION, "Unsupported protocol version", data=data)
        return {"resultType": "complete", "_meta": {f"{_META}serverInfo": _SERVER}}

    def _notice(self, method: str, params: object) -> None:
        match method, params:
            case "notifications/cancelled", {"requestId": int() | str() as request_id}:
                if under_way := self._calls.get(request_id):
                    under_way[0].cancel()
            case "notifications/initialized", _:
                if self._offer["channel"] and self._channel.ident is None:
                    self._channel.start()

    def _begin(self, request_id: int | str, params: Json, stamp: Json) -> None:
        if not isinstance(name := params.get("name"), str):
            raise _Refusal(_BAD_PARAMS, "name must be the name of a tool.")
        if request_id in self._calls:
            raise _Refusal(_BAD_REQUEST, "A call with this id is still running.")
        asked = {"name": name, "arguments": _object(params, "arguments")}
        asked |= {"kind": "tool", "meta": _object(params, "_meta")}
        call = Call(self._backend, asked, repeatable=name not in self._offer["unrepeatable"])

        def finish() -> None:
            try:
                result = self._result_of(call, name)
            finally:
                del self._calls[request_id]
            if not call.is_cancelled:
                self._write(id=request_id, result=result | stamp)

        self._calls[request_id] = call, (thread := threading.Thread(target=finish))
        thread.start()

    def _result_of(self, call: Call, name: str) -> Json:
        try:
            result = call.run()
            if call.warnings:
                result["warnings"] = call.warnings
            result = self._pages.read(**result) if name == READ_MORE else self._pages.bound(result)
        except RelayError as error:
            said = "\n".join([f"ERROR: {error}", *(f"WARNING: {each}" for each in call.warnings)])
            return {"content": [{"type": "text", "text": said[:LONGEST_ERROR]}], "isError": True}
        content = [{"type": "text", "text": as_text(result)}]
        return {"content": content, "structuredContent": result, "isError": False}

    def _announce(self) -> None:
        announced: list[str] = []
        time.sleep(START_SECONDS)
        while True:
            try:
                news = Call(self._backend, {"kind": "news", "announced": announced}).run()
            except RelayError:
                # The tools report bad settings or a bad disk. The channel waits for the fix.
                time.sleep(RETRY_SECONDS)
                continue
            announced = news["announced"]
            for event in news["events"]:
                self._write(method=CHANNEL_EVENT, params=event)

    def _write(self, **message: object) -> None:
        line = as_text({"jsonrpc": "2.0", **message}).encode(errors="replace")
        with self._writing, suppress(OSError):  # The client has left, and its input ends next.
            sys.stdout.buffer.write(line + b"\n")
            sys.stdout.buffer.flush()


def _parse(line: bytes) -> Any:
    try:
        return json.loads(line.decode())
    except (ValueError, RecursionError):
        raise _Refusal(_NOT_JSON, "The line is not JSON in UTF-8.") from None


def _object(within: Json, key: str) -> Json:
    found = {} if within.get(key) is None else within[key]
    if not isinstance(found, dict):
        raise _Refusal(_BAD_PARAMS, f"{key} must be an object.")
    return found
