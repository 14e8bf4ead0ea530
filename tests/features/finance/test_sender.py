import json
import unicodedata
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relay.errors import RelayError
from relay.features.finance.jobs import scheduled_balance, sends_balance_here
from relay.features.finance.money import parse_won, signed
from relay.protocol.times import DAY
from tests.clock import frozen
from tests.features.finance.samples import OWNERS, assets, names, process
from tests.features.inbox.samples import age

HEAD = "계좌,소유자,예수금,평가액,총자산,종목수\n"
CSV = (
    HEAD
    + '일반,self,"50,000원","30,000,000원","30,050,000원",7\n가족_ISA,,20000,9000000,9020000,2\n'
)
ACCOUNTS = [
    {"label": "일반", "deposit": 50_000, "eval_amount": 30_000_000, "position_count": 7},
    {"label": "가족_ISA", "deposit": 20_000, "eval_amount": 9_000_000, "position_count": 2},
]
PAYLOAD = {
    "as_of": "2025-07-01",
    "owner_scope": "self_and_partner",
    "accounts": [
        ACCOUNTS[0] | {"owner": "self", "account_no": "", "total": 30_050_000},
        ACCOUNTS[1] | {"owner": "partner", "account_no": "", "total": 9_020_000},
    ],
    "by_owner": {
        "self": {"deposit": 50_000, "eval_amount": 30_000_000, "total": 30_050_000},
        "partner": {"deposit": 20_000, "eval_amount": 9_000_000, "total": 9_020_000},
    },
    "totals": {"deposit": 70_000, "eval_amount": 39_000_000, "total": 39_070_000},
}
PREFIXES = '[balance.label_prefixes]\n"가족_" = "partner"\n'
SEND = ("balance", "send", "--as-of", "2025-07-01")


@pytest.fixture
def stock(budget):
    budget.configure(
        f'[balance]\nfile = "~/accounts.csv"\nrates = {{ USD = 1380 }}\n{PREFIXES}{OWNERS}'
    )
    return budget


