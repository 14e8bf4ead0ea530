"""Parcels that have the right seal and anything inside, taken in by the daemon's real handlers."""

import copy
import json
import zlib
from functools import cache
from types import SimpleNamespace

from nacl.bindings import crypto_aead_xchacha20poly1305_ietf_encrypt as encrypt

from relay.app import FEATURES
from relay.deferred import evaluate
from relay.errors import RelayError
from relay.features.messages.operations import history as history_operations
from relay.features.messages.operations import receive as receive_operations
from relay.features.notifications.operations import notification_recent
from relay.features.status import operations as status
from relay.operations.context import Context
from relay.operations.dispatch import call
from relay.operations.registry import find
from relay.runtime import Runtime
from relay.sync.exchange import Exchange
from relay.sync.sealing import Direction, pair_key

COMMAND, RESULT, SOON = "a" * 16, "b" * 16, 4e9
HANDLERS = {
    kind: each
    for feature in FEATURES
    if feature.envelopes
    for kind, each in evaluate(feature.envelopes).items()
}
MESSAGE = {"from": "macbook", "to": "wsl", "type": "명령", "text": "x", "lifetime": 60}
MESSAGE |= {"created_at": SOON, "sent_at": SOON}
ANSWER = MESSAGE | {"type": "결과", "re": COMMAND, "failed": True, "closed": True}
FILE = {"name": "a", "size": 1, "sha256": "0", "file_id": "f"}
EVENT = {"event": "answered", "message": COMMAND, "attempt": 1, "at": SOON}
INBOX = {"message_id": "m", "from": "stock", "to": "budget", "topic": "t", "schema_version": 1}
INBOX |= {"payload": {"a": [1.5, None]}}
NOTE = {"id": "n", "created_at": "2026-01-01T00:00:00Z", "severity": "info", "title": "t"}
NOTE |= {"body": "b", "topic": "t", "source": "s", "metadata": {"a": 1}, "device": "macbook"}
ORDER, ABOUT = "d" * 16, {"message": "d" * 16, "attempt": 1, "at": SOON}
ADDRESSED = MESSAGE | {"to_agent": "api", "from_agent": "lead", "quoted": "q", "hops": 1}
UPDATE = {
    "news": "update",
    "update_id": "f" * 16,
    "update": MESSAGE | {"type": "상태", "re": ORDER},
}
AGENT = {"name": "api", "engine": "claude", "folder": "~", "activity": "idle", "since": SOON}
QUESTION = {"id": "e" * 16, "asker": "macbook/api", "text": "t", "detail": "d", "choices": ["Yes"]}
QUESTION |= {"is_approval": True, "asked_at": 1, "deadline": SOON}
CALL = {"tool": "Bash", "folder": "~", "sections": [{"kind": "command", "text": "ls"}]}
QUESTION |= {"order": ORDER, "call": CALL | {"rule": {"calls": ["Bash(ls *)"]}}}
SCREEN = {"agent": "api", "wait": "e" * 16, "order": ORDER, "at": 1}
OUTCOME = {"state": "answered", "answer": "Yes", "chosen": True}
BODIES = [
    ("agent_message", ORDER, ADDRESSED),
    ("progress", "p", ABOUT | {"news": "activity", "activity": "blocked", "text": "t"}),
    ("progress", "u", ABOUT | UPDATE),
    ("edit", "ed", ABOUT | {"text": "y"}),
    ("edit.verdict", "ev", ABOUT | {"text": "x", "counts": False}),
    ("stop", "s", ABOUT),
    ("pause", "pa", {"paused": False, "at": 1}),
    ("roster", "ro", {"at": 1, "agents": [AGENT]}),
    ("question.copy", "qc", QUESTION | {"id": "9" * 16}),
    ("question", "q", QUESTION),
    ("question.report", "qr", {"id": "e" * 16, "event": "answered", "answer": "a"}),
    ("question.verdict", "qv", {"id": "e" * 16, "outcome": OUTCOME}),
    ("screen", "sc", SCREEN | {"view": {"text": "t", "ticket": "k"}}),
    ("ping", "pi", {"name": "backup", "at": 1, "outcome": "failure", "detail": "d"}),
    ("outage", "o", {"device": "macmini", "is_down": True, "silent_since": 1, "told_at": 1}),
    ("mute", "m", {"name": "t", "until": SOON, "set_at": 1}),
    ("message", COMMAND, MESSAGE),
    ("event", "e", EVENT | {"result_id": "c" * 16, "result": ANSWER}),
    ("message", RESULT, ANSWER | {"files": [FILE]}),
    ("inbox", "i", {"envelope": INBOX}),
    ("notification", "n", {"notification": NOTE, "fan_out": True, "push_channels": ["telegram"]}),
    ("call", "c", {"operation": "status.status", "request": {}, "deadline": SOON}),
    ("answer", "d", {"call": "c", "result": {}, "warnings": ["w"], "exit_code": 0}),
    ("rejected", "r", {"id": "x", "kind": "k", "reason": "r"}),
]
WHOLE = {
    "presence": {"boot": "b", "sequence": 1, "at": 1, "first_run": 1, "version": "0.1.0"},
    "acks": [["x", 1]],
    "envelopes": [
        {"kind": kind, "id": name, "attempt": 1, "expires": SOON, "body": body}
        for kind, name, body in BODIES
    ],
}
ODD = [None, True, 0, -1, 2, 1 << 62, 1 << 70, 1e11, 1e300, float("nan"), float("inf"), [], {}]
ODD += ["", " ", "\0", "\ud800", "../../x", "x" * 300, "9" * 64, "²", "wsl", "owner", "pi"]
ODD += [COMMAND, RESULT, "결과", "알림", "taken", "cancel", "cancelled", "retry", "message"]
ODD += ["open", "relayed", "moved", "answered", "stalled", "start", "a/b"]
ODD += ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00", "2026-01-01T00:00:00"]


