"""What each parser must do with any bytes at all, and the inputs that fuzzing starts from."""

import io
import json
import re
import socket
from contextlib import redirect_stdout, suppress
from datetime import UTC
from itertools import islice
from zoneinfo import ZoneInfo

from pydantic import JsonValue, TypeAdapter, ValidationError

from relay import __version__, frames
from relay.app import FEATURES
from relay.daemon.callers import LauncherCall
from relay.errors import RelayError
from relay.faces.chat import pieces
from relay.faces.chat.commands import parse_command
from relay.faces.chat.incoming import UpdateContent
from relay.faces.mcp import server as mcp_server
from relay.faces.web import markdown as page_markdown
from relay.features.agents.events import Ended, Left
from relay.features.agents.model import Offer, Standing
from relay.features.agents.programs.acp import holder
from relay.features.agents.programs.acp.conversation import Asking
from relay.features.agents.programs.acp.state import State
from relay.features.agents.programs.claude.dialect import event_of
from relay.features.agents.programs.claude.permission import Permission
from relay.features.agents.turns import Facts, Known, advance
from relay.features.board import logbook
from relay.features.board.document import Document, Malformed, read_time
from relay.features.board.items import Item, ItemState, WorkerReport
from relay.features.board.rules import unix_lines
from relay.features.conversation import rules
from relay.features.finance.broker.accounts import accounts_of
from relay.features.finance.broker.files import rows_in
from relay.features.finance.broker.rows import Reading
from relay.features.inbox.letters import Letter, parse_json
from relay.features.messages.chat.parser import parse_send
from relay.features.notifications.mail.raw import read_mails
from relay.features.notifications.model import mended
from relay.features.producers import ntfy, payloads, webhooks
from relay.features.questions.prompts import spelled_out
from relay.features.setup.devices import invitations
from relay.protocol.addresses import Address, agent_name, nearest_agent_name, parse_address
from relay.protocol.cron import parse_cron, slots_after
from relay.protocol.devices import Devices
from relay.protocol.encoding import decode_saved
from relay.protocol.header import parse_line
from relay.protocol.text import for_terminal, units
from relay.runtime import Runtime
from relay.settings.routing import route
from relay.sync.mailbox.format import split_parcels
from relay.sync.sealing import derive_key, unseal
from relay.telegram import markdown as chat_markdown
from tests.features.agents.acp.scene import Scene
from tests.fuzz import parcels

TARGETS = {}


def target(*seeds):
    """Register `check(data, scratch)`. A RelayError is a fine answer to any input."""

    def register(check):
        def run(data, scratch):
            with suppress(RelayError):
                check(data, scratch)

        run.seeds = [seed.encode() if isinstance(seed, str) else seed for seed in seeds]
        run.check = check
        TARGETS[check.__name__] = run

    return register


@target("[🍎→🪟] [명령] make test", "[mac -> MINI][알림]\x1b[31m끝\n")
def header(data, scratch):
    text = data.decode(errors="replace")
    assert "\x1b" not in for_terminal(text)
    if parsed := parse_line(text, Devices()):
        assert parse_line(f"{parsed[0]} {parsed[1]}", Devices()) == parsed


@target(b"relay mailbox\n\0\0\0\x50RLY\x01\x03wsl\x07macbook" + bytes(64))
def mailbox(data, scratch):
    for sealed in split_parcels(data):
        unseal(sealed, derive_key(("1:a", "2:b")))
        raise AssertionError("a parcel opened without its key")


@target(b"", b"\0\1\2", b"\0\x30\x05\0\x40\x09")
def parcel(data, scratch):
    parcels.deliver(parcels.edited(data), scratch)


CALL = "\0".join([__version__, "a" * 16, "1.5", "010", "2", "recv", "--all", "RELAY_X=1"]).encode()


@target(b"C" + len(CALL).to_bytes(4) + CALL)
def frame(data, scratch):
    left, right = socket.socketpair()
    with left, right, suppress(ConnectionError):
        left.sendall(data)
        left.close()
        if call := LauncherCall.parse(frames.read_frame(right)[1]):
            assert call.arguments[0] in frames.COMMANDS


