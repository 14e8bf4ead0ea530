import json

import pytest

from tests.features.finance.samples import MINE, THEIRS, drop, names, payload, process, statuses
from tests.features.finance.whooing_simulator import HANG_UP, KEY, SECTIONS, SHAPES, coded

GAIN = (20250701, MINE, "주식평가수익", 1_050_000)
LOSS = (20250701, "주식평가손실", THEIRS, 1_000_000)
ASSETS = "report/assets.json"


def assets(total, accounts):
    return coded(200, {"aggregate": {"assets": {"total": total, "accounts": accounts}}})


def retry(machine, name="july", code=0):
    machine.ok("inbox", "retry", "budget", name)
    return statuses(machine, code=code)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_gain_and_a_loss_are_booked_from_every_shape_of_sheet(macmini, whooing, shape):
    whooing.shape = shape
    whooing.add("liabilities", "대출", 5_000_000)
    drop(macmini, "july")
    assert statuses(macmini, "--dry-run") == ["journaled", "journaled"]
    assert whooing.booked() == []
    assert macmini.one("settle", "--as-of", "2025-07-01", "--json")["net_worth"] == 34_050_000
    assert whooing.booked() == [GAIN, LOSS]
    shown = macmini.one("ledger", "show", "--json")
    assert shown == {MINE: 31_050_000, THEIRS: 8_000_000, "대출": -5_000_000}


def test_an_asset_left_out_of_a_sheet_that_adds_up_is_zero(macmini, whooing):
    whooing.shape = "without zeros"
    whooing.opening[whooing.accounts["assets"][-1]["account_id"]] = 0
    drop(macmini, "july", payload(partner=50_000))
    assert process(macmini)[0]["owners"]["partner"]["difference"] == 50_000


def test_fractions_are_rounded_and_no_debts_is_no_error(macmini, whooing):
    whooing.opening[whooing.accounts["assets"][-1]["account_id"]] += 0.4
    whooing.add("assets", "달러", 1380.7)
    drop(macmini, "july")
    process(macmini)
    assert whooing.booked() == [GAIN, LOSS]
    whooing.fail("liabilities", coded(204))
    shown = macmini.one("ledger", "show", "--json")
    assert shown == {MINE: 31_050_000, THEIRS: 8_000_000, "달러": 1381}


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((403, b"<html>Forbidden</html>"), "was blocked"),
        ((405, b"<html>Not Allowed</html>"), "was blocked"),
        (coded(403), "was blocked"),
        (coded(400, end_date="too late"), "end_date"),
    ],
)
def test_a_refusal_that_is_not_about_the_key_says_what_it_is(macmini, whooing, answer, cause):
    whooing.fail(ASSETS, answer)
    error = macmini.fails("ledger", "show")
    assert cause in error
    assert "Make a new one" not in error