def edited(script):
    """Each three bytes pick a place in a sound parcel, and something odd to put there."""
    parcel = copy.deepcopy(WHOLE)
    for start in range(0, min(len(script), 18) - 2, 3):
        places = list(_places(parcel))
        holder, key = places[int.from_bytes(script[start : start + 2]) % len(places)]
        holder[key] = copy.deepcopy(ODD[script[start + 2] % len(ODD)])
    return parcel


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


@cache
def _wsl(scratch):
    tokens = {f"TELEGRAM_BOT_TOKEN_{n}": f"12345:{n * 12}"[:50] for n in ("MACBOOK", "WSL")}
    home = {"HOME": str(scratch), "RELAY_HOME": str(scratch), "RELAY_API_URL": "http://127.0.0.1:9"}
    (scratch / "config").mkdir(exist_ok=True)
    (scratch / "config/relay.toml").write_text('[[checks]]\nname = "backup"\nevery = "1d"')
    rt = Runtime(FEATURES, tokens | home | {"RELAY_DEVICE": "wsl", "TELEGRAM_CHAT_ID": "1"})
    key = pair_key(Direction("macbook", "wsl"), rt.settings)
    return SimpleNamespace(rt=rt, key=key, exchange=Exchange(rt, HANDLERS))


_MORE_VIEWS = ("agents.list", "questions.list", "checks.list", "notify.mutes", "page.needs")


class _Undo(Exception):
    pass


def deliver(parcel, scratch):
    """Return how many envelopes were set aside. The device must still answer, and show all."""
    wsl = _wsl(scratch)
    header, plain = b"RLY\x01\x07macbook\x03wsl" + wsl.key.id, json.dumps(parcel).encode()
    sealed = header + bytes(24) + encrypt(zlib.compress(plain), header, bytes(24), wsl.key.secret)
    try:
        with wsl.rt.db.transaction():
            wsl.exchange.accept(sealed, "direct")
            _look_around(wsl)
            set_aside = wsl.rt.db.value("SELECT count(set_aside) FROM received")
            raise _Undo
    except _Undo:
        return set_aside


def _look_around(wsl):
    try:
        wsl.exchange.pack("macbook")
        for operation in (
            history_operations.history,
            status.status,
            notification_recent,
            receive_operations.receive,
            *(find(wsl.rt, name) for name in _MORE_VIEWS),
        ):
            call(operation, Context(wsl.rt), {}).model_dump_json()
    except RelayError as error:
        raise AssertionError(error) from error
