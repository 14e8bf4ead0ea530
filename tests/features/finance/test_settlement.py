import email
import email.policy
import ssl
from datetime import date
from pathlib import Path

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from relay.errors import RelayError
from relay.features.finance import operations
from relay.features.finance.jobs import scheduled_settlement, settles_here
from relay.features.finance.settlement import settle_late_balance
from relay.features.inbox.contracts import Mode
from relay.operations.context import Context
from relay.operations.models import Nothing
from relay.protocol.times import DAY
from relay.sandbox.machine import free_port
from tests.features.finance.samples import (
    MINE,
    THEIRS,
    assets,
    drop,
    names,
    payload,
    process,
    settle,
)

JULY = ("settle", "--as-of", "2025-07-01")


class Mailbox(list):
    async def handle_DATA(self, server, session, envelope):  # noqa: N802 (aiosmtpd's name)
        self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@pytest.fixture
def smtp(budget):
    """Start a mail server that wants a sign-in, and set budget up to use it."""
    servers, authority, port = [], trustme.CA(), free_port()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(budget.home / "ca.pem")

    def start(security="starttls"):
        options = {
            "starttls": {"tls_context": context, "require_starttls": True},
            "tls": {"ssl_context": context, "auth_require_tls": False},
        }[security]

        def check(server, session, envelope, mechanism, given):
            return AuthResult(success=given.password == b"app-password", handled=False)

        box = Mailbox()
        servers.append(
            Controller(
                box,
                "127.0.0.1",
                port,
                ready_timeout=60,
                server_hostname="mail",
                authenticator=check,
                **options,
            )
        )
        servers[-1].start()
        budget.set(RELAY_SMTP__SECURITY=security)
        return box

    with budget.paths.toml.open("a") as toml:
        toml.write(
            f'[smtp]\nhost = "127.0.0.1"\nport = {port}\n'
            'user = "me@example.com"\nto = "us@example.com"\n'
        )
    budget.set(RELAY_SMTP__PASSWORD="app-password", RELAY_CA_FILE=budget.home / "ca.pem")
    yield start
    for server in servers:
        server.stop()


def report(machine):
    return (machine.paths.state / "reports/2025-07-01.md").read_text()


def test_the_report_counts_the_new_entries_and_compares_with_last_month(budget, telegram):
    budget.ok("ledger", "open", "예금|<b>", 5_000_000, "--date", "2025-01-01")
    budget.ok("settle", "--as-of", "2025-06-01", "--no-send")
    assert telegram.lines("macmini") == []
    drop(budget, "july", payload(self=31_050_000, partner=7_000_000))
    settled = budget.one(*JULY, "--json")
    assert Path(settled["path"]).read_text() == settled["report"]
    assert settled["report"] == (
        "# 2025년 7월 결산 (2025-07-01)\n\n## 순자산\n\n"
        "- 순자산: 43,050,000원 (2025-06-01 대비 -950,000원)\n"
        "- 평가손익: -950,000원, 그 밖의 입출금: 0원\n- 자산: 43,050,000원\n- 부채: 0원\n\n"
        "## 자산 계정별 변동\n\n| 자산 | 잔액 | 변동 |\n|---|--:|--:|\n"
        f"| {THEIRS} | 7,000,000원 | -2,000,000원 |\n"
        f"| {MINE} | 31,050,000원 | +1,050,000원 |\n"
        "| 예금\\|\\<b\\> | 5,000,000원 | 0원 |\n\n## 인박스 reconcile\n\n"
        f"- 2025-07-01 self → {MINE}: 반영됨 +1,050,000원 (잔고 31,050,000원)\n"
        f"- 2025-07-01 partner → {THEIRS}: 반영됨 -2,000,000원 (잔고 7,000,000원)\n"
    )
    [summary] = telegram.lines("macmini")
    assert [line for line in summary.splitlines() if "reconcile" in line] == [
        "reconcile: self 반영됨 +1,050,000원, partner 반영됨 -2,000,000원"
    ]


def test_a_dry_run_shows_the_same_report_and_changes_nothing(budget, telegram):
    drop(budget, "june", payload("2025-06-20", self=30_500_000))
    drop(budget, "july")
    drop(budget, "old", into="processed", seconds=31 * DAY)
    rehearsed = budget.ok(*JULY, "--dry-run")
    assert (assets(budget), telegram.count()) == ((30_000_000, 9_000_000), 0)
    assert (len(names(budget, "incoming")), names(budget, "processed")) == (2, ["old.json"])
    assert not (budget.paths.state / "reports").exists()
    budget.ok(*JULY)
    assert report(budget) == rehearsed + "\n"


def test_settling_again_or_after_a_manual_run_tells_the_same(budget):
    drop(budget, "july")
    process(budget)
    first = budget.ok(*JULY)
    assert "반영됨 +1,050,000원" in first
    assert budget.ok(*JULY) == first
    assert "2025-07-01 self" not in budget.ok("settle", "--as-of", "2025-08-01")


def test_only_what_has_been_processed_for_over_30_days_is_deleted(budget):
    drop(budget, "old", into="processed", seconds=30 * DAY + 600)
    drop(budget, "recent", into="processed", seconds=30 * DAY - 600)
    drop(budget, "bad", into="failed", seconds=999 * DAY)
    drop(budget, "waited", seconds=99 * DAY)
    for _ in range(2):
        budget.ok(*JULY)
    assert names(budget, "processed") == ["recent.json", "waited.json"]
    assert names(budget, "failed") == ["bad.json"]


