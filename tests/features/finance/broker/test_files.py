"""Files shaped like brokers' exports. A ` / ` ends a line."""

import io
import json
import zipfile
from datetime import date
from decimal import Decimal

import openpyxl
import pytest
import xlwt
from hypothesis import given
from hypothesis import strategies as st

from relay.errors import RelayError
from relay.features.finance.broker.accounts import accounts_of
from relay.features.finance.broker.files import rows_in
from relay.features.finance.broker.grids import cell_text
from relay.features.finance.broker.rows import Reading
from relay.features.finance.jobs import scheduled_balance
from relay.features.finance.money import parse_money
from tests.features.finance.samples import OWNERS

HEAD = "계좌명,예수금,평가금액"
LIST = "계좌번호,종목명,보유수량,평가금액"
RATES = {"USD": 1000, "JPY": 9.5}
SEND = ("balance", "send", "--as-of", "2025-07-01")


def read(content, rates=RATES, **columns):
    """Return each owner's total, and the warnings."""
    data = content if isinstance(content, bytes) else content.replace(" / ", "\n").encode()
    warnings, totals = [], {}
    reading = Reading(columns, rates, warnings.append)
    rows = rows_in(data, "it", reading)
    for account in accounts_of(rows, {"가족_": "partner"}, ["self", "partner"], reading):
        assert account["total"] == account["deposit"] + account["eval_amount"]
        totals[account["owner"]] = totals.get(account["owner"], 0) + account["total"]
    return totals, warnings


@pytest.mark.parametrize(
    ("content", "total"),
    [
        (
            "계좌명,예수금,외화예수금(원화환산),평가금액,해외주식평가금액"
            " / 일반,1000,2000,3000,4000",
            10000,
        ),
        ("계좌명,예수금,D+2예수금,평가금액,추정예탁자산 / 일반,2000,50,11950,12000", 12000),
        ("계좌명,예수금,D+2예수금,평가금액 / 일반,2000,-50,11950", 11900),
        ("계좌명,예수금,D+2예수금,평가금액,총자산 / 일반,2000,50,11950,13950", 13950),
        (f"{HEAD},신용융자금,순자산 / 일반,100,9000,3000,6100", 6100),
        (f"{HEAD},신용융자금,총자산 / 일반,100,9000,3000,9100", 6100),
        (f"{HEAD},대출금 / 일반,100,9000,-3000", 6100),
        (f"{HEAD},CMA/RP,총자산 / 일반,100,9000,300,9400", 9400),
        ("계좌명,예수금(D+2),총평가금액,총매입금액 / 일반,100,9000,8000", 9100),
        (f"{HEAD},총평가금액,평가손익,수익률(%),출금가능금액 / 일반,100,9000,9100,-5,1.5,70", 9100),
        ("계좌명,예수금총금액,유가평가금액,총평가금액 / 일반,1000,9000,10000", 10000),
        ("계좌명,예수금총금액,총평가금액 / 일반,100,1000", 1000),
        ("계좌명,예수금총금액,가수도정산금액,총평가금액 / 일반,700,-50,1000", 1000),
        ("계좌명,예수금,총평가금액 / 일반,100,1000", 1100),
        ("계좌명,예수금,총평가금액,총자산 / 일반,100,1000,1000", 1000),
        ("계좌명,예수금총금액,총평가금액,총자산 / 일반,100,1000,1100", 1100),
        ("계좌명,예수금,총평가금액,대출금,순자산 / 일반,100,1000,300,700", 700),
        ("계좌명,예수금,펀드,총평가금액 / 일반,1000,9000,10000", 10000),
        ("계좌명,예수금,총평가금액,총매입금액,평가손익 / 일반,100,1000,950,-50", 1000),
        ("계좌명,예수금,총평가금액,매입금액,평가손익 / 일반,100,1000,800,98", 1000),
        ("계좌명,예수금총금액,총평가금액,매입금액,평가손익 / 일반,100,1000,1000,0", 1100),
        (
            "계좌명,예수금총금액,익일정산금액,가수도정산금액,CMA평가금액,금일매수금액,금일매도금액,"
            "금일제비용금액,총대출금액,유가평가금액,총평가금액,순자산금액,매입금액합계금액,"
            "평가금액합계금액,평가손익합계금액,전일총자산평가금액,자산증감액"
            " / 일반,5000,5000,1000,0,4500,1510,10,2000,9000,10000,8000,8500,9000,500,7900,100",
            8000,
        ),
        (f"{HEAD},상품명,단위 / 일반,1000,5000,CMA,주 / 연금,1,2,연금저축,주", 6003),
        (f"{LIST},예수금 / 1,CMA,,7000,900 / 1,나,2,2100,", 10000),
        (f"{HEAD},기타,비고 / 일반,1,2,0,장기", 3),
        (f"CMA,4 / {HEAD},CMA / 일반,1,2,4", 7),
        (f"{HEAD},수익증권 / 일반,100,9000,5000", 14100),
        (f"{HEAD} / 일반,0.4,9000.4 / 연금,0,10.5", 9012),
        (f"{HEAD},평가금액(원화환산),통화 / 해외,0,5,7000,USD", 7000),
        ("계좌명,예수금,외화평가금액,평가금액(원화환산) / 해외,1000,5,7000", 8000),
        (f"환율: 1 USD = 1380원 / {HEAD} / 일반,100,9000 / ※ 달러 자산은 원화로 환산", 9100),
        (f"{LIST} / 12-3,가,1,7000 / 12-3,나,2,2100 / 12-3,예수금,,900", 10000),
        (f"{LIST} / 1,가,1,70 / 1,나,1,70 / 1,예수금,,9 / 1,순자산,,149", 149),
        (f"{LIST} / 12-3,가,1,7000 / ,나,2,2100 / ,현금,,900 / ,합계,,10000", 10000),
        (f"{LIST} / 1,가,1,7000 / 1,예수금,,9 / 1,소계,,7009 / 2,예수금,,90 / 합계,,,7000", 7099),
        (f"{LIST} / 12-3,가,1,7000 / 12-3,예수금,,900 / 12-3,신용융자금,,2000", 5900),
        (f"{LIST},예수금 / 1,가,1,7000,900 / 1,나,2,2100,900 / 합계,,,9100,900", 10000),
        (f"{HEAD} / 일반,1,2 / {HEAD} / 연금,3,4 / 합계,4,6", 10),
        (f"{HEAD} / 일반,1,2 /  / 연금 / 계좌,순자산 / IRP,70", 73),
    ],
)
def test_a_table_gives_the_right_total_with_no_warning(content, total):
    assert read(content, rates={}) == ({"self": total}, [])


