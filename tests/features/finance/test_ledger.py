"""The built-in ledger: money that moves, the past put right, and the export."""

import csv
import shutil
import subprocess

import pytest

from tests.features.finance.samples import MINE, drop, held, history, payload, process, settle
from tests.release.conftest import release  # noqa: F401 (a fixture)
from tests.release.released import FIRST_RELEASE

MOVE = ("ledger", "move", "20,000,000", "--from", "은행", "--to", MINE, "--date", "2025-06-15")


@pytest.fixture
def books(budget):
    budget.ok("ledger", "open", "은행", 50_000_000, "--date", "2025-01-01")
    return budget


def entries(machine, *options):
    return machine.rows("ledger", "entries", "--json", *options)


def test_money_that_moves_is_no_gain(books):
    books.ok("ledger", "open", "대출", 5_000_000, "--liability", "--date", "2025-01-01")
    books.ok("settle", "--as-of", "2025-06-01", "--no-send")
    books.ok(*MOVE)
    june = ("--date", "2025-06-25")
    books.ok("ledger", "income", "은행", 3_000_000, *june, "--memo", "월급")
    books.ok("ledger", "expense", "은행", 700_000, *june)
    books.ok("ledger", "move", 1_000_000, "--from", "은행", "--to", "대출", *june)
    report = settle(books, "2025-07-01", 49_000_000)
    assert "평가손익: -1,000,000원, 그 밖의 입출금: +2,300,000원" in report
    assert "부채: 4,000,000원" in report
    assert history(books) == {
        "2025-01": (84_000_000, 84_000_000, 0),
        "2025-06": (86_300_000, 2_300_000, 0),
        "2025-07": (85_300_000, 0, -1_000_000),
    }
    assert "수입 월급" in books.ok("ledger", "entries", "--account", "은행")
    assert "-1,000,000원" in books.ok("ledger", "history")


def test_a_transfer_that_is_entered_late_or_voided_moves_only_the_gain(books):
    drop(books, "july", payload("2025-07-01", self=49_000_000))
    drop(books, "august", payload("2025-08-01", self=50_000_000))
    process(books)
    moved = books.run(*MOVE, "--json")
    assert "settled for 2025-07-01 stands" in moved.stderr
    assert [held(books, day) for day in ("2025-07-01", "2025-08-01")] == [49_000_000, 50_000_000]
    assert [gain for _, _, gain in history(books).values()] == [0, 0, -1_000_000, 1_000_000]
    assert "반영됨 -1,000,000원" in books.ok("settle", "--as-of", "2025-07-01", "--dry-run")

    before = entries(books)
    transfer, offset = (
        next(e["id"] for e in before if e["kind"] == k) for k in ("transfer", "offset")
    )
    assert "keeps the balance" in books.fails("ledger", "void", offset)
    void = books.one("ledger", "void", transfer, "--json")
    assert f"voided already, by {void['id']}" in books.fails("ledger", "void", transfer)
    assert f"the void of {transfer}" in books.fails("ledger", "void", void["id"])
    assert (held(books, "2025-07-01"), held(books, "2025-07-01", "은행")) == (
        49_000_000,
        50_000_000,
    )
    assert history(books)["2025-07"][2] == 19_000_000
    assert len(entries(books)) == len(before) + 2


def test_an_earlier_month_is_corrected_and_the_later_one_stands(books):
    settle(books, "2025-08-01", 3_100_000)
    settle(books, "2025-09-01", 33_000_000)
    rehearsed = settle(books, "2025-08-01", 31_000_000, "--dry-run")
    september = books.ok("settle", "--as-of", "2025-09-01", "--dry-run")
    august = books.ok("settle", "--as-of", "2025-08-01", "--no-send")
    assert august.startswith(rehearsed)
    assert "반영됨 +1,000,000원 (잔고 31,000,000원) 정정한 차액은 2025-09-01에 상쇄" in august
    assert [held(books, day) for day in ("2025-08-01", "2025-09-01")] == [31_000_000, 33_000_000]
    for report in (september, books.ok("settle", "--as-of", "2025-09-01", "--no-send")):
        assert "2025-08-01 대비 +2,000,000원" in report
        assert "반영됨 +2,000,000원 (잔고 33,000,000원)" in report


def test_the_thresholds_judge_a_correction_and_never_its_offset(books):
    drop(books, "september", payload("2025-09-01", self=33_000_000))
    process(books)
    books.ok("ledger", "income", MINE, 5, "--date", "2025-07-07")
    books.ok("ledger", "income", MINE, 500_000_000, "--date", "2025-08-07")
    assert held(books, "2025-09-01") == 33_000_000
    drop(books, "wild", payload("2025-08-01", self=900_000_000))
    error = books.fails("settle", "--as-of", "2025-08-01", "--no-send")
    assert "rejected +869,999,995원" in error
    assert "a correction of an earlier day was not applied" in error


def test_a_correction_under_an_id_that_was_used_is_not_passed_over_in_silence(books):
    settle(books, "2025-08-01", 3_100_000)
    drop(books, "2025-08-01-3100000", payload("2025-08-01", self=31_000_000))
    assert "handled before" in books.run("settle", "--as-of", "2025-08-01", "--no-send").stderr


