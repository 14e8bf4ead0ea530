import csv
import json
import unicodedata

import pytest

from tests.clock import frozen
from tests.features.finance.samples import (
    MINE,
    OWNERS,
    THEIRS,
    assets,
    drop,
    names,
    payload,
    process,
    statuses,
    sums,
)


def exported(machine):
    return list(csv.DictReader(machine.ok("ledger", "export", "--no-bom").splitlines()))


@pytest.mark.parametrize(
    ("difference", "status"),
    [
        (0, "aligned"),
        (9_999, "aligned"),
        (-9_999, "aligned"),
        (10_000, "journaled"),
        (-10_000, "journaled"),
        (100_000_000, "journaled"),
        (-100_000_000, "journaled"),
        (100_000_001, "rejected"),
        (-100_000_001, "rejected"),
    ],
)
def test_each_boundary_with_nothing_set_up_but_the_asset(macmini, difference, status):
    macmini.ok("ledger", "open", "증권", "200,000,000원", "--date", "2025-07-01")
    drop(macmini, "july", payload(self=200_000_000 + difference))
    owner = process(macmini, code=int(status == "rejected"))[0]["owners"]["self"]
    assert (owner["status"], owner["difference"]) == (status, difference)
    sides = ("증권", "주식평가수익") if difference > 0 else ("주식평가손실", "증권")
    entries = [
        (row["date"], row["debit"], row["credit"], int(row["amount"])) for row in exported(macmini)
    ]
    assert entries[1:] == [("2025-07-01", *sides, abs(difference))] * (status == "journaled")


def test_thresholds_and_account_names_are_settings(budget):
    rules = 'aligned_under = 5\nrejected_over = 50\ngain_account = "이익"\nloss_account = "손해"\n'
    budget.configure(f"[ledger]\n{rules}{OWNERS}")
    drop(budget, "a", payload(self=30_000_005, partner=8_999_950))
    drop(budget, "b", payload("2025-07-10", self=30_000_056))
    assert statuses(budget, code=1) == ["journaled", "journaled", "rejected"]
    assert budget.one("ledger", "show", "--json").items() >= {"이익": 5, "손해": 50}.items()


def test_an_asset_that_is_missing_or_was_opened_later_is_skipped(macmini):
    macmini.configure(OWNERS)
    macmini.ok("ledger", "open", MINE, 30_000_000, "--date", "2025-07-02")
    drop(macmini, "july")
    assert statuses(macmini) == ["skipped", "skipped"]
    assert len(exported(macmini)) == 1


def test_version_1_belongs_to_self(budget):
    old = {
        "as_of": "2025-07-01",
        "owner_scope": "self_only",
        "accounts": [sums(7)],
        "totals": sums(7),
    }
    sent = budget.ok(
        "inbox", "send", "stock", "budget", "securities_balance", "-", stdin=json.dumps(old)
    )
    assert budget.one("inbox", "show", "budget", sent, "--json")["envelope"]["schema_version"] == 1
    process(budget)
    assert assets(budget) == (7, 9_000_000)


def test_a_rejection_lets_the_other_entry_stand_and_a_retry_finds_it_aligned(budget):
    drop(budget, "july", payload(self=29_000_000, partner=109_000_001))
    assert statuses(budget, code=1) == ["journaled", "rejected"]
    budget.set(RELAY_LEDGER__REJECTED_OVER=200_000_000)
    budget.ok("inbox", "retry", "budget", "july")
    assert statuses(budget) == ["aligned", "journaled"]
    assert assets(budget) == (29_000_000, 109_000_001)


def test_balances_apply_by_date_and_an_older_one_leaves_the_later_as_they_were(budget):
    drop(budget, "a", payload("2025-08-01", self=33_000_000), seconds=90)
    drop(budget, "b", payload("2025-07-01", self=31_000_000))
    rehearsed, real = process(budget, "--dry-run"), process(budget)
    assert rehearsed == real
    assert [(row["message_id"], row["owners"]["self"]["difference"]) for row in real] == [
        ("b", 1_000_000),
        ("a", 2_000_000),
    ]
    drop(budget, "c", payload("2025-07-20", self=1))
    assert statuses(budget) == ["journaled"]
    assert assets(budget)[0] == 33_000_000


def test_the_same_figures_under_a_new_id_book_nothing_and_a_correction_books_the_rest(budget):
    for seconds, name, total in (
        (90, "z", 31_000_000),
        (80, "y", 31_000_000),
        (70, "x", 30_500_000),
    ):
        drop(budget, name, payload(self=total), seconds=seconds)
    assert statuses(budget) == ["journaled", "aligned", "journaled"]
    assert assets(budget)[0] == 30_500_000


def test_a_day_ahead_is_counted_in_the_settings_time_zone(budget):
    drop(budget, "july")
    with frozen("2025-06-29T14:59:00Z"):
        assert "ahead" in process(budget, "--dry-run", code=1)[0]["reason"]
    with frozen("2025-06-29T15:00:00Z"):
        assert process(budget)[0]["outcome"] == "processed"
    assert names(budget, "processed") == ["july.json"]


def test_two_owners_cannot_share_an_asset(macmini):
    macmini.configure(OWNERS.replace(THEIRS, MINE))
    assert "each owner needs an asset account" in macmini.fails("ledger", "show")


def test_an_asset_is_opened_once_and_can_be_corrected_until_it_is_used(budget):
    again = (
        "ledger",
        "open",
        unicodedata.normalize("NFD", MINE),
        31_000_000,
        "--date",
        "2025-01-01",
    )
    assert "--replace" in budget.fails(*again)
    budget.ok(*again, "--replace")
    assert budget.one("ledger", "show", "--json")["기초잔액"] == 40_000_000
    drop(budget, "july")
    process(budget)
    assert "in use" in budget.fails(*again, "--replace")
    assert budget.one("ledger", "show", "--json", "--date", "2025-06-30")[MINE] == 31_000_000


def test_exported_text_stays_text_in_a_spreadsheet(macmini):
    for name in ("=1+1", "@a", "-b", "007", 'a,"b";=c', "증권"):
        macmini.ok("ledger", "open", "--", name, 1)
    debits = [row["debit"] for row in exported(macmini)]
    assert debits == ["'=1+1", "'@a", "'-b", "'007", 'a,"b";\'=c', "증권"]
    assert macmini.ok("ledger", "export").startswith("\ufeffid,")