@pytest.mark.parametrize(
    ("content", "total"),
    [
        ("계좌명,통화,예수금,평가금액 / 해외,USD,120.00,25000.00", 25_120_000),
        ("계좌명,구분,예수금,평가금액 / 해외,달러,1,2", 3000),
        ("계좌명,통화,예수금,평가금액 / 일반,원,1,2 / 일반,usd,1,2 / 합계,,1381,2762", 3003),
        ("계좌명,예수금(USD),평가금액($) / 해외,1.25,2", 3250),
        (f"{HEAD},예수금(USD) / 일반,1,2,3", 3003),
        (f"{HEAD},외화예수금(USD) / 일반,1,2,3", 3003),
        (f"{HEAD} / ,(USD),(USD) / 해외,1,2", 3000),
        (f"해외주식 잔고 (단위: 달러) / {HEAD} / 해외,1,2", 3000),
        (f"{HEAD} / 해외,1,2 / ※ 단위: USD", 3000),
        (f"환율 1380 단위: USD / {HEAD} / 해외,1,2", 3000),
        (f"해외주식(USD) 환율 1380원 / {HEAD} / 해외,1,2", 3000),
        (f"{HEAD} / 일반,1,2 / 해외 (USD) / {HEAD} / 해외,1,2", 3003),
        (f'{HEAD} / 해외,$1,"2,000.50 USD" / 일본,0,¥100', 2_002_450),
        (f"{LIST},통화 / 1,가,1,7,USD / 1,예수금,,1,USD / 1,예수금,,900,KRW", 8900),
        ('[{"label": "a", "currency": "USD", "deposit": 1.234, "eval_amount": 2}]', 3234),
        ('[{"label": "a", "deposit_usd": 1, "evalAmountUsd": 2}]', 3000),
        ('{"currency": "USD", "accounts": [{"label": "a", "total": 3}]}', 3000),
    ],
)
def test_dollars_are_refused_or_converted(content, total):
    with pytest.raises(RelayError, match="--rate USD="):
        read(content, rates={})
    assert read(content) == ({"self": total}, [])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"{LIST} / 12-3,가,1,7000 / 12-3,나,2,2100", "12-3 has no deposit"),
        (f"{LIST} / 12-3,가,1, / 12-3,예수금,,900", "가 has no eval_amount"),
        (f"{LIST} / 1,가,1,7000 / 1,예수금,,900 / 1,합계,,9000", "given as 9,000"),
        (f"{LIST} / 1,가,1,7000 / 1,외화예수금,,9 / 1,예수금,,9", "may be in 외화 or in won"),
        (f"{LIST},예수금 / 1,가,1,7000,900 / 1,나,2,2100,800", "disagree on its deposit"),
        (f"{LIST},예수금 / 1,가,1,7000,900 / 1,예수금,,900,", "both in a column and in a row"),
        (f"소유자,{HEAD} / partner,일반,1,2 / ,연금,3,4", "연금 is blank, which is ambiguous"),
        (f"외화증권 잔고 / {HEAD} / 일반,1,2", "given as 외화"),
        (f"{LIST} / 1,가,1,70 / 1,예수금,,9 / 1,모두,,79", "모두 equals the other rows"),
        (f"{HEAD},외화예수금 / 일반,1,2,3", "given as 외화"),
        (f"{HEAD},평가금액(USD) / 일반,1,2,3", "two columns mean eval_amount"),
        (f"{HEAD},기타(EUR) / 일반,1,2,3", "has an amount in EUR"),
        (f"{HEAD},통화 / 일반,1,2,조개", "given as 조개"),
        ("계좌명,예수금총금액,총평가금액 / 일반,100,90", "is less than it"),
        (f"{HEAD},총평가금액 / 일반,1,2,9", "their total says 9"),
        (f"단위: 원, USD / {HEAD} / 일반,1,2", "given as KRW or USD"),
        (f"{HEAD} / 일반,1,2 / ※ 이하 USD / 해외,1,2", "given as KRW or USD"),
        (f"(단위: 천달러) / {HEAD} / 일반,1,2", "counts in 천달러"),
        (f"{HEAD} / 일반,1원2,2", "not an amount"),
        (f"{HEAD} / 일반,1,2 / 계좌,순자산 / 일반,3", "일반 is there twice"),
        ("잔고 / 통장,현금,주식 / 일반,1,2", "It has: 통장, 현금, 주식"),
        (b"\xd0\xcf\x11\xe0 damaged", "cannot be read as a workbook"),
        ('<table><tr><td colspan="999999">a</table>', "over 200,000 cells"),
    ],
)
def test_what_could_be_misread_is_refused(content, cause):
    with pytest.raises(RelayError) as refusal:
        read(content)
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "total", "warning"),
    [
        (f"{HEAD},기타,총자산 / 일반,1,2,5000,3 / 연금,1,2,70,3", 6, "the column 기타"),
        (f"{HEAD},기타,총평가금액 / 일반,1,2,5000,3", 3, "the column 기타"),
        ('[{"label": "a", "total": 3, "fx": {"usd": 9}}]', 3, "the column fx"),
        ("label,total,corporate_bonds / a,3,9", 3, "the column corporate_bonds"),
        (f"{HEAD},순자산 / 일반,1,2,7000", 7000, "The total counts"),
        (f"CMA,5000 / {HEAD},총자산 / 일반,1,2,3", 3, "CMA is above the table"),
        (f"{HEAD} / 가족 ISA,1,2", 3, "does not start with '가족_'"),
        (f"예금주,{HEAD} / 갑,일반,1,2 / 을,연금,1,2", 6, "갑, 을 all count as self's"),
        (f"{HEAD} / 미국(USD),1,2", 3, "was read as won"),
        (f"{LIST} / 1,가,1,70 / 1,가,1,70 / 1,예수금,,0", 140, "counted twice"),
    ],
)
def test_what_is_doubtful_earns_one_warning(content, total, warning):
    totals, [warned] = read(content)
    assert totals == {"self": total}
    assert warning in warned


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (f"{HEAD},기타자산 / 일반,1,2,5000", "기타자산"),
        (f"{HEAD},기타자산,총평가금액 / 일반,1,2,5000,2", "기타자산"),
        (f"{HEAD}, / 일반,1,2,5000", "number 4"),
        (f"{LIST},이자 / 1,예수금,,1, / 1,가,1,2,5000 / 합계,,,3,5000", "이자"),
        ('[{"label": "a", "deposit": 1, "eval_amount": 2, "fx": {"usd": 9}}]', "fx"),
        (f"CMA,5000 / {HEAD} / 일반,1,2", "CMA"),
    ],
)
def test_with_no_total_an_amount_is_left_out_only_by_the_settings(content, name):
    with pytest.raises(RelayError, match=rf"{name}.*\[balance.columns\]"):
        read(content)
    assert read(content, **{name: "ignore"}) == ({"self": 3}, [])