@target(
    "---\nid: a\ntitle: 일: 하나\nround: 2\ndepends: b, c\n---\n## Result\n끝\n## Learned\n- x\n"
)
def board(data, scratch):
    (path := scratch / "a.md").write_bytes(data)
    assert all(line.strip() for line in logbook.read(path))
    text = unix_lines(decode_saved(data, "it"))
    with suppress(Malformed):
        document = Document.parse(text)
        assert Document.parse(document.render()) == document
        item = Item(path, ItemState.DONE, document)
        assert item.round >= 0
        assert all([*item.depends, *item.learned, item.standing, item.flaw != ""])
        if moment := read_time(item["created"]):
            moment.astimezone(UTC)
    WorkerReport.parse(text).sections("a").encode()


@target("0 9 * * 1-5", "@daily", "*/15 0-6/2 L,1 JAN-mar 7#2", "0 0 LW * 5L")
def cron(data, scratch):
    try:
        line = parse_cron(data.decode(errors="replace"))
    except ValueError as error:
        if not str(error).startswith(("it ", "its ")):
            raise
    else:
        slots = [*islice(slots_after(line, 1.8e9, ZoneInfo("America/New_York")), 2)]
        assert [slot.timestamp() for slot in slots] == sorted({s.timestamp() for s in slots})


@target(
    '잔고\n계좌,소유자,예수금,평가액,총자산,종목수\n일반,self,"50,000원",(100),49900,3개\n',
    "label;deposit;eval_amount\na;1.000,00;2e3\n합계;1000;2000\n",
    "계좌번호,종목명,통화,평가금액\n1-2,가,USD,7.5\n,예수금,KRW,900\n",
    '<table><tr><th>계좌<th>총자산<th>융자금<tr><td rowspan="2">가<td>5<td>1</table>',
)
def csv(data, scratch):
    reading = Reading({}, {"USD": 1380.5}, lambda _: None)
    for account in accounts_of(rows_in(data, "it", reading), {}, ["self"], reading):
        assert account["total"] == account["deposit"] + account["eval_amount"]
        json.dumps(account, ensure_ascii=False).encode()


@target(json.dumps(parcels.INBOX))
def envelope(data, scratch):
    read = Letter.of(parse_json(data))
    assert Letter.of(parse_json(read.encode())) == read


@target(
    "From: =?utf-8?B?7JWI64WV?= <a@b.example>\nSubject: =?euc-kr?Q?=BE=C8?=\n"
    "Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/html; charset=cp949\n"
    "Content-Transfer-Encoding: quoted-printable\n\n<p>=BE=C8&amp;</p>\n--b--\n"
)
def mail(data, scratch):
    json.dumps(read_mails(data), ensure_ascii=False).encode()


@target(
    f"export TELEGRAM_BOT_TOKEN_WSL='123456:{'a' * 35}'\n"
    "TELEGRAM_CHAT_ID=-5 # x\nRELAY_HTTP__PORT=1\n"
    'RELAY_DEVICES={"wsl": {"url": "http://a:1"}}\n\f'
    'device = "mac"\ntimezone = "UTC"\nquiet_hours = "23-7"\nproxy = "a:b@c:1"\nca_file = "~/a"\n'
    '[devices.pi]\nemoji = "x"\n[[jobs]]\nname = "a"\ncron = "@daily"\ncommand = ["a"]\n'
)
def settings(data, scratch):
    (config := scratch / "config").mkdir(exist_ok=True)
    for name, content in zip((".env", "relay.toml"), data.partition(b"\f")[::2], strict=True):
        (config / name).write_bytes(content)
    loaded = Runtime(FEATURES, {"HOME": str(scratch), "RELAY_HOME": str(scratch)}).settings
    token = route("wsl", loaded).bot.token
    assert token not in loaded.redact(token)