@pytest.mark.parametrize("count", [4, 5])
def test_five_failed_envelopes_bring_a_warning(budget, telegram, count):
    for number in range(count):
        drop(budget, f"bad{number}", payload("2025-07-02"))
    assert budget.run(*JULY).stderr.count("WARNING: failed") == count
    summary = telegram.lines("macmini")[-1]
    assert ("⚠️" in report(budget), "⚠️" in summary) == (count == 5, count == 5)


def test_a_late_balance_is_reconciled_but_next_months_waits(budget, telegram):
    budget.ok(*JULY)
    assert "잔고 미도착" in report(budget)
    assert "잔고 미도착" in telegram.lines("macmini")[0]
    drop(budget, "august", payload("2025-08-01", self=1))
    settle_late_balance(budget.rt, Mode())
    assert len(telegram.lines("macmini")) == 1
    drop(budget, "july")
    settle_late_balance(budget.rt, Mode())
    assert "미도착" not in report(budget)
    assert "+1,050,000원" in telegram.lines("macmini")[1]
    drop(budget, "another", payload(self=2))
    settle_late_balance(budget.rt, Mode())
    assert names(budget, "incoming") == ["another.json", "august.json"]


def test_a_late_balance_that_cannot_be_booked_raises_one_alert(macmini, whooing, telegram):
    macmini.ok(*JULY, "--no-send")
    drop(macmini, "july")
    whooing.close()
    for _ in range(2):
        with pytest.raises(RelayError):
            settle_late_balance(macmini.rt, Mode())
    [alert] = telegram.lines("macmini")
    assert "cannot reach Whooing" in alert


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_the_report_is_mailed(budget, smtp, security):
    box = smtp(security)
    budget.ok("settle", "--as-of", "2025-06-01", "--no-send")
    budget.ok(*JULY)
    [mail] = box
    assert (mail["Subject"], mail["To"]) == ("2025년 7월 결산 (2025-07-01)", "us@example.com")
    assert mail.get_body("plain").get_content().splitlines() == report(budget).splitlines()
    html = mail.get_body("html").get_content()
    [picture] = [part for part in mail.walk() if part.get_content_type() == "image/png"]
    assert "<table>" in html
    assert f'src="cid:{picture["Content-ID"][1:-1]}"' in html
    assert picture.get_content() == (budget.paths.state / "reports/2025-07-01.png").read_bytes()


def test_a_wrong_password_or_an_unknown_certificate_is_named(budget, smtp):
    box = smtp()
    budget.set(RELAY_SMTP__PASSWORD="wrong-password")
    assert "refused the sign-in" in budget.fails(*JULY)
    budget.set(RELAY_CA_FILE="")
    assert "certificate verify failed" in budget.fails(*JULY)
    assert box == []


def test_a_scheduled_settlement_repeats_only_what_failed(budget, smtp, telegram):
    drop(budget, "july")
    budget.set(RELAY_SMTP__SECURITY="starttls")
    with pytest.raises(RelayError, match=r"the report is saved as .* but mailing"):
        scheduled_settlement(budget.rt, date(2025, 7, 1))
    box = smtp()
    for _ in range(2):
        assert "self journaled +1,050,000원" in scheduled_settlement(budget.rt, date(2025, 7, 1))
    assert (len(box), len(telegram.lines("macmini"))) == (1, 1)


def test_only_budgets_device_settles_and_never_ahead_of_time(budget):
    assert "has not come yet" in budget.fails("settle", "--as-of", "2999-01-01")
    budget.configure('[agents]\nbudget = "wsl"')
    assert "lives on wsl" in budget.fails(*JULY)


@pytest.mark.parametrize(
    ("toml", "expected"),
    [
        ("", False),
        ("[ledger]", True),
        ("[ledger]\nauto = false", False),
        ('[ledger]\n[agents]\nbudget = "wsl"', False),
        ('[ledger]\nkind = "whooing"', False),
        ('[ledger]\nkind = "whooing"\nauto = true', True),
    ],
)
def test_the_schedule_settles_where_budget_lives_and_whooing_only_if_told(macmini, toml, expected):
    macmini.configure(toml)
    assert settles_here(macmini.rt.settings) is expected


def test_a_report_that_the_books_have_overtaken_says_so_on_every_face(budget, telegram):
    def listed():
        found = operations.reports(Context(budget.rt), Nothing()).reports
        return [(each.net_worth, each.is_overtaken) for each in found]

    settle(budget, "2025-10-01", 30_000_000)
    drop(budget, "december", payload("2025-12-01", self=33_000_000))
    path = Path(budget.one("settle", "--as-of", "2025-12-01", "--json")["path"])
    path.write_text(f"{path.read_text()}\nMy own note\n")
    settle(budget, "2025-11-01", 32_000_000)
    note = path.read_text().split("\n\n")[1]
    assert "장부가 바뀌었습니다" in note
    assert "평가손익: +1,000,000원" in note
    assert path.read_text().endswith("My own note\n")
    assert listed() == [(42_000_000, True), (41_000_000, False), (39_000_000, False)]
    [correction] = [line for line in telegram.lines("macmini") if "(정정)" in line]
    assert "+1,000,000원" in correction

    budget.ok("settle", "--as-of", "2025-12-01", "--no-send")
    assert "바뀌었습니다" not in path.read_text()
    opened = budget.run("ledger", "open", "예금", 500, "--date", "2025-11-15")
    assert "no longer agree with the report of 2025-12-01," in opened.stderr
    assert listed()[:2] == [(42_000_500, True), (41_000_000, False)]
    spent = budget.run("ledger", "expense", "예금", 100, "--date", "2025-12-15")
    assert (spent.returncode, spent.stderr) == (0, "")
    again = budget.run("ledger", "expense", "예금", 100, "--date", "2025-11-20")
    assert "no longer agree with the report of 2025-12-01," in again.stderr