def test_headings_are_mapped_by_the_settings():
    columns = {"통장": "label", "현 금": "deposit", "주식": "eval_amount", "CMA": "ignore"}
    assert read("통장,현금,주식,CMA / 일반,1,2,4", **columns) == ({"self": 3}, [])


TABLE = [
    ["잔고 현황"],
    ["소유자", "계좌명", "예수금", "평가금액"],
    ["partner", "일반", 1000, 2000.4],
    [None, "연금", None, 30_000],
    ["self", "해외", 1.234, "2,000원"],
]
# The title, an owner and a deposit: the first row, the last, the first column and the last.
MERGED = [(0, 0, 0, 3), (2, 3, 0, 0), (2, 3, 2, 2)]
DOLLARS = (4, 2)


def xlsx(**others):
    book = openpyxl.Workbook()
    for row in TABLE:
        book.active.append(row)
    for top, bottom, left, right in MERGED:
        book.active.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    book.active.cell(DOLLARS[0] + 1, DOLLARS[1] + 1).number_format = "[$$-409]#,##0.00"
    book.active["D3"].number_format = "_-[$₩-412]* #,##0_-;\\-[$₩-412]* #,##0_-"
    for name, rows in others.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def xls():
    book = xlwt.Workbook()
    sheet = book.add_sheet("잔고", cell_overwrite_ok=True)
    for row, values in enumerate(TABLE):
        for column, value in enumerate(values):
            shown = '"$"#,##0.00' if (row, column) == DOLLARS else "General"
            sheet.write(row, column, value, xlwt.easyxf(num_format_str=shown))
    for span in MERGED:
        sheet.merge(*span)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def html():
    return """<html><head><meta charset="euc-kr"><style>td {content: "$"}</style></head><body>
    <h1>잔고 현황</h1><table><tr><td><table>
    <tr><th rowspan=2>소유자<th rowspan=2>계좌명<th rowspan=2>예수금<th colspan=2>평가
    <tr><th>금액<th>손익
    <tr><td rowspan="2">partner<td>일반<td rowspan="2">1,000<td><b>2,</b>000<td>5
    <tr><td>연금<td>30,000&nbsp;<td>5
    <tr><td>self<td>해외<td>$1.2340<td>2,000<td>5
    <tr><td colspan=2>합계<td><td><td>15
    </table></td></tr></table><p>고객센터 1588-0000</p>""".encode("cp949")


