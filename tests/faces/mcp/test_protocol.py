"""JSON-RPC as it is on the wire. The other tests leave it to the official client."""

import json

from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from relay.faces.mcp.server import HANDSHAKE_VERSIONS, STATELESS_VERSIONS

VERSION = "io.modelcontextprotocol/protocolVersion"


def request(method, params=None, number=1):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params})


def test_every_revision_that_the_official_package_knows_is_spoken():
    assert HANDSHAKE_VERSIONS == HANDSHAKE_PROTOCOL_VERSIONS
    assert STATELESS_VERSIONS == MODERN_PROTOCOL_VERSIONS


def test_a_bad_line_gets_its_error_and_the_server_goes_on(wsl):
    errors = {
        "{": (None, -32700),
        "[" * 100_000: (None, -32700),
        "[]": (None, -32600),
        request("ping", number=None): (None, -32600),
        request("prompts/list", number="a"): ("a", -32601),
        request("ping", [1]): (1, -32602),
        request("tools/call", {"name": ["send"]}): (1, -32602),
        request("tools/call", {"name": "send", "arguments": "x"}): (1, -32602),
        request("tools/list", {"_meta": {VERSION: "2099-01-01"}}): (1, -32022),
    }
    unanswered = ["", '{"method": "notifications/cancelled", "params": 1}', '{"id":1,"result":{}}']
    hellos = [request("initialize", {"protocolVersion": v}) for v in ("2024-11-05", ["new"])]
    done = wsl.shell("mcp", stdin="\n".join([*errors, *unanswered, *hellos]))
    *refused, old, unknown = map(json.loads, done.stdout.splitlines())
    assert [(each["id"], each["error"]["code"]) for each in refused] == [*errors.values()]
    assert old["result"]["protocolVersion"] == "2024-11-05"
    assert unknown["result"]["protocolVersion"] == HANDSHAKE_VERSIONS[-1]
    assert (done.returncode, done.stderr) == (0, "")
