"""Each limit on size, at the limit and far over it, in a process whose memory is capped."""

import json
import resource
import subprocess
import sys

import pytest

KIB, MIB = 1 << 10, 1 << 20
CAP = 768 * MIB
SEND = ("send", "macbook", "wsl", "알림")
ENVELOPE = {"message_id": "m", "from": "main", "to": "cody", "topic": "improvement_review"}
REVIEW = {"change_type": "other", "changed_paths": ["a"], "summary": "s", "rationale": "r"}
CSV = "계좌,예수금,평가액\n일반,1,2\n"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")


def padded(text, size, filler=" "):
    return text.encode().ljust(size, filler.encode())


# The file (or `-` for standard input), what fits exactly, the command, and what its error says.
LIMITS = {
    "text": ("-", padded("x", MIB, "x"), (*SEND, "-"), "1 MiB"),
    "file": ("f", padded("x", 20 * MIB), (*SEND, "x", "--file", "f"), "20 MiB"),
    "toml": ("config/relay.toml", padded("", MIB, "#"), ("status",), "1 MiB"),
    "env file": (".claude/channels/telegram/.env", padded("", MIB, "#"), ("status",), "1 MiB"),
    "notification": (
        "-",
        padded("x", 256 * KIB, "x"),
        ("notify", "create", "--severity", "info", "--title", "t", "--body", "-"),
        "iB",
    ),
    "mail": (
        "-",
        padded("From: a@b.example\nSubject: s\n\nhello", 50 * MIB),
        ("notify", "mail"),
        "50 MiB",
    ),
    "payload": (
        "f",
        padded(json.dumps(REVIEW), MIB),
        ("inbox", "send", "main", "cody", "improvement_review", "f"),
        "1 MiB",
    ),
    "envelope": (
        "state/agents/cody/inbox/incoming/m.json",
        padded(json.dumps(ENVELOPE | {"schema_version": 1, "payload": REVIEW}), MIB),
        ("inbox", "process", "cody"),
        "1 MiB",
    ),
    "accounts": (
        "f.csv",
        padded(CSV, MIB, "\n"),
        ("balance", "send", "--dry-run", "--file", "f.csv"),
        "1 MiB",
    ),
    "ask": ("-", b"x" * 1000, ("board", "post", "--title", "t"), "iB"),
}


def run_capped(machine, place, words, data=None):
    """Without `data`, the input is 16 GiB of zeros, which take no room on the disk."""
    path = machine.home / place
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(data) if data else file.truncate(16 << 30)
    with path.open("rb") as file:
        process = machine.spawn(*words, stdin=file if place == "-" else subprocess.DEVNULL)
    resource.prlimit(process.pid, resource.RLIMIT_DATA, (CAP, CAP))
    out, err = process.communicate()
    return process.returncode, (out + err).decode()


@pytest.mark.parametrize("name", LIMITS)
def test_what_fits_is_taken_and_what_is_far_over_is_refused(macbook, name):
    place, data, words, said = LIMITS[name]
    code, output = run_capped(macbook, place, words, data)
    assert code == 0, output
    code, output = run_capped(macbook, place, words)
    assert (code, said in output, "Traceback" in output) == (1, True, False), output


@pytest.mark.parametrize(
    ("variable", "command"),
    [
        ("RELAY_HOME", "history"),
        ("RELAY_BOARD__DIR", "board run-create --objective x"),
        ("RELAY_BOARD__DIR", "board"),
        ("RELAY_INBOX__STATE_FILE", "inbox process budget"),
    ],
)
def test_a_folder_that_links_to_itself_is_named(macmini, variable, command):
    (loop := macmini.home / "loop").symlink_to("loop")
    macmini.env[variable] = str(loop)
    assert str(loop) in macmini.fails(*command.split())