@pytest.mark.parametrize("save", [xlsx, xls, html])
def test_a_workbook_is_read_with_its_merged_cells_and_its_currency_formats(save):
    assert read(save()) == ({"partner": 33_000, "self": 3_234}, [])
    with pytest.raises(RelayError, match="--rate USD="):
        read(save(), rates={})


def test_no_sheet_is_passed_over_or_counted_twice():
    book = xlsx(연금=[["계좌", "총자산"], ["IRP", 6]], 메모=[["금", 500]])
    with pytest.raises(RelayError, match="the sheet 메모 has amounts"):
        read(book)
    totals, [warning] = read(book, 메모="ignore")
    assert totals == {"partner": 33_000, "self": 3_240}
    assert "Sheet, 연금 were added together" in warning
    with pytest.raises(RelayError, match="해외 is there twice"):
        read(xlsx(요약=[["계좌", "총자산"], ["해외", 6]]))


def test_a_workbook_past_the_limits_is_refused_unread():
    with zipfile.ZipFile(bomb := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(17 << 20))
    with pytest.raises(RelayError, match="unpacks to over 16 MiB"):
        read(bomb.getvalue())


@given(st.decimals(-(10**9), 10**9, places=3))
def test_a_typed_number_never_has_two_readings(number):
    assert abs(parse_money(cell_text(float(number))).amount - number) < Decimal("0.00001")


def test_the_rate_and_the_warnings_reach_the_owner(budget, telegram):
    budget.configure(f'[balance]\nfile = "~/a.xls"\nrates = {{ usd = 1380.5 }}\n{OWNERS}')
    table = f"기준일: 2025년 6월 1일\n{HEAD},통화,기타,총자산\n해외,0,20000,USD,7,20000\n"
    (budget.home / "a.xls").write_text(table)
    scheduled_balance(budget.rt, date(2025, 7, 1))
    [alert] = telegram.lines("macmini")
    assert "the column 기타" in alert
    assert "dated 2025-06-01, a month or more before 2025-07-01" in alert
    assert "1 USD = 1,380.5원" in budget.ok("settle", "--as-of", "2025-07-01", "--no-send")

    (budget.home / "a.xls").write_text(table.replace("6월 1일", "6월 2일"))
    done = budget.run(*SEND, "--rate", "USD=1,400", "--json")
    assert json.loads(done.stdout)["payload"]["exchange_rates"] == {"USD": 1400}
    assert done.stderr.endswith("self: 28,000,000원\n")
    assert "dated" not in done.stderr
    assert "USD=1380" in budget.fails(*SEND, "--rate", "USD", code=2)
    assert "greater than 0" in budget.fails(*SEND, "--rate", "USD=0")
    assert "not for 100" in budget.fails(*SEND, "--rate", "JPY=950")