def save(machine, content):
    path = machine.home / "accounts.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.replace("\n", "\r\n").encode("cp949"),
        CSV.replace("\n", "\r").encode("utf-8-sig"),
        CSV.replace('","', '"\t"')
        .replace(",", "\t")
        .replace("\t000", ",000")
        .replace("\t050", ",050")
        .encode("utf-16"),
        unicodedata.normalize("NFD", CSV),
        f"[7월] 잔고 현황,,,,,\n(단위: 원)\n\n{CSV}"
        '합 계,,"70,000","39,000,000","39,070,000",9\n\n7/1 현재\n',
        CSV.replace(HEAD, f"{HEAD},,(원),(원),(원),개\n전체,,70000,39000000,39070000,9\n"),
        CSV.replace("7\n", "7\n합계,,50000,30000000,,\n") + ",합계,20000,9000000,,\n조회일 7/1",
        CSV.replace("self", "Self").replace("일반", "일반\0").replace(",20000", ",2.0000E+04"),
        CSV.replace(",7\n", ",7E+00\n"),
        json.dumps([*ACCOUNTS, {"label": "Total", "deposit": 70_000, "eval_amount": 39_000_000}]),
        f"{CSV}소계,,20000,9000000,9020000,2\n,,,,,\n※ 참고용\n",
        "sep=;\n계좌명 ; 평가 금액(원);비고;예수금;종목수\n"
        "일반;₩30,000,000;a;\\50,000;7개\n가족_ISA;9 000 000;;20000.00;2\n",
        "Label,Deposit,Total,Position Count\n일반,50000,30050000,7\n가족_ISA,20000,9020000,2",
        json.dumps(ACCOUNTS),
        json.dumps({"accounts": ACCOUNTS}, ensure_ascii=False)
        .replace("50000", '"50,000원"')
        .encode("cp949"),
    ],
    ids=range(16),
)
def test_a_file_reads_the_same_however_it_was_saved(stock, content):
    save(stock, content)
    assert stock.one(*SEND, "--dry-run") == PAYLOAD
    assert names(stock, "incoming") == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no row of headings"),
        (HEAD, "no accounts"),
        (b"PK\x03\x04", "save it as CSV"),
        (b"\n" * 1_100_000, "over 1 MiB"),
        ("계좌,예수금,평가액\n일반,50,000,30,000,000\n", "line 2 has more cells"),
        ("계좌,예수금,평가액,비고,메모\n일반,50,000,30000000\n", "line 2: 50,000 may be one"),
        ("계좌,예수금,평가액,비고,메모\n일반,0,30,500,250\n", "line 2: 30,500 may be one"),
        (CSV + "모두,,70000,39000000,,\n", "모두 equals all the other accounts"),
        (CSV.replace(HEAD, f"{HEAD}합계,,70000,49000000,,\n"), "An account may be missing"),
        (CSV.replace(HEAD, f"{HEAD},,천원,천원,천원,\n"), "line 2"),
        ("계좌,예수금,평가액\n일반,50000,\n", "has no eval_amount"),
        ("계좌,예수금,평가액\n일반,50000\n", "has no eval_amount"),
        ("계좌,현금,평가액\n일반,50000,1\n", "has no deposit"),
        ("계좌,예수금,평가액\n일반,0,3.1E+07\n", "dropped digits"),
        ("계좌,예수금,평가액\n일반,0,#N/A\n", "line 2, eval_amount: '#N/A'"),
        ("계좌,예수금,평가액\n,1,2\n", "no label"),
        ('계좌,예수금,평가액\n"일반,1,2\n연금,3,4\n', "never closed"),
        ("계좌,예수금,평가액,평가금액\n일반,1,2,3\n", "two columns"),
        ("계좌,예수금,평가액\n일반,1,2\n일반,1,2\n", "there twice"),
        ("계좌,통화,예수금,평가액\n일반,원,1,2\n일반,USD,0,\n", "line 3: 일반 has no eval_amount"),
        ("단위: 천원\n" + CSV, "counts in 천원"),
        (CSV.replace("9020000", "9020001"), "the total says 9,020,001"),
        (CSV + "합계,,70000,49000000,,\n", "An account may be missing"),
        (CSV.replace("self", "본인"), "'본인' is not in [ledger.owners]"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_a_file_that_could_be_misread_is_refused(stock, content, cause):
    save(stock, content)
    assert cause in stock.fails(*SEND)
    assert names(stock, "incoming") == []


def test_an_account_that_happens_to_equal_the_others_is_sent_with_force(stock):
    save(stock, "계좌,예수금,평가액\n가,0,5000\n나,0,5000\n다,0,10000\n")
    assert "--force" in stock.fails(*SEND)
    assert stock.one(*SEND, "--dry-run", "--force")["totals"]["total"] == 20_000


def test_a_warning_of_the_scheduled_run_reaches_the_owner(stock, telegram):
    save(stock, "계좌,예수금,평가액\n일반,,5\n")
    scheduled_balance(stock.rt, date(2025, 7, 1))
    [alert] = telegram.lines("macmini")
    assert "the deposit is blank" in alert


def test_a_blank_deposit_counts_as_zero_with_a_warning(stock):
    save(stock, "계좌,예수금,평가액,종목수\n일반,,5,1\nCMA,7,,0\n연금,-,3,1\n")
    done = stock.run(*SEND, "--dry-run")
    assert json.loads(done.stdout)["totals"] == {"deposit": 7, "eval_amount": 8, "total": 15}
    assert "line 2: the deposit is blank" in done.stderr


@given(st.integers(-(10**14), 10**14))
def test_an_amount_reads_back_as_it_was_written(amount):
    assert parse_won(signed(amount)) == parse_won(str(amount)) == parse_won(f"{amount}.0") == amount


@pytest.mark.parametrize(
    "text", ["1.234", "1.000", "12,34", "1,2345", "1.5", "3만", "$5", "--5", "원"]
)
def test_an_amount_with_two_readings_or_none_is_refused(text):
    with pytest.raises(RelayError, match="not an amount"):
        parse_won(text)


def test_a_command_is_a_source_and_its_failure_sends_nothing(budget):
    script = 'test "$BALANCE_AS_OF" = 2025-07-01 && cat accounts.csv'
    budget.configure(f"[balance]\ncommand = ['sh', '-c', '{script}']\n{PREFIXES}{OWNERS}")
    assert "balance.command exited 1: cat" in budget.fails(*SEND)
    save(budget, json.dumps(ACCOUNTS))
    sent = budget.ok(*SEND)
    assert [result["message_id"] for result in process(budget)] == [sent]
    assert assets(budget) == (30_050_000, 9_020_000)


def test_a_missing_account_needs_force(stock):
    save(stock, CSV)
    stock.ok(*SEND)
    (stock.home / "less.csv").write_text(CSV.rpartition("가족")[0])
    assert "가족_ISA (partner)" in stock.fails(*SEND, "--file", "less.csv")
    stock.ok(*SEND, "--file", "less.csv", "--force")
    stock.ok(*SEND, "--file", "less.csv")
    assert len(names(stock, "incoming")) == 3


def test_an_account_is_known_by_its_number_or_its_label(stock):
    head = "계좌,계좌번호,총자산\n"
    save(stock, f"{head}일반,01-1,5\n일반,01-2,5\n연금,003,5\n")
    stock.ok(*SEND)
    save(stock, f"{head}위탁,01-1,5\n일반,01-2,5\n연금,3,5\n")
    stock.ok(*SEND, "--dry-run")
    save(stock, f"{head}일반,01-2,5\n연금,003,5\n")
    assert "일반 (self)" in stock.fails(*SEND)


def test_the_default_day_is_the_latest_that_a_balance_may_have(stock):
    save(stock, CSV)
    with frozen("2025-07-19T03:00:00Z"):
        done = stock.run("balance", "send", "--dry-run")
    assert json.loads(done.stdout)["as_of"] == "2025-07-10"
    assert "as of 2025-07-10" in done.stderr


def test_the_scheduled_run_refuses_a_stale_file_and_sends_once(stock):
    age(path := save(stock, CSV), 7 * DAY)
    with pytest.raises(RelayError, match="has not changed for 7d"):
        scheduled_balance(stock.rt, date(2025, 7, 1))
    age(path, 7 * DAY - 600)
    assert "39,070,000원" in scheduled_balance(stock.rt, date(2025, 7, 1))
    assert "already" in scheduled_balance(stock.rt, date(2025, 7, 1))
    assert len(names(stock, "incoming")) == 1


@pytest.mark.parametrize(
    ("toml", "expected"),
    [
        ("", False),
        ('[balance]\nfile = "a.csv"', True),
        ('[balance]\ncommand = ["a"]\n[agents]\nstock = "macmini"', True),
        ('[balance]\nfile = "a.csv"\n[agents]\nstock = "macbook"', False),
    ],
)
def test_the_balance_is_sent_where_stock_lives(macmini, toml, expected):
    macmini.configure(toml)
    assert sends_balance_here(macmini.rt.settings) is expected


def test_forcing_out_an_owners_last_account_says_that_the_asset_stays(stock):
    save(stock, CSV)
    stock.ok(*SEND)
    process(stock)
    save(stock, CSV.rpartition("가족")[0])
    assert "partner has no account now" in stock.run(*SEND, "--force").stderr
    process(stock)
    assert assets(stock) == (30_050_000, 9_020_000)
    save(stock, CSV.rpartition("가족")[0] + "가족_ISA,,0,0,0,0\n")
    assert stock.run(*SEND).stderr == "self: 30,050,000원\npartner: 0원\n"
    process(stock)
    assert assets(stock) == (30_050_000, 0)