def test_entries_go_through_the_webhook_if_it_is_set(macmini, whooing):
    macmini.set(WHOOING_WEBHOOK_URL=whooing.webhook(), RELAY_LEDGER__SECTION="우리집")
    drop(macmini, "july")
    process(macmini)
    assert whooing.booked() == [GAIN, LOSS]
    assert "POST /api/entries.json" not in whooing.calls


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        (ASSETS, coded(204)),
        (ASSETS, assets(0, [])),
        (ASSETS, assets(9, {"x9": 1})),
        *((ASSETS, assets(0, {"x4": odd})) for odd in (None, "", False, "NaN", "1e999999")),
        (ASSETS, coded(402)),
        (ASSETS, (200, b"<html>sign in</html>")),
        (ASSETS, HANG_UP),
        ("accounts.json", coded(200, {"other": []})),
        ("sections.json", (403, b"Forbidden")),
        ("sections.json", coded(200, [{"webhook_token": SECTIONS[0]["webhook_token"]}])),
    ],
)
def test_an_unreadable_ledger_books_nothing_and_keeps_the_order(macmini, whooing, path, answer):
    drop(macmini, "july")
    drop(macmini, "august", payload("2025-08-01"))
    whooing.fail(path, answer)
    results = process(macmini, code=1)
    assert [result["outcome"] for result in results] == ["pending", "pending"]
    assert SECTIONS[0]["webhook_token"] not in str(results)
    assert whooing.booked() == []
    assert statuses(macmini) == ["journaled", "journaled", "aligned", "aligned"]


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"WHOOING_API_KEY": ""}, "WHOOING_API_KEY is missing"),
        ({"WHOOING_API_KEY": KEY.lstrip("_")}, "refused WHOOING_API_KEY (from"),
        ({"RELAY_LEDGER__SECTION": ""}, "s1 (우리집), s2 (회사)"),
        ({"WHOOING_WEBHOOK_URL": "1111-aaaa"}, "must look like"),
    ],
)
def test_a_wrong_setting_is_named(macmini, whooing, variables, cause):
    macmini.set(**variables)
    drop(macmini, "july")
    error = macmini.fails("settle", "--as-of", "2025-07-01")
    assert cause in error
    assert KEY.lstrip("_") not in error
    assert names(macmini, "incoming") == ["july.json"]


def test_a_ledger_that_cannot_be_reached_fails_no_envelope(macmini, whooing):
    whooing.close()
    drop(macmini, "july")
    assert "cannot reach Whooing" in process(macmini, code=1)[0]["reason"]
    assert names(macmini, "incoming") == ["july.json"]


def test_the_webhook_of_another_section_is_never_used(macmini, whooing):
    macmini.set(WHOOING_WEBHOOK_URL=whooing.webhook(1))
    drop(macmini, "july")
    assert "writes to the section s2" in process(macmini, code=1)[0]["reason"]
    assert not [call for call in whooing.calls if call.startswith("POST")]


@pytest.mark.parametrize(
    "change", [{"type": "group"}, {"close_date": 20250630}, {"open_date": 20250702}]
)
def test_an_account_that_takes_no_entries_is_skipped(macmini, whooing, change):
    whooing.accounts["assets"][-1] |= change
    drop(macmini, "july")
    assert statuses(macmini) == ["journaled", "skipped"]


def test_two_assets_of_one_name_are_never_guessed_between(macmini, whooing):
    whooing.add("assets", MINE)
    drop(macmini, "july")
    assert "2 accounts named" in process(macmini, code=1)[0]["reason"]


def test_a_missing_loss_account_fails_only_that_entry(macmini, whooing):
    whooing.accounts["expenses"].clear()
    drop(macmini, "july")
    assert statuses(macmini, code=1) == ["journaled", "journal_failed"]


@pytest.mark.parametrize("allowance", range(5))
def test_the_rate_limit_is_waited_out_at_any_call(macmini, whooing, allowance):
    whooing.allowance = allowance
    drop(macmini, "july")
    process(macmini)
    assert whooing.booked() == [GAIN, LOSS]


@pytest.mark.parametrize(("code", "tries"), [(400, 1), (401, 1), (402, 1), (429, 5)])
def test_a_refusal_inside_a_200_fails_the_entry_until_a_retry(macmini, whooing, code, tries):
    whooing.fail("entries", coded(code), times=tries)
    drop(macmini, "july")
    assert statuses(macmini, code=1) == ["journal_failed", "journaled"]
    assert whooing.calls.count("POST /api/entries.json") == tries + 1
    assert retry(macmini) == ["journaled", "aligned"]
    assert whooing.booked() == [LOSS, GAIN]


@pytest.mark.parametrize("answer", [HANG_UP, (502, b"Bad Gateway"), coded(500), (200, b"{")])
def test_an_entry_whose_answer_is_lost_is_found_in_the_books(macmini, whooing, answer):
    whooing.fail("entries", answer, acted=True)
    drop(macmini, "july")
    assert statuses(macmini) == ["journaled", "journaled"]
    assert whooing.booked() == [GAIN, LOSS]