@target("wsl/api: run it", "/to 🪟/한글 do: it", "/send --queue mac wsl 명령 -- x")
def address(data, scratch):
    text, devices = data.decode(errors="replace"), Devices()
    assert agent_name(name := nearest_agent_name(text)) == name
    known = rules.Situation(devices, "wsl", {Address("wsl", "api"): True})
    verdict = rules.decide(text, known)
    for to, rest in verdict.choices if isinstance(verdict, rules.Doubt) else [verdict.choice]:
        assert parse_address(str(to), devices) == to
        assert text.endswith(rest)
    if (typed := parse_command(text)) and typed.name == "send":
        parse_send(typed.rest)
    elif typed:
        rules.addresses_meant(rules.first_word(typed.rest)[0], known)


@target("**완료 100%**입니다 [a](https://a.example) `b`\n\n- 🍎 *c*\n\n```sh\nx\n```\n<i>__d__</i>")
def markdown(data, scratch):
    text = for_terminal(data.decode(errors="replace"))
    assert not re.search(r"<(script|img|svg|iframe)", page_markdown.render(text))
    for post in chat_markdown.render(text, "[x] ", 300):
        assert all(e["offset"] + e["length"] <= units(post.text) for e in post.entities)


@target(
    '{"alerts": [{"status": "firing", "labels": {"alertname": "a"}, "annotations": {}}]}',
    '{"heartbeat": {"status": 0}, "monitor": {"name": "a"}, "attachments": [{"blocks": []}]}',
    'payload={"action": "opened", "issue": {"title": "t"}, "commits": [{"message": "m"}]}',
)
def webhook(data, scratch):
    """These routes may refuse nothing, so even a RelayError is a fault."""
    payload = payloads.parse(data, "application/x-www-form-urlencoded")
    try:
        for github_event in (None, "push"):
            event = webhooks.summary(webhooks.events_in(payload, github_event))
            mended(title=event.title or "t", body=event.body, metadata=payload).model_dump_json()
        header = data[:200].decode(errors="surrogateescape")
        options = ntfy.options_in({"Title": header, "Priority": header}, {})
        ntfy.from_text("t", options, data).model_dump_json()
    except RelayError as error:
        raise AssertionError(error) from error


@target('{"command": "rm \\u202e x\\nfile_path:", "a\\nb": [1, {"c": "\\u0000"}]}')
def approval(data, scratch):
    """Nothing in a call can hide, and no value can pose as the name of a field."""
    said = b'{"key": "k", "tool_name": "Bash", "tool_input": %s}' % data
    with suppress(ValidationError):
        fields = Permission.model_validate_json(said).tool_input
        lines = spelled_out(fields).split("\n")
        assert all(line.replace("\t", "").isprintable() for line in lines)
        assert sum(not line.startswith("  ") for line in lines if line) == len(fields)


@target(b'{"device": "a", "tables": {"timezone": "UTC"}, "variables": {"RELAY_SECRET": "s"}}')
def invitation(data, scratch):
    text = data.decode(errors="replace")
    with suppress(RelayError):
        invitations.decode(text)
    with suppress(ValidationError):
        invitations.decode(invitations.Invitation.model_validate_json(data).encode())


@target(
    '{"message": {"message_id": 1, "date": 1, "chat": {"id": 1, "type": "private"}, "text": "🍎 a",'
    '"from": {"id": 1}, "entities": [{"type": "text_link", "offset": 3, "length": 1, "url": "u"}],'
    '"photo": [{"file_id": "f", "width": 1, "height": 1}], "quote": {"text": "q"}}}'
)
def update(data, scratch):
    with suppress(ValidationError):
        if message := UpdateContent.model_validate_json(data).message:
            assert pieces.patience(message) >= 0
            repr((pieces.joined([message]).marked().encode(), message.media, message.replied))


_ACP_CALL = {
    "toolCallId": "1",
    "kind": "edit",
    "title": "todowrite",
    "status": "completed",
    "rawInput": {"command": "c", "todos": [{"content": "c", "status": "pending"}]},
    "content": [{"type": "diff", "path": "/docs/a", "oldText": "a", "newText": "b"}],
}


def _acp_lines(*updates, **last):
    told = [
        {"method": "session/update", "params": {"sessionId": "s", "update": u}} for u in updates
    ]
    return "\n".join(json.dumps({"jsonrpc": "2.0", **each}) for each in (*told, last))