def test_voiding_a_gain_takes_back_that_days_balance_and_keeps_the_next(books):
    drop(books, "july", payload("2025-07-01", self=90_000_000))
    drop(books, "august", payload("2025-08-01", self=31_000_000))
    process(books)
    books.ok("ledger", "void", entries(books, "--since", "2025-07-01")[0]["id"])
    assert [held(books, day) for day in ("2025-07-01", "2025-08-01")] == [30_000_000, 31_000_000]
    assert "취소됨 0원" in books.ok("settle", "--as-of", "2025-07-01", "--no-send")


def test_a_bad_amount_account_or_date_is_refused_by_name_and_books_nothing(books):
    before = entries(books)
    for arguments, cause in [
        (("income", "은행", "0"), "amount"),
        (("income", "은행", "-5000"), "amount"),
        (("income", "은행", "10.5"), "'10.5' is not an amount"),
        (("income", "은행", "$5"), "'$5' is not an amount"),
        (("income", "은행", "9" * 15), "amount"),
        (("expense", "은헹", "5"), "'은헹'"),
        (("expense", "기초잔액", "5"), "no asset or debt is named '기초잔액'"),
        (
            ("expense", "은행", "5", "--date", "2024-12-31"),
            "opened on 2025-01-01, after 2024-12-31",
        ),
        (("expense", "은행", "5", "--date", "2999-01-01"), "2999-01-01 has not come"),
        (("open", "금고", "5", "--date", "0025-01-01"), "0025-01-01 is before 1900"),
        (("open", "주식평가수익", "5"), "in use"),
        (("move", "5", "--from", "은행", "--to", "은행"), "both 은행"),
        (("move", "5", "--from", "은행", "--to", "증권(본인"), f"Did you mean {MINE}?"),
        (("void", "99"), "no entry 99"),
        (("entries", "--account", "금고"), "'금고'"),
    ]:
        assert cause in books.fails("ledger", *arguments)
    assert "2025-02-30" in books.fails(
        "ledger", "income", "은행", 5, "--date", "2025-02-30", code=2
    )
    assert entries(books) == before
    assert "is at -1원" in books.run("ledger", "expense", "은행", 50_000_001).stderr


@pytest.mark.skipif(not shutil.which("hledger"), reason="needs hledger")
def test_hledger_reads_the_journal_and_finds_the_same_balances(books):
    odd = {"a  b": "a%20 b", "a b": "a b", "은행:적금": "은행:적금", "(c); d\te": "(c)%3B d%09e"}
    for amount, name in enumerate(odd, 1):
        books.ok("ledger", "open", name, amount * 1_000, "--date", "2025-01-01")
    books.ok("ledger", "open", "대출", 5_000_000, "--liability", "--date", "2025-01-01")
    drop(books, "july")
    process(books)
    books.ok(*MOVE, "--memo", "x ; date:1999-01-01\n    assets:은행  5 KRW")
    books.ok("ledger", "void", books.one("ledger", "expense", "대출", 7, "--json")["id"])
    books.ok("ledger", "income", "은행", 1_234, "--date", "2025-07-02")
    journal = books.ok("ledger", "export", "--format", "hledger") + "\n"

    def hledger(*arguments):
        output = subprocess.check_output(
            [shutil.which("hledger"), "--strict", "-f", "-", *arguments, "--flat", "-O", "csv"],
            input=journal.encode(),
            env={"HOME": str(books.home), "LC_ALL": "C.UTF-8"},
        )
        rows = (row for row in csv.reader(output.decode().splitlines()) if ":" in row[0][:-1])
        return {
            name.partition(":")[2]: int(n.removesuffix("KRW").replace(",", "")) for name, n in rows
        }

    for day, end in (("2025-06-30", "2025-07-01"), ("2999-01-01", "2999-01-02")):
        shown = books.one("ledger", "show", "--json", "--date", day)
        ours = {odd.get(name, name): amount for name, amount in shown.items() if amount}
        sheet = hledger("bs", "--end", end)
        assert sheet.keys() == {*odd.values(), "은행", "대출", MINE, "증권(가족)"}
        assert sheet.items() <= ours.items()
        assert hledger("bse", "--end", end) | hledger("is", "--end", end) == ours


def test_a_released_ledger_opens_unchanged_and_can_be_corrected(release, wsl):  # noqa: F811
    released = release("wsl", FIRST_RELEASE)
    released.ok("ledger", "open", "증권", 22_000_000, "--date", "2025-06-01")
    for day, total in (("2025-08-01", 2_250_000), ("2025-09-01", 23_000_000)):
        (released.home / "a.csv").write_text(f"계좌,총자산\n일반,{total}\n")
        released.ok("balance", "send", "--file", "a.csv", "--as-of", day)
        released.ok("settle", "--as-of", day, "--no-send")
    shutil.copytree(released.paths.state, wsl.paths.state, dirs_exist_ok=True)
    for command in (("show", "--json"), ("export",)):
        assert wsl.ok("ledger", *command) == released.ok("ledger", *command)
    assert wsl.rt.db.all("PRAGMA foreign_key_check") == []
    settle(wsl, "2025-08-01", 22_500_000)
    assert history(wsl) == {
        "2025-06": (22_000_000, 22_000_000, 0),
        "2025-08": (22_500_000, 0, 500_000),
        "2025-09": (23_000_000, 0, 500_000),
    }