def test_an_entry_that_shows_late_is_never_posted_twice(macmini, whooing):
    whooing.fail("entries", HANG_UP, acted=True)
    whooing.visible = 0
    drop(macmini, "july")
    assert statuses(macmini, code=1) == ["journal_failed", "journaled"]
    assert retry(macmini, code=1) == ["journal_failed", "journal_failed"]
    whooing.visible = None
    assert retry(macmini) == ["aligned", "aligned"]
    assert whooing.booked() == [GAIN, LOSS]


def test_an_entry_that_never_arrived_is_posted_again_only_by_a_retry(macmini, whooing):
    macmini.set(WHOOING_WEBHOOK_URL=whooing.webhook(), RELAY_LEDGER__REPOST_AFTER=0)
    whooing.fail("webhook", (200, f"no hook at {SECTIONS[0]['webhook_token']}".encode()))
    drop(macmini, "july")
    assert (
        "did not say done (HTTP 200: no hook at <secret>)" in process(macmini, code=1)[0]["reason"]
    )
    drop(macmini, "again")
    assert statuses(macmini, code=1) == ["journal_failed", "aligned"]
    assert retry(macmini, "again") == ["journaled", "aligned"]
    assert whooing.booked() == [LOSS, GAIN]


def test_the_built_in_ledgers_commands_do_not_pretend_to_reach_whooing(macmini, whooing):
    assert "yours is Whooing" in macmini.fails("ledger", "open", MINE, 1)
    assert "yours is Whooing" in macmini.fails("ledger", "export")


@pytest.mark.parametrize("answer", [(404, b"<html>Not Found</html>"), coded(404)])
def test_a_route_that_is_gone_is_named(macmini, whooing, answer):
    whooing.fail(ASSETS, answer)
    assert f"Whooing no longer has the route {ASSETS}" in macmini.fails("ledger", "show")


def test_the_past_is_left_to_a_person_who_is_told_which_entries_to_make(macmini, whooing):
    for day, total in (("2025-08-01", 3_000_000), ("2025-09-01", 33_000_000)):
        drop(macmini, day, payload(day, self=total))
        macmini.ok("settle", "--as-of", day, "--no-send")
    assert [tuple(month.values()) for month in macmini.rows("ledger", "history", "--json")] == [
        ("2025-08", 12_000_000, 39_000_000, -27_000_000),
        ("2025-09", 42_000_000, 0, 30_000_000),
    ]
    drop(macmini, "fix", payload("2025-08-01", self=31_000_000))
    done = macmini.run("settle", "--as-of", "2025-08-01", "--json")
    assert (done.returncode, len(whooing.booked())) == (1, 2)
    assert f"on 2025-08-01, debit {MINE} and credit 주식평가수익 28,000,000원" in done.stderr
    assert f"on 2025-09-01, debit 주식평가손실 and credit {MINE} 28,000,000원" in done.stderr
    settled = json.loads(done.stdout)
    assert f"직접 입력하세요: 2025-08-01 차변 {MINE}, 대변 주식평가수익" in settled["report"]

    for entry in settled["files"][0]["owners"]["self"]["by_hand"]:
        whooing.enter_by_hand(*(entry[key] for key in ("day", "debit", "credit", "amount")))
    assert retry(macmini, "fix") == ["aligned"]
    assert macmini.one("ledger", "show", "--json")[MINE] == 33_000_000


def test_the_report_gives_whooings_refusal_in_korean(macmini, whooing):
    whooing.fail("entries", coded(402))
    drop(macmini, "july")
    report = macmini.ok("settle", "--as-of", "2025-07-01", "--no-send")
    assert "기록 실패 +1,050,000원 (잔고 31,050,000원) 후잉의 오늘 호출 한도" in report