@target(
    _acp_lines(
        {"sessionUpdate": "tool_call", **_ACP_CALL},
        {"sessionUpdate": "agent_message_chunk", "content": {"text": "Error: \n\n429"}},
        {"sessionUpdate": "usage_update", "used": 1, "size": 2},
        id=2,
        result={"stopReason": "end_turn"},
    ),
    _acp_lines(
        {"sessionUpdate": "plan", "entries": [{"content": "c", "status": "pending"}]},
        id=2,
        method="session/request_permission",
        params={"toolCall": _ACP_CALL, "options": [{"optionId": "o", "kind": "allow_once"}]},
    ),
    _acp_lines(
        {
            "sessionUpdate": "config_option_update",
            "configOptions": [{"id": "m", "category": "model", "currentValue": "v"}],
        },
        id=2,
        error={"code": -32000, "message": "m"},
    ),
)
def acp(data, scratch):
    """Whatever a program prints, its turn ends at most once, and its state can be saved."""
    scene = Scene("gemini-cli" if len(data) % 2 else "Unknown")
    for line in data.split(b"\n"):
        scene.line(holder.SAID, line)
        scene.settle()
        saved = scene.state.model_dump_json()
        assert State.model_validate(json.loads(saved)).asked.keys() == scene.state.asked.keys()
    scene.settle(3600)
    scene.line(holder.ENDED, b"1")
    assert len(scene.of(Ended)) <= 1
    assert isinstance(scene.news[-1], Left)
    for asking in scene.of(Asking):
        asking.subject.sections()
    repr(scene.news).encode()


_MOD_EVENT, _STANDING = TypeAdapter(tuple[str, JsonValue]), TypeAdapter(Standing)


def _lines(*objects):
    return "\n".join(map(json.dumps, objects))


@target(
    _lines(
        ["turn.start", {"turnId": "t", "cause": {"kind": "relay", "text": "order"}}],
        ["step", {"tool": "Edit", "input": {"file_path": "/api/a.py"}}],
        ["words", {"text": "Hm."}],
        ["todos", {"todos": [{"content": "Fix it", "status": "in_progress"}]}],
        ["usage", {"rateLimits": [{"kind": "five_hour", "percentUsed": 9, "resetsAt": 9}]}],
        [
            "turn.complete",
            {"turnId": "t", "reason": "error", "answer": "", "tasks": [], "crons": []}
            | {"failure": {"error": "rate_limit"}},
        ],
        ["session.end", {"reason": "other"}],
    )
)
def mod(data, scratch):
    """Whatever Claude Code says, the agent's record can be stored and read again."""
    standing, runs = Standing(True, offers=[Offer("offer", "order")]), []
    facts = Facts("api", "c", 1, {"order": Known(is_order=True)})
    for line in data.split(b"\n"):
        with suppress(ValidationError):
            name, fields = _MOD_EVENT.validate_json(line)
            event = event_of(name, fields, "/api")
            standing, runs, _ = advance(standing, runs, event, facts)
        _STANDING.validate_json(_STANDING.dump_json(standing))


class _NoBackend:
    def daemon(self, call_id):
        raise RelayError("There is none.")


@target(
    _lines(
        {"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18"}},
        {"id": "2", "method": "tools/call", "params": {"name": "show", "arguments": {"id": "a"}}},
        {"method": "notifications/cancelled", "params": {"requestId": "2"}},
        {"id": 3, "method": "tools/list", "params": {"_meta": {}}},
    )
)
def mcp(data, scratch):
    """Each line gets at most one answer, which is one line of JSON."""
    offer = {"channel": False, "instructions": "", "tools": [], "unrepeatable": []}
    server, lines = mcp_server._Server(_NoBackend(), offer), data.split(b"\n")
    with redirect_stdout(io.TextIOWrapper(io.BytesIO())) as out:
        for line in lines:
            server.hear(line)
        server.close()
    answers = [json.loads(line) for line in out.buffer.getvalue().split(b"\n")[:-1]]
    assert len(answers) <= len(lines)
    assert all(("result" in each) != ("error" in each) for each in answers)
